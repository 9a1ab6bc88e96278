"""The answerer of a vehicle that has no bundle yet: the edge's pretrained model, with no exit to fall back on."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping

from tandem.core.answers import Answer
from tandem.core.frame import Image, check_picture
from tandem.core.strategy import Strategy
from tandem.link import pretrained
from tandem.link.pacing import MAX_IN_FLIGHT, Obstacle
from tandem.link.wire import Reply, Status
from tandem.policy.observer import Observer
from tandem.vehicle.answerer import Work

_NAME = "pretrained"


class BorrowedModel:
    """Waits up to `max_age_ms` for an answer, since a late one is better than none."""

    bundle_id = ""
    unmet = ""
    carries = False

    def __init__(self, deadline_ms: float, max_age_ms: float) -> None:
        self.deadline_ms = deadline_ms
        self.longest_wait_ms = max(deadline_ms, max_age_ms)
        self.tail_ids: Mapping[str, bytes] = {_NAME: pretrained.TAIL_ID}
        self._strategy = Strategy(_NAME, "pixels", "", "jpeg", _NAME, self.longest_wait_ms)
        self._work_ms = math.inf
        self._resting_until_s = -math.inf

    def most_in_flight(self, observer: Observer, now_s: float) -> int:
        """As many as keep the edge at work. Any more would only grow old in its queue."""
        if now_s < self._resting_until_s:
            return 0
        return min(MAX_IN_FLIGHT, 1 + int(observer.link.rtt_ms / self._work_ms))

    def choose(
        self, observer: Observer, obstacle: Obstacle | None, age_ms: float, now_s: float
    ) -> tuple[Strategy, Obstacle | None]:
        """The only strategy."""
        return self._strategy, obstacle

    def begin(self, image: Image) -> Work:
        """Does nothing yet, since most frames are never sent."""
        return _Picture(image)

    def restart_streams(self) -> None:
        """A JPEG refers to nothing."""

    def foresee(self, observer: Observer, strategy: Strategy, size: int, now_s: float) -> tuple[float, float]:
        """A request lasts as long as its frame waits."""
        return 0.0, strategy.wait_ms

    def grace_ms(self, strategy: Strategy, now_s: float) -> float:
        """There is no exit to put off."""
        return 0.0

    def weight(self, strategy: Strategy) -> float:
        """There are no other boxes."""
        return 1.0

    def observe_work(self, work: Work, now_s: float) -> None:
        """Nothing depends on these."""

    def observe_payload(self, observer: Observer, strategy: Strategy, size: int, turn_s: float) -> None:
        """Nor on this."""

    def observe_reply(self, observer: Observer, strategy: Strategy, reply: Reply, now_s: float) -> None:
        """Learns the model's time. An edge that skips a frame is left alone for about that long."""
        self._work_ms = reply.work_ms or self._work_ms
        if reply.status == Status.SKIPPED:
            self._resting_until_s = now_s + min(self._work_ms, strategy.wait_ms) / 1e3

    def report(self, observer: Observer, link_mbps: float, now_s: float) -> None:
        """With no bundle there is nothing to simulate."""


class _Picture:
    def __init__(self, image: Image) -> None:
        check_picture(image)
        self.step_ms: dict[str, float] = {}
        self._image = image

    def encode(self, strategy: Strategy) -> bytes:
        start_s = time.perf_counter()
        payload = pretrained.encode_picture(self._image)
        self.step_ms[f"encode:{strategy.codec}"] = (time.perf_counter() - start_s) * 1e3
        return payload

    def local(self, exit_name: str) -> None:
        return None

    def accept(self, reply: bytes) -> Answer:
        return pretrained.decode_boxes(reply, (self._image.shape[1], self._image.shape[0]))
