"""The inference node's lost frames, latency, CPU a frame and memory for 720p, beside the library call and a peer.

    python benchmarks/node.py BUNDLE VIDEO [--peer .venv-bench/bin/python] [--frames N] [--fps N]

This process is the camera, on the middleware's default settings unless told otherwise. Latency runs from just before
a frame is published until its detections have been read here, so it holds both transports. The peer gets the
same DDS profile and allocator settings as Tandem's node.
"""

import argparse
import array
import itertools
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import Image as ImageMessage
from vision_msgs.msg import Detection2DArray

import tandem
from tandem.core.frame import Image
from tandem.launching.description import NodeProcess, find_launch_file, read_launch_file
from tandem.launching.isolation import isolated
from tandem.launching.prefixes import PACKAGE, package_share
from tandem.launching.processes import Launch
from tandem.launching.transport import PROFILE, fitted_profile, socket_limit_bytes
from tandem.sources.inputs import open_source
from tandem_ros.msg import Health

WIDTH, HEIGHT = 1280, 720
PICTURES = 30
WARM_UP_FRAMES = 20
SETTLE_S = 1.0


def library_ms(call: Callable[[Image], object], pictures: Sequence[Image], frames: int, period_s: float) -> list[float]:
    """The time of each call, at the camera's rate, since caches cool between frames."""
    times_ms = []
    for picture in itertools.islice(itertools.cycle(pictures), WARM_UP_FRAMES + frames):
        start_s = time.perf_counter()
        call(picture)
        times_ms.append((time.perf_counter() - start_s) * 1e3)
        time.sleep(max(0, start_s + period_s - time.perf_counter()))
    return times_ms[WARM_UP_FRAMES:]


def message_of(picture: Image, encoding: str) -> ImageMessage:
    """The picture as a camera's driver would publish it."""
    pixels = picture if encoding == "bgr8" else cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA)
    data = array.array("B", pixels.tobytes())
    return ImageMessage(height=HEIGHT, width=WIDTH, encoding=encoding, step=len(data) // HEIGHT, data=data)


def cpu_s(pid: int) -> float:
    """A process's user and system time."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_rss_mb(pid: int) -> float:
    """A process's largest resident size so far."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@dataclass(frozen=True)
class Run:
    """What one node made of the stream."""

    latencies_ms: list[float]  # of the frames that were answered
    lost: int | None  # in transport; only Tandem's node counts the frames that reach it
    cpu_ms: float  # for each frame sent
    memory_mb: float


def stream(
    nodes: Sequence[NodeProcess], messages: Sequence[ImageMessage], qos: QoSProfile, frames: int, period_s: float
) -> Run:
    """Starts the nodes, of which the first answers, and plays the camera to them."""
    node, executor = rclpy.create_node("camera"), SingleThreadedExecutor()
    executor.add_node(node)
    sent_s: dict[int, float] = {}
    heard_s: dict[int, float] = {}
    arrived: list[int] = []
    camera = node.create_publisher(ImageMessage, "/tandem/image", qos)
    node.create_subscription(
        Detection2DArray, "/tandem/detections", lambda m: heard_s.update({m.header.stamp.sec: time.perf_counter()}), 10
    )
    node.create_subscription(Health, "/tandem/health", lambda health: arrived.append(health.frames), 10)

    def spin_until(end_s: float) -> None:
        while (left_s := end_s - time.perf_counter()) > 0:
            executor.spin_once(left_s)

    def send() -> None:
        number = len(sent_s)
        message = messages[number % len(messages)]
        message.header.stamp.sec, sent_s[number] = number, time.perf_counter()
        camera.publish(message)
        spin_until(sent_s[number] + period_s)

    with Launch(nodes) as launch:
        while len(heard_s) < WARM_UP_FRAMES:
            launch.watch()
            send()
        spin_until(time.perf_counter() + SETTLE_S)
        first, pid, arrived_before = len(sent_s), launch.pid(nodes[0].name), max(arrived, default=0)
        before_s = cpu_s(pid)
        for _ in range(frames):
            send()
        cpu_ms = (cpu_s(pid) - before_s) * 1e3 / frames
        spin_until(time.perf_counter() + SETTLE_S)
        memory_mb = peak_rss_mb(pid)
    node.destroy_node()
    latencies_ms = [(at_s - sent_s[number]) * 1e3 for number, at_s in heard_s.items() if number >= first]
    return Run(latencies_ms, frames - (arrived[-1] - arrived_before) if arrived else None, cpu_ms, memory_mb)


def main() -> None:
    """Prints the figures."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle")
    parser.add_argument("video")
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--fps", type=float, default=30)
    parser.add_argument("--encoding", choices=["bgr8", "bgra8"], default="bgra8")
    parser.add_argument("--peer", metavar="PYTHON", help="the Python of peers.py's environment, to run plain_node.py")
    parser.add_argument("--large-images", action="store_true", help="give the camera config/large_images.xml")
    options = parser.parse_args()

    model = tandem.load(options.bundle, threads=1)
    strategy = model.default_strategy.name
    pictures = [cv2.resize(each.image, (WIDTH, HEIGHT)) for each in open_source(options.video).frames(range(PICTURES))]
    direct_ms = library_ms(model.detect, pictures, options.frames // 2, 1 / options.fps)

    environment = isolated(os.environ)
    os.environ.clear()
    os.environ.update(environment)
    nodes = read_launch_file(find_launch_file("vehicle"), {"bundle": options.bundle, "strategy": strategy}, environment)
    if options.large_images:
        os.environ[PROFILE] = str(package_share(PACKAGE) / "config/large_images.xml")
    rclpy.init(args=[])
    messages = [message_of(each, options.encoding) for each in pictures]
    play = partial(stream, messages=messages, frames=options.frames, period_s=1 / options.fps)
    runs = {
        "tandem, reliable": play(nodes, qos=QoSProfile(depth=10)),
        "tandem, best effort": play(nodes, qos=qos_profile_sensor_data),
    }
    if options.peer:
        command = [options.peer, str(Path(__file__).with_name("plain_node.py")), options.bundle, options.video]
        tuned = dict(nodes[0].environment) | fitted_profile(nodes[0].environment, socket_limit_bytes())
        runs["predict(), reliable"] = play([NodeProcess("plain", command, tuned)], qos=QoSProfile(depth=10))
    rclpy.shutdown()

    print(f"{options.frames} frames of {WIDTH}x{HEIGHT} {options.encoding} at {options.fps:g} fps")
    print(f"{strategy} on one thread of {model.engine.name}; net.core.rmem_max is {socket_limit_bytes()}")
    print(f"{'':<22}{'median ms':>10}{'p99 ms':>10}{'lost':>10}{'answered':>10}{'CPU ms':>10}{'RSS MB':>10}")
    print(f"{'library call':<22}{np.median(direct_ms):>10.1f}{np.percentile(direct_ms, 99):>10.1f}")
    for name, run in runs.items():
        median_ms, p99_ms = np.percentile(run.latencies_ms or [np.nan], [50, 99])
        counts = f"{'-' if run.lost is None else run.lost:>10}{len(run.latencies_ms):>10}"
        print(f"{name:<22}{median_ms:>10.1f}{p99_ms:>10.1f}{counts}{run.cpu_ms:>10.1f}{run.memory_mb:>10.0f}")
    if options.peer:
        own, peer = (np.percentile(runs[f"{who}, reliable"].latencies_ms, [50, 99]) for who in ("tandem", "predict()"))
        print(f"{'tandem / predict()':<22}{own[0] / peer[0]:>10.2f}{own[1] / peer[1]:>10.2f}")


if __name__ == "__main__":
    main()
