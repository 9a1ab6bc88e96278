"""What the frame path runs a frame on. Each frame keeps the one that it began with, so a swap disturbs none."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from tandem.core.answers import Answer
from tandem.core.frame import Image
from tandem.core.strategy import Strategy
from tandem.link.pacing import MAX_IN_FLIGHT, Obstacle
from tandem.link.wire import Reply
from tandem.policy.choice import selector_for
from tandem.policy.estimates import StepTimes
from tandem.policy.ladder import Ladder
from tandem.policy.observer import Observer
from tandem.runtime.model import Model

_MARGIN_SHARE = 0.1  # of the deadline, left for waking up and publishing
_MAX_MARGIN_MS = 10.0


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
    unmet: str  # what the requirements ask for in vain
    tail_ids: Mapping[str, bytes]  # by strategy; empty if it never offloads

    def most_in_flight(self, observer: Observer, now_s: float) -> int:
        """How many requests may be under way."""

    def choose(
        self, observer: Observer, obstacle: Obstacle | None, age_ms: float, now_s: float
    ) -> tuple[Strategy, Obstacle | None]:
        """A frame's strategy, and the obstacle if that costs it the edge's answer."""

    def begin(self, image: Image) -> Work:
        """Starts on a frame; InputError if it is no picture."""

    def observe_work(self, observer: Observer, strategy: Strategy, work: Work, sent_bytes: int, now_s: float) -> None:
        """Takes a frame's times, and the size of its payload, which is 0 if none was sent."""

    def observe_reply(self, observer: Observer, strategy: Strategy, reply: Reply, now_s: float) -> None:
        """Takes the times that the edge reports."""


class OwnModel:
    """The vehicle's bundle."""

    def __init__(self, model: Model, ladder: Ladder, steps: StepTimes, unmet: str = "") -> None:
        """`steps` has the times of all the ladder's steps."""
        self.model = model
        self.steps = steps
        self.bundle_id = model.bundle.id
        self.deadline_ms = ladder.requirements.deadline_ms
        self.unmet = unmet
        self.tail_ids: Mapping[str, bytes] = ladder.tail_ids
        self._ladder = ladder
        self._selector = selector_for(ladder)

    def most_in_flight(self, observer: Observer, now_s: float) -> int:
        """The link's own limit: the selector allows for the edge's load."""
        return MAX_IN_FLIGHT

    def choose(
        self, observer: Observer, obstacle: Obstacle | None, age_ms: float, now_s: float
    ) -> tuple[Strategy, Obstacle | None]:
        """The selector's choice, and the obstacle if that costs the frame a better answer."""
        deadline_ms = self.deadline_ms - min(_MARGIN_SHARE * self.deadline_ms, _MAX_MARGIN_MS)
        observation = observer.observation(self.steps.estimate(now_s), deadline_ms, age_ms, obstacle is None, now_s)
        strategy = self._selector.choose(observation)
        return strategy, obstacle if strategy.kind != "local" or self._ladder.edge_beats(strategy.exit) else None

    def begin(self, image: Image) -> Work:
        """Resizes a frame."""
        return self.model.begin(image)

    def observe_work(self, observer: Observer, strategy: Strategy, work: Work, sent_bytes: int, now_s: float) -> None:
        """Compares a frame's times and payload with those that were measured."""
        self.steps.observe(work.step_ms, now_s)
        if sent_bytes:
            observer.observe_payload(self._ladder.profile.strategies[strategy.name], sent_bytes, now_s)

    def observe_reply(self, observer: Observer, strategy: Strategy, reply: Reply, now_s: float) -> None:
        """Compares the edge's times with the profile's."""
        observer.observe_edge(
            strategy.tail or "", self._ladder.profile.strategies[strategy.name], reply.queue_ms, reply.work_ms, now_s
        )
