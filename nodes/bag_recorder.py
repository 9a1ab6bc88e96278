"""Records what a replay publishes to an MCAP bag."""

import shutil
import time
from functools import partial
from pathlib import Path
from typing import Any, Final

from pydantic import Field
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import get_types_from_msg
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from tandem.core.errors import InputError
from tandem.core.settings import Settings
from tandem.launching.prefixes import PACKAGE, package_share
from tandem.sources.bag_types import COMPRESSED_IMAGE, typestore
from tandem_ros.msg import FrameReport, Health

from .wiring.ending import EndsWithPublisher
from .wiring.node import TandemNode, run

_QUEUE = 1000
_IMAGE_QUEUE = 50
_METADATA_VERSION: Final = 8  # 9 writes QoS in a way that Humble can't read
_TOPICS = {
    "detections": Detection2DArray,
    "report": FrameReport,
    "health": Health,
    "camera_info": CameraInfo,
    "truth": Detection2DArray,  # last, since the player starts once this one is heard
}


class BagRecorderSettings(Settings):
    """The bag recorder's parameters."""

    out: str = Field(default="", description="The bag to make. By default replay_DATE_TIME in the current folder.")
    images: bool = Field(default=False, description="Record the frames too.")


class BagRecorder(TandemNode):
    """Each message is recorded at the time on `/clock`, so the bag lines up with the one that is played."""

    def __init__(self) -> None:
        super().__init__("bag_recorder", BagRecorderSettings)
        settings = self.settings(BagRecorderSettings)
        self._path = Path(settings.out or time.strftime("replay_%Y%m%d_%H%M%S")).expanduser()
        if self._path.exists():
            raise InputError(f"{self._path} exists, and a bag is never written over. Remove it, or give another `out`.")
        self._records_images = settings.images
        for file in (package_share(PACKAGE) / "msg").glob("*.msg"):
            typestore().register(get_types_from_msg(file.read_text("utf-8"), f"{PACKAGE}/msg/{file.stem}"))
        self._writer: Writer | None = None
        self._has_content = False
        self._connections: dict[str, Any] = {}
        self._ending = EndsWithPublisher(self, "truth")
        self.every(0.1, self._start_with_the_clock)

    def close(self) -> None:
        """Finishes the bag. That of a replay which never began is removed, or it would block the next try."""
        if self._writer is None:
            return
        self._writer.close()
        if self._has_content:
            self.get_logger().info(f"Recorded {self._path}.")
        else:
            shutil.rmtree(self._path)  # the writer made it

    def _start_with_the_clock(self) -> None:
        cameras = self.get_publishers_info_by_topic(self.topic("image"))
        if self._writer is not None or not cameras or not self.get_clock().now().nanoseconds:
            return
        writer = Writer(self._path, version=_METADATA_VERSION, storage_plugin=StoragePlugin.MCAP)
        writer.open()
        self._writer = writer
        if self._records_images:
            self._record(writer, "image", CompressedImage if cameras[0].topic_type == COMPRESSED_IMAGE else Image)
        for topic, kind in _TOPICS.items():
            self._record(writer, topic, kind)

    def _record(self, writer: Writer, topic: str, kind: type) -> None:
        type_name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
        write = partial(self._write, writer, self.topic(topic), type_name)
        self.create_subscription(kind, topic, write, _IMAGE_QUEUE if topic == "image" else _QUEUE, raw=True)

    def _write(self, writer: Writer, topic: str, type_name: str, content: bytes) -> None:
        if not content:  # no message, but the half of one that Fast DDS has freed
            return
        if topic not in self._connections:
            self._connections[topic] = writer.add_connection(topic, type_name, typestore=typestore())
        writer.write(self._connections[topic], self.get_clock().now().nanoseconds, content)
        if type_name != f"{PACKAGE}/msg/Health":  # which comes for as long as the vehicle runs
            self._has_content = True
            self._ending.postpone()


def main() -> None:
    """Runs the node."""
    run(BagRecorder)
