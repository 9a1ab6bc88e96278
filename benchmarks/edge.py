"""Round trip and server CPU for each offloading strategy, and throughput with many vehicles.

    python -m benchmarks.edge BUNDLE VIDEO [--frames N] [--vehicles N] [--seconds S] [--workers N]

Calls go over mutual TLS on loopback, to a server in a process of its own. Payloads are encoded beforehand.
"""

import argparse
import itertools
import queue
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import tandem
from benchmarks.markdown import print_table
from benchmarks.processes import started
from tandem.edge import gpu
from tandem.edge.server import EdgeServer
from tandem.edge.settings import EdgeSettings
from tandem.link import fleet, wire
from tandem.link.client import GrpcTransport
from tandem.link.transport import Completion
from tandem.link.wire import Reply, Request, Status
from tandem.sources.inputs import open_source

TIME_LEFT_MS = 90.0
TIMEOUT_S = 30.0
HEAD = (
    *("Strategy", "Vehicles", "Bytes", "Round trip, median ms", "p99 ms", "Model ms", "Server CPU ms a frame"),
    *("Frames/s", "Skipped", "Least served / most"),
)


def serve(settings: EdgeSettings, pipe: Connection, on_gpu: gpu.OnGpu = gpu.on_gpu) -> None:
    """Sends the port, then this process's CPU time whenever asked."""
    server = EdgeServer(settings, on_gpu)
    server.start()
    pipe.send(server.port)
    while pipe.recv():
        pipe.send(time.process_time())
    server.stop()


def encode(bundle: str, video: str, frames: int) -> dict[str, list[bytes]]:
    """The requests of each offloading strategy for the video's first frames, to be sent in their order."""
    model = tandem.load(bundle, threads=1)
    strategies = {model.manifest.tail_id(each): each for each in model.manifest.strategies if each.kind != "local"}
    requests: dict[str, list[bytes]] = {each.name: [] for each in strategies.values()}
    streams = model.streams()
    for frame in itertools.islice(open_source(video).frames(), frames):
        inference = model.begin(frame.image, streams)
        one_each = {each.codec: each for each in strategies.values()}  # a frame goes into each stream once
        payloads = {codec: inference.encode(each) for codec, each in one_each.items()}
        for tail_id, each in strategies.items():
            requests[each.name].append(Request(0, frame.index, tail_id, TIME_LEFT_MS, payloads[each.codec]).encode())
    return requests


class Vehicles:
    """Each has its own certificate and connection, and sends its next request as soon as it has a reply."""

    def __init__(self, home: Path, count: int, server: Connection) -> None:
        self._server = server
        self._ends: queue.SimpleQueue[Completion] = queue.SimpleQueue()
        edge = f"127.0.0.1:{server.recv()}"
        self._links = [GrpcTransport(edge, str(fleet.enrol(home, f"v{n}")), self._ends.put) for n in range(count)]
        for number, link in enumerate(self._links):
            link.call(number, wire.PROBE, b"", TIMEOUT_S)
            self._ends.get()

    def run(self, requests: Sequence[bytes], count: int, seconds: float) -> list[object]:
        """A table's cells for that many of the vehicles."""
        messages, sent_s = [itertools.cycle(requests) for _ in range(count)], {}
        round_trips_ms, work_ms, skipped = [], [], 0
        answered = Counter(dict.fromkeys(range(count), 0))

        def send(number: int) -> None:
            sent_s[number] = time.monotonic()
            self._links[number].call(number, wire.FINISH, next(messages[number]), TIMEOUT_S)

        cpu_s, start_s = self._server_cpu_s(), time.monotonic()
        for number in range(count):
            send(number)
        while sent_s:
            end = self._ends.get()
            if end.response is None or (reply := Reply.decode(end.response)).refusal:
                raise SystemExit(f"A call failed: {end.fault or reply.refusal}")
            round_trip_ms = (end.at_s - sent_s.pop(end.call)) * 1e3
            if reply.status == Status.ANSWERED:
                answered[end.call] += 1
                round_trips_ms.append(round_trip_ms)
                work_ms.append(reply.work_ms)
            else:
                skipped += 1
            if end.at_s < start_s + seconds:
                send(end.call)
        if not work_ms:
            raise SystemExit(f"The server can't answer within {TIME_LEFT_MS:g} ms on this machine.")
        rate, cpu_ms = len(work_ms) / (time.monotonic() - start_s), (self._server_cpu_s() - cpu_s) * 1e3 / len(work_ms)
        p50_ms, p99_ms = np.percentile(round_trips_ms, [50, 99])
        fairness = min(answered.values()) / max(answered.values())
        times = (f"{each:.2f}" for each in (p50_ms, p99_ms, np.median(work_ms), cpu_ms))
        return [count, f"{np.mean(list(map(len, requests))):.0f}", *times, f"{rate:.0f}", skipped, f"{fairness:.2f}"]

    def _server_cpu_s(self) -> float:
        self._server.send(True)
        return float(self._server.recv())


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle")
    parser.add_argument("video")
    parser.add_argument("--frames", type=int, default=100, help="different frames to send")
    parser.add_argument("--vehicles", type=int, default=16, help="vehicles in the throughput rows")
    parser.add_argument("--seconds", type=float, default=3.0, help="time for each row")
    parser.add_argument("--workers", type=int, default=2, help="the server's workers")
    options = parser.parse_args()
    requests = encode(options.bundle, options.video, options.frames)
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch, "fleet")
        settings = EdgeSettings(
            bundle=options.bundle, listen="127.0.0.1:0", credentials=str(fleet.init(home)), workers=options.workers
        )
        with started(serve, settings) as pipe:
            vehicles = Vehicles(home, options.vehicles, pipe)
            cases = itertools.product((1, options.vehicles), requests)
            print_table(HEAD, ([name, *vehicles.run(requests[name], count, options.seconds)] for count, name in cases))


if __name__ == "__main__":
    main()
