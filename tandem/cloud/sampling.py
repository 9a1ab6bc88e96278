"""Chooses the uploaded frames that are worth training on."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from tandem.cloud.sampling_coverage import Coverage
from tandem.cloud.sampling_rules import Moment, Rule, densest, periodic, track_changes
from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.core.frame import Frame

_RULES: dict[str, Rule] = {"coverage": Coverage(), "periodic": periodic, "density": densest, "event": track_changes}
SAMPLERS = tuple(_RULES)
_EVENT_RATE = 4  # frames of a long event are taken at most this many times as often as others


@dataclass(frozen=True)
class Stretch:
    """Frames that follow each other. Events, and what oracle and student are asked about, are positions in `frames`."""

    frames: Sequence[Frame]
    events: Collection[int]
    oracle: Callable[[int], Detections]  # dear
    student: Callable[[int], Detections] | None = None


@dataclass(frozen=True)
class Sampler:
    """A rule, and the vehicle's events."""

    rule: Rule

    def choose(self, stretches: Sequence[Stretch], period: float, random: np.random.Generator) -> list[list[int]]:
        """For each stretch, positions in rising order: one frame in `period` over all stretches, and the events."""
        moments = [
            Moment(number, position, stretch.frames, stretch.oracle, stretch.student)
            for number, stretch in enumerate(stretches)
            for position in range(len(stretch.frames))
        ]
        count = max(1, round(len(moments) / period))
        chosen = [_events(each, period / _EVENT_RATE) for each in stretches]
        for place in self.rule(moments, count, random) if count < len(moments) else range(len(moments)):
            chosen[moments[place].stretch].add(moments[place].position)
        return [sorted(each) for each in chosen]


def sampler_for(name: str) -> Sampler:
    """One of SAMPLERS."""
    if name not in _RULES:
        raise InputError(f"There is no sampler {name!r}. Choose one of: {', '.join(SAMPLERS)}.")
    return Sampler(_RULES[name])


def _events(stretch: Stretch, gap: float) -> set[int]:
    """The first frame of each event, and then one for each `gap` that it lasts."""
    marked, taken, last = set(stretch.events), set(), -math.inf
    for position in sorted(marked):
        if 0 <= position < len(stretch.frames) and (position - 1 not in marked or position - last >= gap):
            taken.add(last := position)
    return taken
