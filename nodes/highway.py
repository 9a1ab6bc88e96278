"""Drives highway-env: observations out, actions in. It ends after its episodes."""

import queue
import time
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import Field
from sensor_msgs.msg import Image, Joy
from std_msgs.msg import Header

from tandem.core.answers import Detections
from tandem.core.errors import TandemError
from tandem.lane.live import Arrival, DriveSettings, LiveDrive, Trip, describe
from tandem.lane.task import STACK, TRAFFIC_STEP_MS, Action, Pixels
from tandem.reports.output import check_output, write_json
from tandem.reports.overlay import draw
from tandem.reports.video import VideoWriter
from tandem_ros.msg import FrameReport

from .wiring.background import Background
from .wiring.following import FOLLOWING
from .wiring.messages import image_message, stamp_ns
from .wiring.node import TandemNode, run

_TRY_EVERY_S = 0.25
_PATIENCE_S = 300.0


class HighwaySettings(DriveSettings):
    """The node's parameters."""

    video: str = Field(default="", description="An .mp4 file for a video of the drive.")
    score: str = Field(default="", description="A JSON file for each episode's reward, crash and actions.")
    followers: int = Field(default=0, ge=0, description="The nodes that end with this one. The drive waits for them.")


class _StoppedError(Exception):
    pass


class HighwayNode(TandemNode):
    """The pilot of a `LiveDrive`, which runs on a thread of its own so that an action's time is taken as it comes."""

    def __init__(self) -> None:
        super().__init__("highway", HighwaySettings)
        self._settings = self.settings(HighwaySettings)
        self._images = self.create_publisher(Image, "image", 2)  # first, since the other nodes end with it
        for path in filter(None, (self._settings.video, self._settings.score)):
            check_output(Path(path))
        self._actions: dict[int, tuple[int, float]] = {}  # by stamp, until the report comes too
        self._reports: dict[int, FrameReport] = {}
        self._arrivals: queue.SimpleQueue[Arrival] = queue.SimpleQueue()
        self._obstacle = "no action has come"
        self._job = Background(self)
        self.create_subscription(Joy, "action", self._take_action, 10)
        self.create_subscription(FrameReport, "report", self._take_report, 10)
        self._job.start(self._drive)

    def close(self) -> None:
        """Stops driving, and finishes the video."""
        self._job.close()

    def now_s(self) -> float:
        """The steady clock."""
        return time.monotonic()

    def show(self, observation: Pixels) -> int:
        """Publishes an observation, and gives its stamp."""
        if self._job.stop.is_set():
            raise _StoppedError
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id="highway")
        self._images.publish(image_message(observation.transpose(1, 2, 0), header, f"8UC{STACK}"))
        return stamp_ns(header)

    def wait(self, most_s: float) -> Arrival | None:
        """The next action, if it comes in that time."""
        try:
            return self._arrivals.get(timeout=most_s)
        except queue.Empty:
            return None

    def _take_action(self, message: Joy) -> None:
        if sorted(message.buttons) == [0] * (len(Action) - 1) + [1]:
            self._actions[stamp_ns(message.header)] = (message.buttons.index(1), self.now_s())
            self._pair(stamp_ns(message.header))

    def _take_report(self, report: FrameReport) -> None:
        self._reports[stamp_ns(report.header)] = report
        self._pair(stamp_ns(report.header))

    def _pair(self, stamp: int) -> None:
        if stamp in self._actions and stamp in self._reports:
            report = self._reports.pop(stamp)
            self._obstacle = "" if report.fallback in ("", "late") else f"the edge doesn't answer: {report.fallback}"
            self._arrivals.put(Arrival(stamp, *self._actions.pop(stamp), report.answered_by, report.bytes_sent))

    def _drive(self) -> None:
        settings = self._settings
        trips: list[Trip] = []
        with VideoWriter(settings.video, 1000 / TRAFFIC_STEP_MS) if settings.video else nullcontext() as video:
            drive = LiveDrive(settings, self, partial(_film, video) if video else None)
            try:
                self._wait_for_the_policy(drive.first_observation())
                for seed in range(settings.seed, settings.seed + settings.episodes):
                    trips.append(drive.episode(seed))
                    self.get_logger().info(f"Seed {seed}: {describe(trips[-1:])}")
            except _StoppedError:
                self.get_logger().info("Stopped. The unfinished episode isn't scored.")
        if trips:
            self.get_logger().info(f"In all: {describe(trips)}")
        if settings.score:
            write_json(Path(settings.score), {"version": 1, "episodes": [asdict(each) for each in trips]})

    def _wait_for_the_policy(self, observation: Pixels) -> None:
        give_up_s = self.now_s() + _PATIENCE_S
        while obstacle := self._obstacle or self._missing_followers():
            if self.now_s() > give_up_s:
                raise TandemError(f"After {_PATIENCE_S:g} s, {obstacle}. See the nodes' messages above.")
            self.show(observation := np.roll(observation, 1, 1))  # the same one again would count as a frozen camera
            self._job.stop.wait(_TRY_EVERY_S)

    def _missing_followers(self) -> str:
        has_all = self.count_publishers(self.topic(FOLLOWING)) >= self._settings.followers
        return "" if has_all else "a node of the launch hasn't started"


def _film(video: VideoWriter, rgb: Pixels, caption: str) -> None:
    video.write(draw(rgb[..., ::-1], Detections.empty(()), caption))


def main() -> None:
    """Runs the node."""
    run(HighwayNode)
