"""Drives with a policy that answers in its own time. Each action is as late on the road as it was on the clock."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from pydantic import Field

from tandem.core.settings import Settings
from tandem.lane.task import DECISION_MS, TEST_SEEDS, Action, Pixels


class DriveSettings(Settings):
    """Which episodes are driven, and how."""

    episodes: int = Field(default=2, ge=1, le=10_000, description="How many to drive. Each lasts up to 30 s.")
    seed: int = Field(default=TEST_SEEDS.start, ge=0, description="The first episode's. The others count on from it.")
    delay_ms: float = Field(default=0.0, ge=0, le=60_000, description="Makes every action this much later still.")
    real_time: bool = Field(default=True, description="If not, the time after an action has come is skipped.")


class Arrival(NamedTuple):
    """An action as it came."""

    key: int  # of the observation that it answers
    action: int
    at_s: float
    answered_by: str
    bytes_sent: int


class Pilot(Protocol):
    """The policy's end. It answers in order, and may leave an observation out."""

    def now_s(self) -> float:
        """The clock of its arrivals."""

    def show(self, observation: Pixels) -> int:
        """Sends an observation, and gives its key at once."""

    def wait(self, most_s: float) -> Arrival | None:
        """The next action, if it comes in that time."""


@dataclass(frozen=True)
class Taken:
    """An action that reached the car."""

    decision: int  # the number of its observation, from 0
    action: int
    delay_ms: float
    answered_by: str
    bytes_sent: int


@dataclass
class Trip:
    """An episode so far."""

    seed: int
    reward: float = 0.0
    crashed: bool = False
    decisions: int = 0
    actions: list[Taken] = field(default_factory=list)

    def caption(self, now_ms: int) -> str:
        """Two lines: how it stands, and the action that the car is keeping."""
        kept = "no action yet"
        for each in self.actions:
            if each.decision * DECISION_MS + each.delay_ms <= now_ms:
                source = f"from the {each.answered_by} | {each.bytes_sent} B | {each.delay_ms:.0f} ms late"
                kept = f"{Action(each.action).name} {source}"
        return f"seed {self.seed} | {now_ms / 1e3:.1f} s | reward {self.reward:.1f}\n{kept}"


class LiveDrive:
    """Waits out each decision, and only then simulates it with the actions that came, so nothing holds them up."""

    def __init__(self, settings: DriveSettings, pilot: Pilot, film: Callable[[Pixels, str], None] | None) -> None:
        """`film` is given an RGB picture and its caption for each step of the traffic."""
        from tandem.lane.environment import Highway  # here, so that a missing highway-env is reported in one line

        self._settings = settings
        self._pilot = pilot
        self._film = film
        self._highway = Highway(self._take_picture)
        self._trip = Trip(settings.seed)

    def first_observation(self) -> Pixels:
        """One to try the pilot on."""
        observation: Pixels = self._highway.reset(seed=self._settings.seed)[0]
        return observation

    def episode(self, seed: int) -> Trip:
        """Drives until the car crashes or time is up. An action for an earlier episode is left out."""
        observation, _ = self._highway.reset(seed=seed)
        trip = self._trip = Trip(seed)
        unanswered: dict[int, int] = {}  # each key's decision
        is_time_up = False
        while not (trip.crashed or is_time_up):
            self._collect(observation, unanswered)
            observation, reward, trip.crashed, is_time_up, _ = self._highway.step(None)
            trip.reward += reward
            trip.decisions += 1
        return trip

    def _collect(self, observation: Pixels, unanswered: dict[int, int]) -> None:
        trip, start_s = self._trip, self._pilot.now_s()
        unanswered[key := self._pilot.show(observation)] = trip.decisions
        end_s = start_s + DECISION_MS / 1e3
        while (self._settings.real_time or key in unanswered) and (left_s := end_s - self._pilot.now_s()) > 0:
            if (came := self._pilot.wait(left_s)) is not None and came.key in unanswered:
                decision = unanswered.pop(came.key)
                due_ms = round(max(came.at_s - start_s, 0) * 1e3 + self._settings.delay_ms, 2)
                self._highway.deliver(came.action, due_ms)
                delay_ms = (trip.decisions - decision) * DECISION_MS + due_ms
                trip.actions.append(Taken(decision, came.action, delay_ms, came.answered_by, came.bytes_sent))

    def _take_picture(self, now_ms: int) -> None:
        if self._film is not None:
            self._film(self._highway.render(), self._trip.caption(now_ms))


def describe(trips: list[Trip]) -> str:
    """The reward and the crashes, and where the actions came from."""
    actions = [each for trip in trips for each in trip.actions]
    reward, crashes = math.fsum(each.reward for each in trips) / len(trips), sum(each.crashed for each in trips)
    text = f"reward {reward:.1f}, crashes {crashes} of {len(trips)}. "
    text += f"{len(actions)} of {sum(each.decisions for each in trips)} actions came"
    if actions:
        from_edge, delays_ms = sum(each.answered_by == "edge" for each in actions), [each.delay_ms for each in actions]
        text += f", {from_edge} from the edge, on average {sum(delays_ms) / len(actions):.1f} ms late"
        text += f" (at most {max(delays_ms):.1f}) for {sum(each.bytes_sent for each in actions) / len(actions):.0f} B"
    return f"{text}."
