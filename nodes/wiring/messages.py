"""The library's types as ROS messages, and how those are delivered."""

import array
from collections.abc import Iterable
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image as ImageMessage
from sensor_msgs.msg import Joy
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, ObjectHypothesisWithPose

from tandem.core.answers import Classification, Decision
from tandem.core.frame import Image
from tandem.vehicle.outcome import Outcome
from tandem_ros.msg import FrameReport, Health

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
HEALTH_STATES = {"ok": Health.OK, "degraded": Health.DEGRADED, "blind": Health.BLIND}


def reliability_for(publishers: Iterable[Any]) -> ReliabilityPolicy:
    """Reliable if every publisher is: best effort loses most large images, and reliable hears no best effort."""
    is_reliable = all(each.qos_profile.reliability == ReliabilityPolicy.RELIABLE for each in publishers)
    return ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT


def corners(box: Detection2D) -> tuple[float, float, float, float]:
    """Left, top, right and bottom."""
    centre, x, y = box.bbox.center.position, box.bbox.size_x / 2, box.bbox.size_y / 2
    return centre.x - x, centre.y - y, centre.x + x, centre.y + y


def stamp_ns(header: Header) -> int:
    """A header's stamp."""
    return int(header.stamp.sec * 10**9 + header.stamp.nanosec)


def image_message(image: Image, header: Header, encoding: str = "bgr8") -> ImageMessage:
    """A message of [height, width, channels] bytes."""
    height, width, channels = image.shape
    message = ImageMessage(header=header, height=height, width=width, encoding=encoding, step=channels * width)
    # Any other type would be checked byte by byte.
    message.data = array.array("B", image.tobytes())
    return message


def action_message(decision: Decision, header: Header) -> Joy:
    """A button for each action, of which the chosen one is pressed, and each action's value as its axis."""
    pressed = [int(each == decision.action) for each in range(len(decision.values))]
    return Joy(header=header, axes=array.array("f", decision.values), buttons=pressed)


def class_message(named: Classification, header: Header) -> Detection2D:
    """One result, with no box."""
    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id, result.hypothesis.score = named.classes[named.label], named.score
    return Detection2D(header=header, results=[result])


def report_message(outcome: Outcome, header: Header) -> FrameReport:
    """How a frame was answered."""
    stage_ms = outcome.stage_ms if outcome.carried_ms is None else {**outcome.stage_ms, "carried": outcome.carried_ms}
    return FrameReport(
        header=header,
        frame=outcome.frame.index,
        strategy=outcome.strategy.name,
        exit=outcome.strategy.exit,
        answered_by=outcome.answered_by,
        fallback=outcome.fallback or "",
        bytes_sent=outcome.bytes_sent,
        age_ms=float(outcome.age_ms),
        stages=list(stage_ms),
        stage_ms=array.array("f", stage_ms.values()),
    )
