"""The edge on a GPU: one frame beside the large model in eager PyTorch, and many vehicles at 15 fps each.

python -m benchmarks.gpu BUNDLE VIDEO               # a bundle with a large tail
python -m benchmarks.gpu BUNDLE VIDEO --stand-in    # with no GPU: what the rest of the server costs

Each vehicle has its own certificate and connection, over mutual TLS on loopback, and sends on its own clock whatever
became of its earlier requests. Payloads are encoded beforehand.
"""

import argparse
import multiprocessing
import queue
import random
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.edge import TIMEOUT_S, encode, serve
from benchmarks.markdown import print_table
from benchmarks.processes import started
from tandem.bundle.folder import Bundle
from tandem.core.strategy import Strategy
from tandem.edge import gpu
from tandem.edge.settings import EdgeSettings
from tandem.link import fleet, wire
from tandem.link.client import GrpcTransport
from tandem.link.transport import Completion
from tandem.link.wire import Reply, Request, Status
from tandem.runtime.model import Model

FPS = 15
SENDING_PROCESSES = 5
SETTLING_S = 1.0  # not counted


class StandIn:
    """Sleeps for as long as an H100 takes for DETR's tail, and gives every frame the real tensor of the first."""

    most, gpu = 16, "stand-in"

    def __init__(self, model: Model, strategy: Strategy, payload: bytes) -> None:
        self._output = model.coder(strategy.codec).decode(payload)
        for name in model.manifest.heavy_graphs(strategy):
            self._output = model.graph(name)([self._output])

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """That tensor for each frame."""
        count = len(np.concatenate(inputs))  # the copy that a real batch needs
        time.sleep(self.batch_ms(count) / 1e3)
        return [self._output] * count

    def batch_ms(self, count: int) -> float:
        """3 for one frame, and 13 for 16."""
        return 3 + 10 * (count - 1) / 15


def standing_in(message: bytes, bundle: Bundle, strategies: dict[bytes, Strategy]) -> dict[bytes, StandIn]:
    """One StandIn for all the heavy tails."""
    request = Request.decode(message)
    stand_in = StandIn(Model(bundle, 1), strategies[request.tail_id], request.payload)
    return {tail_id: stand_in for tail_id, each in strategies.items() if bundle.manifest.heavy_graphs(each)}


def one_frame(folder: str, requests: dict[str, list[bytes]], large_model: str) -> None:
    """Prints the median ms of the bare large model, from pixels on the GPU, and of the edge, from payload to reply."""
    import torch
    import transformers

    from tandem.models.accelerated import AcceleratedModel

    def median_ms(call: Callable[[], object]) -> float:
        return 1e3 * statistics.median(timeit.repeat(call, repeat=220, number=1)[20:])

    model = AcceleratedModel(Bundle.open(folder), torch.device("cuda"), threads=1)
    eager = transformers.AutoModelForObjectDetection.from_pretrained(large_model).cuda().eval()
    pixels = torch.randn(1, 3, 2 * model.manifest.task.height, 2 * model.manifest.task.width, device="cuda")
    with torch.inference_mode():
        eager_ms = median_ms(lambda: (eager(pixels), torch.cuda.synchronize()))
    rows = [["eager PyTorch", f"{eager_ms:.2f}", "1", "-"]]
    for name, messages in requests.items():
        if batched := model.batched(strategy := model.manifest.strategy(name)):
            ms = median_ms(partial(model.finish, strategy, Request.decode(messages[0]).payload))
            rows.append([name, f"{ms:.2f}", f"{eager_ms / ms:.1f}", f"{batched.batch_ms(16):.1f}"])
    print_table(["One frame", "Median ms", "Times faster", "A batch of 16, ms"], rows)


def drive(
    edge: str, messages: Sequence[bytes], start_s: float, seconds: float, vehicles: Sequence[str]
) -> list[list[float]]:
    """For each request: the vehicle's number, the round trip, and the server's ms, which is NaN if it was skipped."""
    ends: queue.SimpleQueue[Completion] = queue.SimpleQueue()
    links = [GrpcTransport(edge, each, ends.put) for each in vehicles]
    for link in links:
        link.call(-1, wire.PROBE, b"", TIMEOUT_S)
        ends.get()
    phases_s = [start_s + random.random() / FPS for _ in links]
    plan = sorted(
        (at_s + tick / FPS, number, tick)
        for number, at_s in enumerate(phases_s)
        for tick in range(round(seconds * FPS))
    )
    sent_s = []
    for call, (due_s, number, tick) in enumerate(plan):
        time.sleep(max(0.0, due_s - time.monotonic()))
        sent_s.append(time.monotonic())
        links[number].call(call, wire.FINISH, messages[tick % len(messages)], TIMEOUT_S)
    results = []
    for end in (ends.get() for _ in plan):
        reply = Reply.decode(end.response) if end.response else None
        server_ms = reply.queue_ms + reply.work_ms if reply and reply.status == Status.ANSWERED else np.nan
        if sent_s[end.call] > start_s + SETTLING_S:
            results.append(
                [int(Path(vehicles[plan[end.call][1]]).name), (end.at_s - sent_s[end.call]) * 1e3, server_ms]
            )
    for link in links:
        link.disconnect()
    return results


def many_vehicles(
    folder: str, messages: Sequence[bytes], counts: Sequence[int], seconds: float, on_gpu: gpu.OnGpu
) -> Iterator[list[str]]:
    """Latency and the share that is answered, for each number of vehicles."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()), "fleet")
        settings = EdgeSettings(bundle=folder, listen="127.0.0.1:0", credentials=str(fleet.init(home)))
        vehicles = [str(fleet.enrol(home, str(number))) for number in range(max(counts))]
        pipe = stack.enter_context(started(partial(serve, on_gpu=on_gpu), settings))
        pool = stack.enter_context(ProcessPoolExecutor(SENDING_PROCESSES, multiprocessing.get_context("spawn")))
        list(pool.map(time.sleep, [1] * SENDING_PROCESSES))  # starts them all
        edge = f"127.0.0.1:{pipe.recv()}"

        def server_cpu_s() -> float:
            pipe.send(True)
            return pipe.recv()

        for count in counts:
            groups = [vehicles[first:count:SENDING_PROCESSES] for first in range(SENDING_PROCESSES)]
            cpu_s, send = server_cpu_s(), partial(drive, edge, messages, time.monotonic() + 1, seconds + SETTLING_S)
            numbers, round_trips_ms, server_ms = np.array([row for each in pool.map(send, groups) for row in each]).T
            answered = np.isfinite(server_ms)
            shares = answered.mean(), min(answered[numbers == each].mean() for each in range(count))
            times_ms = [
                *np.percentile(server_ms[answered], [50, 99]),
                *np.percentile(round_trips_ms[answered], [50, 99]),
            ]
            times_ms.append((server_cpu_s() - cpu_s) * 1e3 / (count * FPS * (seconds + SETTLING_S)))
            yield [str(count), *(f"{each:.1%}" for each in shares), *(f"{each:.2f}" for each in times_ms)]


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle")
    parser.add_argument("video")
    parser.add_argument("--strategy", default="large-r3", help="what the vehicles send")
    parser.add_argument("--vehicles", type=int, nargs="+", default=[25, 50, 75])
    parser.add_argument("--seconds", type=float, default=10.0, help="for each number of vehicles")
    parser.add_argument("--large-model", default="facebook/detr-resnet-50", help="the tail's; empty skips one frame")
    parser.add_argument("--stand-in", action="store_true", help="sleep in place of the GPU, and skip one frame")
    options = parser.parse_args()
    requests = encode(options.bundle, options.video, 60)
    messages = requests[options.strategy]
    on_gpu = partial(standing_in, messages[0]) if options.stand_in else gpu.on_gpu
    head = ["Vehicles", "Answered", "Least served", "Server: median ms", "p99", "Round trip", "p99", "CPU ms"]
    print_table(head, many_vehicles(options.bundle, messages, options.vehicles, options.seconds, on_gpu))
    if options.large_model and not options.stand_in:
        one_frame(options.bundle, requests, options.large_model)


if __name__ == "__main__":
    main()
