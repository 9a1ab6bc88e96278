"""A 720p camera on ROS's default settings, which times the vehicle's answers. It keeps to a domain of its own."""

import argparse
import array
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Image as ImageMessage
from vision_msgs.msg import Detection2DArray

from tandem.core.frame import Image
from tandem.launching.description import NodeProcess, find_launch_file, read_launch_file
from tandem.launching.isolation import isolated
from tandem.launching.processes import Launch
from tandem.sources.inputs import open_source

WIDTH, HEIGHT = 1280, 720
PICTURES = 30
WARM_UP_FRAMES = 20
SETTLE_S = 0.5
RELIABLE = QoSProfile(depth=10)


def camera_parser(description: str) -> argparse.ArgumentParser:
    """The arguments of a benchmark that plays a video to a bundle."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle")
    parser.add_argument("video")
    parser.add_argument("--fps", type=float, default=30)
    parser.add_argument("--encoding", choices=["bgr8", "bgra8"], default="bgra8")
    return parser


@contextmanager
def own_ros(**changes: str) -> Iterator[Path]:
    """Starts rclpy apart from any robot, for the nodes too, and gives a scratch folder."""
    environment = isolated(os.environ)
    os.environ.clear()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(environment, ROS_LOG_DIR=folder, **changes)
        rclpy.init(args=[])
        try:
            yield Path(folder)
        finally:
            rclpy.shutdown()


def nodes_of(launch: str, /, **arguments: object) -> list[NodeProcess]:
    """What a launch file starts."""
    return read_launch_file(find_launch_file(launch), {key: str(each) for key, each in arguments.items()}, os.environ)


def pictures_of(video: str) -> list[Image]:
    """The video's first frames, stretched to the camera's size."""
    return [cv2.resize(each.image, (WIDTH, HEIGHT)) for each in open_source(video).frames(range(PICTURES))]


def cpu_s(pid: int) -> float:
    """A process's user and system time, with that of its children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


class Camera:
    """A frame's number is its stamp, in frames of the camera's rate."""

    def __init__(self, pictures: Sequence[Image], options: argparse.Namespace, qos: QoSProfile = RELIABLE) -> None:
        self.node, self._executor = rclpy.create_node("camera"), SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._messages = [_message_of(each, options.encoding) for each in pictures]
        self._period_ns = round(1e9 / options.fps)
        self._sent_s: list[float] = []
        self.heard_s: dict[int, float] = {}  # by the frame's number
        self._publisher = self.node.create_publisher(ImageMessage, "/tandem/image", qos)
        self.node.create_subscription(Detection2DArray, "/tandem/detections", self._hear, 10)

    def send(self) -> None:
        """Publishes a frame, and listens until the next is due."""
        number = len(self._sent_s)
        message = self._messages[number % len(self._messages)]
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(number * self._period_ns, 10**9)
        self._sent_s.append(time.perf_counter())
        self._publisher.publish(message)
        self._listen_until(self._sent_s[-1] + self._period_ns / 1e9)

    def warm_up(self, launch: Launch) -> None:
        """Sends until the vehicle has answered a few frames."""
        while len(self.heard_s) < WARM_UP_FRAMES:
            launch.watch()
            self.send()

    def play(self, frames: int) -> list[float]:
        """For each of so many frames that is answered, the ms from before it is published until its boxes are read."""
        first = len(self._sent_s)
        for _ in range(frames):
            self.send()
        self._listen_until(time.perf_counter() + SETTLE_S)
        return [(at_s - self._sent_s[number]) * 1e3 for number, at_s in self.heard_s.items() if number >= first]

    def close(self) -> None:
        """Leaves the ROS graph."""
        self.node.destroy_node()
        self._executor.shutdown()

    def _hear(self, message: Detection2DArray) -> None:
        stamp = message.header.stamp
        self.heard_s[(stamp.sec * 10**9 + stamp.nanosec) // self._period_ns] = time.perf_counter()

    def _listen_until(self, end_s: float) -> None:
        while (left_s := end_s - time.perf_counter()) > 0:
            self._executor.spin_once(left_s)


def _message_of(picture: Image, encoding: str) -> ImageMessage:
    pixels = picture if encoding == "bgr8" else cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA)
    data = array.array("B", pixels.tobytes())
    return ImageMessage(height=HEIGHT, width=WIDTH, encoding=encoding, step=len(data) // HEIGHT, data=data)
