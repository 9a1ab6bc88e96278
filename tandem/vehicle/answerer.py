"""What the frame path runs a frame on. Each frame keeps the one that it began with, so a swap disturbs none."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Protocol

from tandem.bundle.manifest import READ
from tandem.core.answers import Answer
from tandem.core.frame import Image
from tandem.core.strategy import Strategy
from tandem.link.pacing import Obstacle
from tandem.link.report import Report
from tandem.link.wire import Reply
from tandem.policy.choice import selector_for
from tandem.policy.estimates import StepTimes
from tandem.policy.guard import Guarded
from tandem.policy.ladder import Ladder
from tandem.policy.limits import longest_wait_ms, most_in_flight
from tandem.policy.observer import Observer
from tandem.policy.requirements import FLEET
from tandem.policy.selector import Selector
from tandem.runtime.model import Model
from tandem.tracking.carrying import MAX_CARRIED_MS

_LEAST_LIFE_MS = 250.0  # a request's, on top of twice its expected time: a dead link is noticed only at its end
_CAUTION = 1.25  # an exit that is put off is given so many times its expected time
_MOST_WEIGHT = 0.8  # of either side's boxes against the other's, since two opinions beat even the better one


class Work(Protocol):
    """The vehicle's work on one frame, as in `Inference`."""

    step_ms: dict[str, float]

    def encode(self, strategy: Strategy) -> bytes:
        """The payload that an offloading strategy sends."""

    def local(self, exit_name: str) -> Answer | None:
        """A local exit's answer; None if the vehicle has none."""

    def accept(self, reply: bytes) -> Answer:
        """The answer in the edge's reply; PayloadError if it is malformed."""


class Answerer(Protocol):
    """A model under one set of requirements, with what is known of its speed."""

    bundle_id: str  # empty if only the edge can answer
    deadline_ms: float
    longest_wait_ms: float  # from a frame's arrival
    unmet: str  # what the requirements ask for in vain
    tail_ids: Mapping[str, bytes]  # by strategy; empty if it never offloads
    carries: bool  # whether the edge's boxes are merged with its own, in later frames too

    def most_in_flight(self, observer: Observer, now_s: float) -> int:
        """How many requests may be under way."""

    def choose(
        self, observer: Observer, obstacle: Obstacle | None, age_ms: float, now_s: float
    ) -> tuple[Strategy, Obstacle | None]:
        """A frame's strategy, and the obstacle if that costs it the edge's answer."""

    def begin(self, image: Image) -> Work:
        """Starts on a frame; InputError if it is no picture."""

    def restart_streams(self) -> None:
        """Makes the next payload a key frame."""

    def foresee(self, observer: Observer, strategy: Strategy, size: int, now_s: float) -> tuple[float, float]:
        """The ms that a payload should spend at the edge, and those from its frame's arrival that it is given."""

    def grace_ms(self, strategy: Strategy, now_s: float) -> float:
        """How long after a frame's arrival its exit may start, in case the edge makes it needless."""

    def weight(self, strategy: Strategy) -> float:
        """How far the edge's boxes are believed against the exit's, from 0 to 1."""

    def observe_work(self, work: Work, now_s: float) -> None:
        """Takes a frame's times."""

    def observe_payload(self, observer: Observer, strategy: Strategy, size: int, turn_s: float) -> None:
        """Takes the size of a payload that was sent, and when its frame's turn came."""

    def observe_reply(self, observer: Observer, strategy: Strategy, reply: Reply, now_s: float) -> None:
        """Takes the times that the edge reports."""

    def report(self, observer: Observer, link_mbps: float, now_s: float) -> Report | None:
        """What the edge needs to train a fleet policy; None unless the requirements ask for one."""


class OwnModel:
    """The vehicle's bundle."""

    def __init__(
        self, model: Model, ladder: Ladder, steps: StepTimes, unmet: str = "", selector: Selector | None = None
    ) -> None:
        """`steps` has the times of all the ladder's steps. By default the selector is the one that it requires."""
        self.model = model
        self.steps = steps
        self.bundle_id = model.bundle.id
        self.deadline_ms = ladder.requirements.deadline_ms
        self.longest_wait_ms = longest_wait_ms(self.deadline_ms)
        self.unmet = unmet
        self.requirements = ladder.requirements
        self.follows_fleet = follows_fleet(ladder)
        self.tail_ids: Mapping[str, bytes] = ladder.tail_ids
        self.carries = ladder.carries
        self._has_one_exit = len(ladder.manifest.exits) == 1
        self._ladder = ladder
        self._measured = ladder.profile.strategies
        self._selector = selector or selector_for(ladder)
        self._streams = model.streams()
        self._stream = ""  # the strategy with memory that was sent last, until the streams restart

    @property
    def selector_fault(self) -> str:
        """Why `auto` has stood in for the selector of late; empty if it hasn't."""
        return self._selector.fault if isinstance(self._selector, Guarded) else ""

    def most_in_flight(self, observer: Observer, now_s: float) -> int:
        """Few more than a round trip holds, so that no strategy builds a long queue."""
        return most_in_flight(observer.link.rtt_ms, observer.frame_interval_ms.estimate(now_s))

    def choose(
        self, observer: Observer, obstacle: Obstacle | None, age_ms: float, now_s: float
    ) -> tuple[Strategy, Obstacle | None]:
        """The selector's choice, and the obstacle if that costs the frame a better answer."""
        step_ms = self.steps.estimate(now_s)
        seen = observer.observation(step_ms, self.longest_wait_ms, age_ms, obstacle is None, now_s, self._stream)
        strategy = self._selector.choose(seen)
        if strategy.kind != "local" and self._stream not in ("", strategy.name):
            self.restart_streams()  # an edge needn't keep a stream that was left
        return strategy, obstacle if strategy.kind != "local" or self._ladder.edge_beats(strategy.exit) else None

    def begin(self, image: Image) -> Work:
        """Resizes a frame."""
        return self.model.begin(image, self._streams)

    def restart_streams(self) -> None:
        """Makes the next payload a key frame."""
        self._streams.restart()
        self._stream = ""

    def foresee(self, observer: Observer, strategy: Strategy, size: int, now_s: float) -> tuple[float, float]:
        """Boxes are of use after the deadline. An edge whose speed is unknown gets as long as they could be carried."""
        edge_ms = observer.edge_ms(strategy.tail or "", self._measured[strategy.name], now_s)
        if not self.carries:
            return edge_ms or 0.0, strategy.wait_ms
        link = observer.link.outlook(now_s)
        away_ms = link.backlog_ms + size * 8e3 / link.rate_bps + observer.link.rtt_ms + (edge_ms or math.inf)
        return edge_ms or 0.0, max(strategy.wait_ms, min(_LEAST_LIFE_MS + 2 * away_ms, MAX_CARRIED_MS))

    def grace_ms(self, strategy: Strategy, now_s: float) -> float:
        """Only the whole network is put off, and no detector's, whose boxes are merged with the edge's."""
        if self.carries or not self._has_one_exit:
            return 0.0
        step_ms = self.steps.estimate(now_s)
        return strategy.wait_ms - _CAUTION * sum(step_ms[each] for each in self.model.manifest.vehicle_steps(strategy))

    def weight(self, strategy: Strategy) -> float:
        """It grows with the share of the exit's errors that the rung doesn't make."""
        edge, local = self._measured[strategy.name].accuracy, self._measured[strategy.exit].accuracy
        return min(max(0.5 + 0.5 * (edge - local) / max(1 - local, 0.01), 1 - _MOST_WEIGHT), _MOST_WEIGHT)

    def observe_work(self, work: Work, now_s: float) -> None:
        """Compares a frame's times with those that were measured."""
        self.steps.observe({READ: 0.0} | work.step_ms, now_s)  # nothing was read if the exit was put off

    def observe_payload(self, observer: Observer, strategy: Strategy, size: int, turn_s: float) -> None:
        """Compares a payload's size with the profile's."""
        observer.observe_payload(self._measured[strategy.name], size, self._stream == strategy.name, turn_s)
        self._stream = strategy.name if self.model.manifest.has_memory(strategy) else ""

    def observe_reply(self, observer: Observer, strategy: Strategy, reply: Reply, now_s: float) -> None:
        """Compares the edge's times with the profile's."""
        observer.observe_edge(strategy.tail or "", self._measured[strategy.name], reply, now_s)

    def report(self, observer: Observer, link_mbps: float, now_s: float) -> Report | None:
        """This vehicle's conditions, as the simulated cell takes them."""
        if not self.follows_fleet:
            return None
        step_ms, profiled_ms = self.steps.estimate(now_s), self._ladder.profile.step_ms
        pairs = [(profiled_ms.get(step, 0.0), step_ms[step]) for step in self._ladder.steps]
        return Report(
            bundle_id=self.bundle_id,
            exits=len(self._ladder.exits),
            frames_per_s=1e3 / max(observer.frame_interval_ms.estimate(now_s), 1.0),
            deadline_ms=self.deadline_ms,
            rtt_ms=observer.link.rtt_ms,
            link_mbps=link_mbps,
            vehicle_speed=sum(there for there, _ in pairs) / max(sum(here for _, here in pairs), 1e-3),
        )


def follows_fleet(ladder: Ladder) -> bool:
    """Whether the requirements ask for the fleet policy."""
    return ladder.requirements.selector == FLEET and not ladder.requirements.strategy
