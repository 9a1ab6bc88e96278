import contextlib
import socket
import time

import numpy as np
import pytest

from tandem.replay.shaper import LOOPBACK, Shaper
from tandem.replay.trace import Trace


@contextlib.contextmanager
def shaped(times_s, rates_bps, clients=1):
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        trace = Trace.of_rates("test", np.array(times_s), np.array(rates_bps))
        shaper, pairs = stack.enter_context(Shaper(listener.getsockname()[1], trace, rtt_ms=30)), []
        for _ in range(clients):
            vehicle = stack.enter_context(socket.create_connection((LOOPBACK, shaper.port), timeout=60))
            pairs.append((vehicle, stack.enter_context(listener.accept()[0])))
            pairs[-1][1].settimeout(60)
        yield shaper, pairs


def test_clients_share_the_uplink_and_their_bytes_come_whole():
    with shaped([0, 1], [1e6], clients=2) as (_, pairs):
        sent, start_s = bytes(range(250)) * 60, time.monotonic()
        for vehicle, _ in pairs:
            vehicle.sendall(sent)
            vehicle.close()
        for _, edge in pairs:
            with edge.makefile("rb") as stream:
                assert stream.read() == sent
        assert time.monotonic() - start_s >= 2 * 8 * len(sent) / 1e6


def test_bytes_wait_out_the_traces_outage_and_then_take_the_round_trip():
    with shaped([0, 0.3, 100], [0, 1e7]) as (shaper, [(vehicle, edge)]):
        start_s = shaper.rewind()
        vehicle.sendall(b"frame")
        edge.sendall(edge.recv(5))
        assert vehicle.recv(5) == b"frame" and time.monotonic() - start_s >= 0.325


def test_nothing_passes_during_a_cut_and_nothing_is_lost():
    with shaped([0, 1], [1e6]) as (shaper, [(vehicle, edge)]):
        shaper.set_up(False)
        edge.sendall(b"boxes")
        vehicle.settimeout(0.3)
        with pytest.raises(TimeoutError):
            vehicle.recv(5)
        shaper.set_up(True)
        vehicle.settimeout(60)
        assert vehicle.recv(5) == b"boxes"
