"""The inference node's memory, CPU a frame and latency for 720p, beside the library call.

    python benchmarks/node.py BUNDLE VIDEO [--frames N] [--fps N] [--encoding bgr8|bgra8] [--large-images]

This process is the camera, on the middleware's default settings unless told otherwise. Latency runs from just before
a frame is published until its detections have been read here, so it holds both transports.
"""

import argparse
import array
import itertools
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image as ImageMessage
from vision_msgs.msg import Detection2DArray

import tandem
from tandem.core.frame import Image
from tandem.launching.description import find_launch_file, read_launch_file
from tandem.launching.isolation import isolated
from tandem.launching.prefixes import PACKAGE, package_share
from tandem.launching.processes import Launch
from tandem.sources.inputs import open_source

WIDTH, HEIGHT = 1280, 720
PICTURES = 30
WARM_UP_FRAMES = 20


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


def stream(launch: Launch, messages: Sequence[ImageMessage], frames: int, period_s: float) -> tuple[list[float], float]:
    """The latency in ms of each frame that was answered, and the node's CPU ms for each frame sent."""
    node, executor = rclpy.create_node("camera"), SingleThreadedExecutor()
    executor.add_node(node)
    sent_s: dict[int, float] = {}
    heard_s: dict[int, float] = {}
    camera = node.create_publisher(ImageMessage, "/tandem/image", 2)
    node.create_subscription(
        Detection2DArray, "/tandem/detections", lambda m: heard_s.update({m.header.stamp.sec: time.perf_counter()}), 10
    )

    def spin_until(end_s: float) -> None:
        while (left_s := end_s - time.perf_counter()) > 0:
            executor.spin_once(left_s)

    def send() -> None:
        number = len(sent_s)
        message = messages[number % len(messages)]
        message.header.stamp.sec, sent_s[number] = number, time.perf_counter()
        camera.publish(message)
        spin_until(sent_s[number] + period_s)

    while len(heard_s) < WARM_UP_FRAMES:
        launch.watch()
        send()
    first, pid = len(sent_s), launch.pid("split_inference")
    before_s = cpu_s(pid)
    for _ in range(frames):
        send()
    cpu_ms = (cpu_s(pid) - before_s) * 1e3 / frames
    spin_until(time.perf_counter() + 0.5)
    return [(at_s - sent_s[number]) * 1e3 for number, at_s in heard_s.items() if number >= first], cpu_ms


def main() -> None:
    """Prints the figures."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle")
    parser.add_argument("video")
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--fps", type=float, default=30)
    parser.add_argument("--encoding", choices=["bgr8", "bgra8"], default="bgr8")
    parser.add_argument("--large-images", action="store_true", help="give the camera config/large_images.xml")
    options = parser.parse_args()

    model = tandem.load(options.bundle, threads=1)
    strategy = model.default_strategy.name
    pictures = [cv2.resize(each.image, (WIDTH, HEIGHT)) for each in open_source(options.video).frames(range(PICTURES))]
    direct_ms = library_ms(model.detect, pictures, options.frames, 1 / options.fps)

    environment = isolated(os.environ)
    nodes = read_launch_file(find_launch_file("vehicle"), {"bundle": options.bundle, "strategy": strategy}, environment)
    os.environ.clear()
    os.environ.update(environment)
    if options.large_images:
        os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(package_share(PACKAGE) / "config/large_images.xml")
    rclpy.init(args=[])
    with Launch(nodes) as launch:
        messages = [message_of(each, options.encoding) for each in pictures]
        node_ms, cpu_ms = stream(launch, messages, options.frames, 1 / options.fps)
        memory_mb = peak_rss_mb(launch.pid("split_inference"))
    rclpy.shutdown()

    print(
        f"{WIDTH}x{HEIGHT} {options.encoding} at {options.fps:g} fps, {strategy} on one thread of {model.engine.name}"
    )
    for name, times_ms in (("library call", direct_ms), ("publish to detections", node_ms)):
        print(f"{name:<24}median {np.median(times_ms):.1f} ms, p99 {np.percentile(times_ms, 99):.1f} ms")
    print(f"{'frames answered':<24}{len(node_ms)} of {options.frames}")
    print(f"{'CPU a frame':<24}{cpu_ms:.1f} ms")
    print(f"{'peak RSS':<24}{memory_mb:.0f} MB")


if __name__ == "__main__":
    main()
