"""The samplers of AdaptAV (Zhu et al.): by the clock, by the number of objects, and by objects that come or go."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tandem.core.answers import Detections
from tandem.core.frame import Frame
from tandem.scoring.truth import ORACLE_MIN_SCORE


class Moment(NamedTuple):
    """A frame that may be chosen: a position in a stretch."""

    stretch: int
    position: int
    frames: Sequence[Frame]
    oracle: Callable[[int], Detections]
    student: Callable[[int], Detections] | None

    def objects(self) -> Detections:
        """The oracle's sure boxes."""
        found = self.oracle(self.position)
        return found[found.scores > ORACLE_MIN_SCORE]


# Gives the places of that many of the moments, which are more.
Rule = Callable[[Sequence[Moment], int, np.random.Generator], list[int]]


def evenly(places: Sequence[int], count: int, random: np.random.Generator) -> list[int]:
    """`count` of the places, or all if they are fewer, at even steps from a random start."""
    count, phase = min(count, len(places)), random.random()
    return [places[int((number + phase) * len(places) / count)] for number in range(count)]


def periodic(moments: Sequence[Moment], count: int, random: np.random.Generator) -> list[int]:
    """One frame in each period. It never asks the oracle."""
    return evenly(range(len(moments)), count, random)


def densest(moments: Sequence[Moment], count: int, random: np.random.Generator) -> list[int]:
    """The frame with the most objects in each period; chance breaks ties."""
    merits = np.array([len(each.objects()) for each in moments]) + random.random(len(moments))
    return [int(period[merits[period].argmax()]) for period in np.array_split(np.arange(len(moments)), count)]


def track_changes(moments: Sequence[Moment], count: int, random: np.random.Generator) -> list[int]:
    """Frames in which one of SORT's tracks begins or ends. Too many are thinned, and too few made up with others."""
    from tandem.tracking.sort import Sort  # filterpy takes a second to import

    changes, others = [], []
    tracker, before = Sort(), set[int]()
    for place, moment in enumerate(moments):
        if moment.position == 0:
            tracker, before = Sort(), set()
        ids = tracker.update(moment.objects()).track_ids
        now = set() if ids is None else set(ids.tolist())
        if now != before:
            changes.append(place)
        else:
            others.append(place)
        before = now
    chosen = evenly(changes, count, random)
    return chosen + evenly(others, count - len(chosen), random)
