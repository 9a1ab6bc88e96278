"""Records the camera into the spool, as segments of H.264 with their stamps and events."""

import math
import time
from dataclasses import asdict

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from pydantic import Field
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu
from std_msgs.msg import Header, String
from vision_msgs.msg import Detection2DArray

from tandem.core.answers import Detections
from tandem.core.frame import Frame, Image
from tandem.uplink.events import Manoeuvres
from tandem.uplink.recording import Recording
from tandem.uplink.settings import EventSettings, SpoolSettings, UplinkSettings
from tandem.uplink.spool import Spool

from .wiring.diagnostics import Diagnosis, publish_diagnostics
from .wiring.image_input import ImageInput, ImageTopicSettings
from .wiring.messages import corners, stamp_ns
from .wiring.node import TandemNode, run
from .wiring.privacy import Privacy, PrivacySettings

_TICK_S = 0.25
_REPEAT_WARNING_S = 60.0

_PRIVACY_DISCOVERY_S = 4.0  # a publisher can be found seconds after the camera, and what is recorded is kept


class MotionTopicSettings(ImageTopicSettings):
    """Where the vehicle's sensors are."""

    odom_topic: str = Field(default="/odom", description="nav_msgs/Odometry, for parking and events. Empty for none.")
    imu_topic: str = Field(default="", description="sensor_msgs/Imu, for events. Empty for none.")


class UplinkCompression(TandemNode):
    """A process of its own, so that recording never holds up a frame's detections."""

    def __init__(self) -> None:
        groups = UplinkSettings, EventSettings, SpoolSettings, MotionTopicSettings, PrivacySettings
        super().__init__("uplink_compression", *groups)
        settings, place = self.settings(UplinkSettings), self.settings(SpoolSettings)
        topics = self.settings(MotionTopicSettings)
        cv2.setNumThreads(1)  # the other cores are the model's
        self._recording = recording = Recording(settings, Spool(place.state_path, place.vehicle()))
        discovery_s = self.settings(PrivacySettings).discovery_s(_PRIVACY_DISCOVERY_S)
        self._privacy = Privacy(self, place.state_path, recording.set_private, discovery_s)
        self._input = ImageInput(self, self.topic(topics.image_topic), self._take, self._wants)
        self._wheels, self._gyro = (Manoeuvres(self.settings(EventSettings)) for _ in range(2))
        for kind, topic, receive in ((Odometry, topics.odom_topic, self._odometry), (Imu, topics.imu_topic, self._imu)):
            if topic:
                self.create_subscription(kind, self.topic(topic), receive, qos_profile_sensor_data)
        self.create_subscription(String, "trigger", lambda message: recording.mark(message.data or "trigger"), 10)
        if settings.blur:
            self.create_subscription(Detection2DArray, "detections", self._detections, 10)
        self.every(_TICK_S, recording.tick)
        publish_diagnostics(self, self._diagnose)

    def close(self) -> None:
        """Finishes the segment."""
        self._recording.close()

    def _wants(self) -> bool:
        self._privacy.find_out()  # a frame shows that discovery works, however long that took
        return self._recording.wants() and self._privacy.is_known

    def _take(self, image: Image, header: Header) -> None:
        self._recording.add_frame(Frame(self._recording.frames, image, stamp_ns(header)))

    def _odometry(self, message: Odometry) -> None:
        velocity, yaw_radps = message.twist.twist.linear, message.twist.twist.angular.z
        speed_mps = math.hypot(velocity.x, velocity.y)
        self._recording.add_odometry(speed_mps, yaw_radps)
        self._recording.mark(self._wheels.odometry(speed_mps, yaw_radps, _time_s(message.header)))

    def _imu(self, message: Imu) -> None:
        force, yaw_radps = message.linear_acceleration, message.angular_velocity.z
        self._recording.mark(self._gyro.imu(force.x, force.y, yaw_radps, _time_s(message.header)))

    def _detections(self, message: Detection2DArray) -> None:
        boxes = [(corners(each), result.hypothesis) for each in message.detections for result in each.results]
        found = Detections(
            np.array([xyxy for xyxy, _ in boxes], np.float32).reshape(-1, 4),
            np.array([guess.score for _, guess in boxes], np.float32),
            np.arange(len(boxes)),
            tuple(guess.class_id for _, guess in boxes),
        )
        self._recording.add_detections(stamp_ns(message.header), found)

    def _diagnose(self) -> Diagnosis:
        recording = self._recording
        values = asdict(recording.spooler.counts) | {"frames": recording.frames, "events": recording.events}
        if fault := values.pop("fault"):
            self.get_logger().warning(f"Recording: {fault}", throttle_duration_sec=_REPEAT_WARNING_S)
        message, is_fault = recording.state()
        return Diagnosis(DiagnosticStatus.WARN if is_fault else DiagnosticStatus.OK, message, values)


def _time_s(header: Header) -> float:
    return stamp_ns(header) / 1e9 or time.monotonic()


def main() -> None:
    """Runs the node."""
    run(UplinkCompression)
