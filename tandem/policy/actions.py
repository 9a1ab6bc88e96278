"""What a learner may choose, as data: it takes one option from each of a few groups, and together they name a rung."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tandem.bundle.manifest import decoders
from tandem.core.errors import InputError
from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.policy.exits import Exits
from tandem.policy.ladder import Ladder
from tandem.policy.selector import Observation

PACES = (1, 2, 3, 5, 10)
_FEW_RUNGS = 48


@dataclass(frozen=True, slots=True)
class ActionGroups:
    """A table with one axis for each group. A rung may be in many of its cells."""

    shape: tuple[int, ...]
    rungs: tuple[Strategy, ...]  # the last axis runs fastest
    paces: tuple[int, ...] = (1,)  # if there are several, one more group says every how many frames to send

    def __post_init__(self) -> None:
        if not self.rungs or len(self.rungs) != math.prod(self.shape):
            raise InputError(f"Groups of {self.shape} options have {len(self.rungs)} rungs. Give one for each choice.")

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of options in each group."""
        return (*self.shape, len(self.paces)) if len(self.paces) > 1 else self.shape

    def chosen(self, scores: Array) -> tuple[Strategy, int]:
        """The rung and the pace of each group's best option. `scores` begins with one for each option."""
        place, start = 0, 0
        for size in self.sizes:
            place, start = place * size + int(scores[start : start + size].argmax()), start + size
        rung, pace = divmod(place, len(self.paces))
        return self.rungs[rung], self.paces[pace]


def groups_of(ladder: Ladder) -> ActionGroups:
    """Groups that reach every rung of any bundle: the route, the compression and, if answers are carried, the pace.

    A route is an exit, or a tail with the tensor that it starts from and a kind of codec. If the rungs are few, each is
    a route of its own, since a learner misses a route that is good at only one compression.
    """
    routes: dict[object, list[Strategy]] = {}
    for rung in ladder.rungs:
        codec = ladder.manifest.codecs.get(rung.codec or "")
        route: object = rung.name
        if codec and len(ladder.rungs) > _FEW_RUNGS:
            route = (rung.tail, codec.kind, next(iter(decoders(codec)), codec.source))
        routes.setdefault(route, []).append(rung)
    levels = max(map(len, routes.values()))
    thinnest_first = (
        sorted(each, key=lambda rung: ladder.profile.strategies[rung.name].bytes) for each in routes.values()
    )
    rungs = (each[level * len(each) // levels] for each, level in itertools.product(thinnest_first, range(levels)))
    return ActionGroups((len(routes), levels), tuple(rungs), PACES if ladder.carries else (1,))


class Follower:
    """Makes a frame's strategy of a choice. As with a fixed strategy, the best exit that is in time stands in."""

    def __init__(self, ladder: Ladder, rungs: Sequence[Strategy]) -> None:
        """InputError if the ladder lacks one of the rungs that may be chosen."""
        if unknown := {each.name for each in rungs} - {each.name for each in ladder.rungs}:
            raise InputError(f"The strategy {min(unknown)} isn't on the ladder. Make the choices from this bundle's.")
        self._exits = Exits(ladder)
        self._locals = {each.name: each for each in ladder.exits}

    def plan(self, rung: Strategy, every: int, seen: Observation) -> tuple[Strategy, int, Strategy | None]:
        """The strategy for the frames that get the rung, every how many those are, and the one for those between."""
        if rung.kind == "local":
            return rung, 1, None
        sent = replace(rung, exit=self._exits.best(seen, rung).exit, wait_ms=seen.deadline_ms)
        return sent, every, self._alone(seen) if every > 1 else None

    def strategy(self, rung: Strategy, every: int, seen: Observation) -> Strategy:
        """That plan's strategy for this frame."""
        is_due = every == 1 or seen.since_sent_ms >= (every - 0.5) * seen.frame_interval_ms
        if rung.kind == "local" or (is_due and seen.can_offload):
            return self.plan(rung, 1, seen)[0]
        return self._alone(seen)

    def _alone(self, seen: Observation) -> Strategy:
        return self._locals[self._exits.best(seen).exit]
