"""How much work each vehicle asks for, and its max-min fair share when that is more than there is."""

from __future__ import annotations

import math

_MEMORY_S = 1.0
_REVIEW_S = 0.1
_FORGOTTEN_S = 10.0
_FULL = 0.9
_FULL_FOR_NEWCOMERS = 0.7  # lower, so that a vehicle that moves here doesn't have to leave again


class Shares:
    """Demands are in workers: seconds of work a second, whether the work was done or skipped."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._demands: dict[str, tuple[float, float]] = {}  # by vehicle, with the time of its last request
        self._reviewed_s = -math.inf
        self._load = 0.0
        self._level = float(workers)  # what any one vehicle may have

    def ask(self, vehicle: str, cost_ms: float, now_s: float) -> None:
        """Counts a request."""
        demand = _faded(*self._demands.get(vehicle, (0.0, now_s)), now_s)
        self._demands[vehicle] = demand + cost_ms / 1e3 / _MEMORY_S, now_s
        self._review(now_s)

    def load(self, now_s: float) -> float:
        """All the demand, as a share of what can be done."""
        self._review(now_s)
        return self._load

    def share_ms(self, vehicle: str, cost_ms: float, now_s: float) -> float:
        """The time between requests of that cost at which a vehicle takes just its share; 0 while there is room."""
        is_full = self.load(now_s) >= (_FULL if vehicle in self._demands else _FULL_FOR_NEWCOMERS)
        return cost_ms / self._level if is_full else 0.0

    def _review(self, now_s: float) -> None:
        if now_s < self._reviewed_s + _REVIEW_S:
            return
        self._reviewed_s = now_s
        self._demands = {name: each for name, each in self._demands.items() if now_s < each[1] + _FORGOTTEN_S}
        demands = sorted(_faded(*each, now_s) for each in self._demands.values())
        self._load, left = sum(demands) / self._workers, float(self._workers)
        for done, demand in enumerate(demands):  # the modest get all that they ask for, and the others share the rest
            self._level = left / (len(demands) - done)
            if demand > self._level:
                break
            left -= demand


def _faded(demand: float, at_s: float, now_s: float) -> float:
    return demand * math.exp((at_s - now_s) / _MEMORY_S)
