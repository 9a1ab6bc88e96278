import socket
import time

import pytest

from tandem.demo.relay import LOOPBACK, Relay


@pytest.fixture
def link():
    with (
        socket.create_server((LOOPBACK, 0)) as listener,
        Relay(listener.getsockname()[1], up_bps=1e6, down_bps=5e6, delay_ms=15) as relay,
        socket.create_connection((LOOPBACK, relay.port), timeout=60) as vehicle,
        listener.accept()[0] as edge,
    ):
        edge.settimeout(60)
        yield relay, vehicle, edge


def test_bytes_come_whole_and_no_faster_than_the_rate(link):
    _, vehicle, edge = link
    sent, start_s = bytes(range(250)) * 100, time.monotonic()
    vehicle.sendall(sent)
    vehicle.close()
    with edge.makefile("rb") as stream:
        assert stream.read() == sent
    assert time.monotonic() - start_s >= 8 * len(sent) / 1e6


def test_nothing_passes_during_a_cut_and_nothing_is_lost(link):
    relay, vehicle, edge = link
    relay.set_up(False)
    edge.sendall(b"boxes")
    vehicle.settimeout(0.3)
    with pytest.raises(TimeoutError):
        vehicle.recv(5)
    relay.set_up(True)
    vehicle.settimeout(60)
    assert vehicle.recv(5) == b"boxes"
