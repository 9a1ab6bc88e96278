"""Camera frames in, detections, classes or actions out, from the vehicle or from the edge."""

import itertools
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import partial

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image as ImageMessage
from sensor_msgs.msg import Joy
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2D, Detection2DArray

from tandem.core.answers import Decision, Detections
from tandem.core.errors import TandemError
from tandem.core.frame import Frame, Image
from tandem.policy.requirements import AUTO, Requirements
from tandem.reports.overlay import draw
from tandem.vehicle.driver import Vehicle
from tandem.vehicle.health import Health
from tandem.vehicle.outcome import Outcome
from tandem.vehicle.settings import VehicleSettings
from tandem_ros import msg

from .wiring.diagnostics import Diagnosis, publish_diagnostics
from .wiring.image_input import ImageInput, ImageTopicSettings
from .wiring.messages import (
    HEALTH_STATES,
    LATCHED,
    DetectionMessages,
    action_message,
    class_message,
    image_message,
    report_message,
    stamp_ns,
)
from .wiring.node import TandemNode, run
from .wiring.privacy import Privacy

_HEALTH_PERIOD_S = 0.2
_LOG_HEALTH_PERIOD_S = 2.0  # so that a flapping link can't flood the log
_WARN_EVERY_S = 30.0
_LEVELS = {"ok": DiagnosticStatus.OK, "degraded": DiagnosticStatus.WARN, "blind": DiagnosticStatus.ERROR}


class SplitInference(TandemNode):
    """Its own requirements hold until the strategy selection node sends others."""

    def __init__(self) -> None:
        changeable = ("min_score", *Requirements.model_fields)
        super().__init__("split_inference", VehicleSettings, Requirements, ImageTopicSettings, changeable=changeable)
        self._is_paused = False
        self._topic = self.topic(self.settings(ImageTopicSettings).image_topic)
        self._detections = self.create_publisher(Detection2DArray, "detections", 10)
        self._classes = self.create_publisher(Detection2D, "classification", 10)
        self._actions = self.create_publisher(Joy, "action", 10)
        self._reports = self.create_publisher(msg.FrameReport, "report", 10)
        self._overlays = self.create_publisher(ImageMessage, "overlay", 1)
        self._healths = self.create_publisher(msg.Health, "health", 10)
        self._boxes = DetectionMessages()
        self._indices = itertools.count()
        self._aside = ThreadPoolExecutor(1)  # for drawing and warming up, which no frame may wait for
        self._drawing: Future[None] | None = None
        self._logged_fault = ""
        self._logged_bundle = ""
        self._logged_selector = (AUTO, 0)
        settings = self.settings(VehicleSettings)
        self._vehicle = Vehicle(settings, self.settings(Requirements), self._publish)
        self._vehicle.set_private(True)  # until a latched message has had time to come
        self._privacy = Privacy(self, settings.state_folder, self._vehicle.set_private)
        self._knows_privacy = False
        self._input = ImageInput(
            self, self._topic, self._submit, lambda: not self._is_paused, lambda: self._vehicle.task
        )
        self.create_subscription(msg.Requirements, "requirements", self._hear_requirements, LATCHED)
        self.create_subscription(msg.Policy, "policy", self._hear_policy, LATCHED)
        self.create_service(Trigger, "pause", partial(self._set_paused, True))
        self.create_service(Trigger, "resume", partial(self._set_paused, False))
        self.every(_HEALTH_PERIOD_S, self._publish_health)
        self.every(_LOG_HEALTH_PERIOD_S, self._log_health)
        publish_diagnostics(self, self._diagnose)

    def change(self, changes: Mapping[str, object]) -> None:
        """Refuses what the bundle lacks. The old requirements hold until the new ones' graphs are warm."""
        if (requirements := self.settings(Requirements, changes)) != self.settings(Requirements):
            self._vehicle.check_requirements(requirements)
            self._aside.submit(self._require, requirements)
        self._vehicle.min_score = self.settings(VehicleSettings, changes).min_score

    def close(self) -> None:
        """Answers the frames that are left."""
        self._vehicle.close()
        self._aside.shutdown()

    def _submit(self, image: Image, header: Header) -> None:
        self._vehicle.submit(Frame(next(self._indices), image, stamp_ns(header)), header)

    def _set_paused(self, is_paused: bool, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._is_paused = is_paused
        self._publish_health()
        response.success, response.message = True, "paused" if is_paused else "running"
        return response

    def _hear_requirements(self, message: msg.Requirements) -> None:
        parameters = [Parameter(name, value=getattr(message, name)) for name in Requirements.model_fields]
        if not (result := self.set_parameters_atomically(parameters)).successful:
            self.get_logger().error(f"The requirements stay as they were. {result.reason}")

    def _hear_policy(self, message: msg.Policy) -> None:
        if not self._vehicle.offer_policy(message.number, message.content):
            ignored = f"Ignored fleet policy {message.number}, which isn't the one that is verified and installed."
            self.get_logger().warning(ignored, throttle_duration_sec=_WARN_EVERY_S)

    def _require(self, requirements: Requirements) -> None:
        try:
            self._vehicle.set_requirements(requirements)
        except TandemError as error:
            self.get_logger().error(f"The requirements stay as they were. {error}")

    def _publish(self, outcome: Outcome) -> None:
        if self._is_paused:
            return
        if isinstance(found := outcome.answer, Detections):
            self._detections.publish(self._boxes.fill(found, outcome.context))
            if self._overlays.get_subscription_count() and (self._drawing is None or self._drawing.done()):
                self._drawing = self._aside.submit(self._publish_overlay, outcome, found)
        elif isinstance(found, Decision):
            self._actions.publish(action_message(found, outcome.context))
        else:
            self._classes.publish(class_message(found, outcome.context))
        if self._reports.get_subscription_count():
            self._reports.publish(report_message(outcome, outcome.context))

    def _publish_overlay(self, outcome: Outcome, found: Detections) -> None:
        caption = f"{outcome.answered_by} | {outcome.strategy.name} | {outcome.bytes_sent} B | {outcome.age_ms:.0f} ms"
        self._overlays.publish(image_message(draw(outcome.frame.image, found, caption), outcome.context))

    def _health(self) -> Health:
        health = self._vehicle.health()
        if self._is_paused:
            health = replace(health, state="blind", cause="paused: no frame is looked at until resume is called")
        return replace(health, bad_frames=health.bad_frames + self._input.broken_frames)

    def _publish_health(self) -> None:
        if not self._knows_privacy and self._privacy.is_known:
            self._knows_privacy = True
            self._vehicle.set_private(self._privacy.is_on)
        health = self._health()
        if health.bundle_id != self._logged_bundle:
            self._logged_bundle = health.bundle_id
            self.get_logger().info(f"Bundle {health.bundle_id} is ready for the frames on {self._topic}.")
        names = msg.Health.get_fields_and_field_types().keys() - {"header", "state"}
        message = msg.Health(state=HEALTH_STATES[health.state], **{name: getattr(health, name) for name in names})
        message.header.stamp = self.get_clock().now().to_msg()
        self._healths.publish(message)

    def _log_health(self) -> None:
        health = self._health()
        if health.selector and (selector := (health.selector, health.policy)) != self._logged_selector:
            self._logged_selector = selector
            why = f"with fleet policy {health.policy}" if health.policy else f"since {health.selector_reason}"
            self.get_logger().info(f"The selector is {health.selector}, {why}.")
        fault = health.cause.partition(":")[0]  # the rest may hold a time that keeps growing
        if fault != self._logged_fault:
            self._logged_fault = fault
            if fault:
                self.get_logger().warning(f"Health is {health.state}: {health.cause}")
            else:
                self.get_logger().info("Health is ok.")

    def _diagnose(self) -> Diagnosis:
        values = asdict(self._health())
        state, cause = values.pop("state"), values.pop("cause")
        fallbacks = {f"fallback_{reason}": count for reason, count in values.pop("fallbacks").items()}
        runtime = self._vehicle.runtime()
        values |= {"runtime": runtime.summary, "runtime_fault": runtime.fault}
        if state == "ok" and runtime.fault:
            return Diagnosis(DiagnosticStatus.WARN, f"ok, but {runtime.fault}", values | fallbacks)
        return Diagnosis(_LEVELS[state], f"{state}: {cause}" if cause else state, values | fallbacks)


def main() -> None:
    """Runs the node."""
    run(SplitInference)
