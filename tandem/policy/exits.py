"""The local exit to run, by itself or beside a request."""

import math
from typing import NamedTuple

import numpy as np

from tandem.core.strategy import Strategy
from tandem.policy.ladder import Ladder
from tandem.policy.selector import Observation

_OVERDUE = -1.0  # the worth of an answer that misses the deadline: less than that of any that meets it


class Standby(NamedTuple):
    """An exit, and what it is worth."""

    exit: str
    accuracy: float  # over all the camera's frames
    kept: float  # the share of any answer's accuracy that is left, if the vehicle is so busy that it drops frames


class Exits:
    """A ladder's exits."""

    def __init__(self, ladder: Ladder) -> None:
        self._manifest, measured = ladder.manifest, ladder.profile.strategies
        # The best first, and of equals the deepest.
        self._exits = sorted(ladder.exits, key=lambda each: measured[each.name].accuracy)[::-1]
        self._accuracies = [measured[each.name].accuracy for each in self._exits]
        self._ages_ms, self._kept = np.array(measured[self._exits[0].name].kept_by_age()).T
        self._steps: dict[str | None, list[list[str]]] = {}  # by codec, then by exit

    def best(self, observation: Observation, rung: Strategy | None = None) -> Standby:
        """The most accurate exit that is in time after the rung's request; if none is, the quickest."""
        left_ms = observation.deadline_ms - observation.age_ms
        best, least_ms = Standby("", -math.inf, 0.0), math.inf
        for each, accuracy, steps in zip(self._exits, self._accuracies, self._steps_with(rung), strict=True):
            if accuracy <= best.accuracy:
                break
            busy_ms = observation.busy_ms(steps)
            if busy_ms <= left_ms:
                if accuracy * (kept := self._kept_at(busy_ms, observation.frame_interval_ms)) > best.accuracy:
                    best = Standby(each.name, accuracy * kept, kept)
            elif best.accuracy <= _OVERDUE and busy_ms < least_ms:
                best, least_ms = Standby(each.name, _OVERDUE, 1.0), busy_ms
        return best

    def _steps_with(self, rung: Strategy | None) -> list[list[str]]:
        codec = rung.codec if rung else None
        if codec not in self._steps:
            sending = self._manifest.sending_steps(rung) if rung else []
            self._steps[codec] = [
                list(dict.fromkeys(sending + self._manifest.vehicle_steps(each))) for each in self._exits
            ]
        return self._steps[codec]

    def _kept_at(self, busy_ms: float, frame_interval_ms: float) -> float:
        """The frames that a busy vehicle drops get only an older answer."""
        if busy_ms <= frame_interval_ms:
            return 1.0
        answered = frame_interval_ms / busy_ms
        return answered + (1 - answered) * float(np.interp(busy_ms, self._ages_ms, self._kept))
