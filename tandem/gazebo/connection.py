"""Gazebo's topics, through a relay, since its bindings fit only the Python that they came with."""

import contextlib
import json
import math
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tandem.gazebo.server import program

TOPICS = {  # Gazebo's name for each, and the module and class of its message
    "clock": ("/clock", "clock", "Clock"),
    "image": ("/shuttle/camera/image", "image", "Image"),
    "camera_info": ("/shuttle/camera/camera_info", "camera_info", "CameraInfo"),
    "depth": ("/shuttle/depth/image", "image", "Image"),
    "boxes": ("/shuttle/truth/boxes", "annotated_axis_aligned_2d_box_v", "AnnotatedAxisAligned2DBox_V"),
    "odometry": ("/shuttle/odometry", "odometry", "Odometry"),
}
_NAMES = {topic: name for name, (topic, _, _) in TOPICS.items()}


@dataclass(frozen=True)
class Message:
    """A message in protobuf's JSON form, which leaves out every field that is zero."""

    name: str  # of TOPICS
    fields: dict[str, Any]
    pixels: bytes

    @property
    def stamp_ns(self) -> int:
        """Its simulated time."""
        seconds, nanoseconds = self.numbers("sim" if self.name == "clock" else "header.stamp", "sec", "nsec")
        return int(seconds) * 10**9 + int(nanoseconds)

    def note(self, key: str) -> str:
        """What its header holds under that key, such as frame_id."""
        notes = self.fields.get("header", {}).get("data", [])
        return next((each["value"][0] for each in notes if each["key"] == key), "")

    def numbers(self, path: str, *keys: str) -> list[float]:
        """Those numbers of the part at a dotted path."""
        return _numbers(self.fields, path, *keys)

    def ground_pose(self) -> tuple[float, float, float]:
        """The x, y and yaw of an odometry message."""
        x_m, y_m = self.numbers("pose.position", "x", "y")
        return x_m, y_m, 2 * math.atan2(*self.numbers("pose.orientation", "z", "w"))

    def boxes(self) -> list[tuple[int, list[float]]]:
        """The label of each box, and its left, top, right and bottom, which are all pixels of the object."""
        return [
            (each["label"], _numbers(each, "box.min_corner", *"xy") + _numbers(each, "box.max_corner", *"xy"))
            for each in self.fields.get("annotated_box", [])
        ]


class Connection:
    """Reaches the Gazebo whose partition is in `environment`, whether it has started yet or not."""

    def __init__(self, folder: str, environment: Mapping[str, str]) -> None:
        command = [str(program(folder, "python")), "-I", str(Path(__file__).with_name("relay.py"))]
        self._relay = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        assert self._relay.stdin and self._relay.stdout
        self._orders, self._messages = self._relay.stdin, self._relay.stdout

    def subscribe(self, name: str) -> None:
        """Asks for one of TOPICS. Gazebo renders a camera only while someone does."""
        self._send("subscribe", *TOPICS[name])

    def unsubscribe(self, name: str) -> None:
        """Stops one of TOPICS."""
        self._send("unsubscribe", TOPICS[name][0])

    def drive(self, speed_mps: float, turn_rate: float) -> None:
        """Sets the shuttle's speed, and its radians a second to the left."""
        self._send("drive", speed_mps, turn_rate)

    def messages(self) -> Iterator[Message]:
        """Each message as it comes, until the relay ends."""
        with self._messages:
            while (line := self._messages.readline()).endswith(b"\n"):
                topic, fields, size = json.loads(line)
                if len(pixels := self._messages.read(size)) == size:
                    yield Message(_NAMES[topic], fields, pixels)

    def close(self) -> None:
        """Ends the relay, and with it `messages`."""
        self._relay.kill()
        self._relay.wait()
        with contextlib.suppress(BrokenPipeError):
            self._orders.close()

    def _send(self, *order: object) -> None:
        self._orders.write(json.dumps(order).encode() + b"\n")
        self._orders.flush()


def _numbers(fields: dict[str, Any], path: str, *keys: str) -> list[float]:
    for step in path.split("."):
        fields = fields.get(step, {})
    return [float(fields.get(key, 0)) for key in keys]
