"""Time that passes only from one event to the next."""

import heapq
import itertools
import math
from collections.abc import Callable


class VirtualClock:
    """Events at one moment run in the order in which they were set."""

    def __init__(self) -> None:
        self.now_s = 0.0
        self._order = itertools.count()
        self._events: list[tuple[float, int, Callable[[], None]]] = [(math.inf, -1, lambda: None)]

    def __call__(self) -> float:
        """The time in seconds."""
        return self.now_s

    @property
    def next_s(self) -> float:
        """When the next event is due."""
        return self._events[0][0]

    def at(self, at_s: float, event: Callable[[], None]) -> None:
        """Sets an event, which may be for never."""
        if at_s < math.inf:
            heapq.heappush(self._events, (max(at_s, self.now_s), next(self._order), event))

    def run_until(self, until_s: float) -> None:
        """Runs the events up to then. An event must not call this."""
        while self._events[0][0] <= until_s:
            self.now_s, _, event = heapq.heappop(self._events)
            event()
        self.now_s = until_s
