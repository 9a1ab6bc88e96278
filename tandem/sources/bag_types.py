"""The message types that are read from bags. A bag from before Iron may hold no definitions, so they are built in."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from tandem.core.errors import InputError

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
BOXES = "vision_msgs/msg/Detection2DArray"

_VISION_MSGS = {  # version 4, as from Humble on
    "Point2D": "float64 x, float64 y",
    "Pose2D": "Point2D position, float64 theta",
    "BoundingBox2D": "Pose2D center, float64 size_x, float64 size_y",
    "ObjectHypothesis": "string class_id, float64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis, geometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header, ObjectHypothesisWithPose[] results, BoundingBox2D bbox, string id",
    "Detection2DArray": "std_msgs/Header header, Detection2D[] detections",
}


@cache
def typestore() -> Typestore:
    """ROS 2's common types, and vision_msgs' 2D detections."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore  # only bags should pay for this import

    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, fields in _VISION_MSGS.items():
        store.register(get_types_from_msg(fields.replace(", ", "\n"), f"vision_msgs/msg/{name}"))
    return store


def parse(content: bytes, kind: str) -> Any:
    """The message of that type, whose arrays share `content`; InputError if it is none."""
    from rosbags.serde import SerdeError

    try:
        return typestore().deserialize_cdr(memoryview(content), kind)
    except (SerdeError, AssertionError, IndexError) as error:
        raise InputError(f"Its {len(content)} bytes are not a whole {kind} of ROS 2 Humble or later.") from error


def stamp_ns(message: Any) -> int:
    """The stamp in a message's header."""
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
