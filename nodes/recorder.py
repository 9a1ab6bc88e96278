"""Writes what the camera and the vehicle publish, pictures aside, as lines of JSON."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo
from vision_msgs.msg import Detection2DArray

from tandem.core.settings import Settings
from tandem_ros.msg import FrameReport, Health

from .wiring.messages import HEALTH_STATES, corners, reliability_for, stamp_ns
from .wiring.node import TandemNode, run

_QUEUE = 1000
_TOPICS = ("camera_info", "detections", "report")
_REPORTED = ("strategy", "exit", "answered_by", "fallback", "bytes_sent", "age_ms")
_HEALTH = ("cause", "bundle_id", "frames", "answered", "from_edge", "carried", "dropped", "overdue", "bad_frames")
_SELECTOR = ("selector", "policy")
_STATES = {code: name for name, code in HEALTH_STATES.items()}


class RecorderSettings(Settings):
    """The recorder's parameters."""

    out: str = Field(min_length=1, description="The file that the lines are added to.")
    health: bool = Field(default=False, description="Write `health` too, which tells which bundle was in use when.")


class Recorder(TandemNode):
    """Each line has its `topic` and its header's `stamp_ns`. Frames count from when the vehicle is heard."""

    def __init__(self) -> None:
        super().__init__("recorder", RecorderSettings)
        self.create_subscription(Detection2DArray, "detections", self._write_detections, _QUEUE)
        self.create_subscription(FrameReport, "report", self._write_report, _QUEUE)
        self.create_subscription(Health, "health", self._write_health, _QUEUE)
        self._camera: object = None
        settings = self.settings(RecorderSettings)
        self._writes_health = settings.health
        self._file = Path(settings.out).expanduser().open("a", buffering=1)

    def close(self) -> None:
        """Closes the file."""
        self._file.close()

    def _write_health(self, health: Health) -> None:
        if self._writes_health:
            counts = {name: getattr(health, name) for name in (*_HEALTH, *_SELECTOR)}
            self._write("health", health, state=_STATES[health.state], **counts)
        # A camera that waits for this subscription may then start at once: every publisher has been discovered.
        if self._camera is None and all(self.count_publishers(self.topic(each)) for each in _TOPICS):
            write = partial(self._write, "camera_info")
            publishers = self.get_publishers_info_by_topic(self.topic("camera_info"))
            qos = QoSProfile(depth=_QUEUE, reliability=reliability_for(publishers))
            self._camera = self.create_subscription(CameraInfo, "camera_info", write, qos)

    def _write_detections(self, message: Detection2DArray) -> None:
        boxes = []
        for each in message.detections:
            best = each.results[0].hypothesis
            boxes.append({"xyxy": corners(each), "score": best.score, "name": best.class_id, "track": each.id})
        self._write("detections", message, boxes=boxes)

    def _write_report(self, message: FrameReport) -> None:
        self._write("report", message, **{name: getattr(message, name) for name in _REPORTED})

    def _write(self, topic: str, message: Any, **values: object) -> None:
        self._file.write(json.dumps({"topic": topic, "stamp_ns": stamp_ns(message.header), **values}) + "\n")


def main() -> None:
    """Runs the node."""
    run(Recorder)
