"""Takes pictures from a topic, whatever its publisher's type and reliability."""

import math
import os
import time
from collections.abc import Callable
from typing import Any

from pydantic import Field
from sensor_msgs.msg import CompressedImage
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from tandem.bundle.manifest import TaskSpec
from tandem.core.errors import InputError
from tandem.core.frame import Image
from tandem.core.settings import Settings
from tandem.launching.transport import safe_frame_bytes, socket_limit_bytes
from tandem.sources.image_messages import decode_compressed, decode_observation, decode_raw

from .image_subscription import ImageSubscription
from .node import TandemNode

_TYPES = {"sensor_msgs/msg/Image": ImageMessage, "sensor_msgs/msg/CompressedImage": CompressedImage}
_DEPTH = 10  # frames outlast a stall here, and are then counted as dropped; DDS would lose them uncounted
_LOOK_EVERY_S = 1.0
_SILENT_S = 5.0
_REPEAT_WARNING_S = 30.0


class ImageTopicSettings(Settings):
    """Where the camera's frames are."""

    image_topic: str = Field(default="image", min_length=1, description="The topic of the camera's frames.")


class ImageInput:
    """Calls back with each picture in BGR. `take` must return at once, so that no frame waits behind another.

    A frame that `wants` declines is not decoded. While `task` gives a policy's, channels stay as they were published.
    """

    def __init__(
        self,
        node: TandemNode,
        topic: str,
        take: Callable[[Image, Header], None],
        wants: Callable[[], bool] = lambda: True,
        task: Callable[[], TaskSpec | None] = lambda: None,
    ) -> None:
        self.broken_frames = 0
        self._node = node
        self._topic = topic
        self._take = take
        self._wants = wants
        self._task = task
        self._safe_bytes: float = safe_frame_bytes(os.environ, socket_limit_bytes())  # a larger one gets one warning
        self._warn_at_s = time.monotonic() + _SILENT_S
        self._subscription = ImageSubscription(node, topic, _TYPES, _DEPTH, self._receive)
        node.every(_LOOK_EVERY_S, self._warn_of_silence)

    def _warn_of_silence(self) -> None:
        if time.monotonic() > self._warn_at_s:
            self._warn_at_s = time.monotonic() + _REPEAT_WARNING_S
            topics = self._node.get_topic_names_and_types()
            own = f"{self._node.get_namespace().rstrip('/')}/overlay"
            found = [name for name, types in topics if _TYPES.keys() & types and name not in (self._topic, own)]
            self._node.get_logger().warning(
                f"No frame has come on {self._topic} for {_SILENT_S:g} s or more. Start the camera, or set "
                f"image_topic. Other image topics: {', '.join(sorted(found)) or 'none'}."
            )

    def _receive(self, message: Any) -> None:
        self._warn_at_s = time.monotonic() + _SILENT_S
        if not self._subscription.is_reliable and len(message.data) > self._safe_bytes:
            self._safe_bytes = math.inf
            self._node.get_logger().warning(
                f"{self._topic} is best effort, and its frames have {len(message.data) / 1e6:.1f} MB. On Fast DDS's "
                "defaults most are lost on the way, uncounted. Unless the camera's DDS is tuned already, run "
                "`sudo sysctl net.core.rmem_max=16777216` and launch again, or start the camera with "
                "FASTRTPS_DEFAULT_PROFILES_FILE set to tandem_ros's config/large_images.xml."
            )
        if not self._wants():
            return
        try:
            image = self._decode(message)
        except InputError as error:
            self.broken_frames += 1
            self._node.get_logger().warning(
                f"Skipped a frame on {self._topic} ({self.broken_frames} so far). {error}",
                throttle_duration_sec=_REPEAT_WARNING_S,
            )
        else:
            self._take(image, message.header)

    def _decode(self, message: Any) -> Image:
        task = self._task()
        if task is None or task.kind != "act":
            is_raw = isinstance(message, ImageMessage)
            return decode_raw(message) if is_raw else decode_compressed(message.data, message.format)
        if not isinstance(message, ImageMessage):
            raise InputError(f"A policy takes no CompressedImage. Publish an Image in 8UC{task.channels}.")
        return decode_observation(message, task.channels)
