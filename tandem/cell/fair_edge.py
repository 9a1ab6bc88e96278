"""Tandem's edge server, request by request. It follows the rules of `tandem.edge.waiting` and `tandem.edge.shares`."""

from __future__ import annotations

import math
from heapq import heappop, heappush, heapreplace
from typing import NamedTuple

import numpy as np

from tandem.cell.uplink import Request

STALE_MS = 30.0
_DEMAND_MEMORY_MS = 1000.0
_FULL = 0.9


class Ending(NamedTuple):
    """How the edge dealt with a request."""

    at_ms: float
    request: Request
    arrived_ms: float
    queue_ms: float
    is_answered: bool  # or else skipped

    @property
    def link_ms(self) -> float:
        """Its time on the uplink."""
        return self.arrived_ms - self.request.ready_ms


class FairEdge:
    """The vehicle that has had the least work goes next. What would be late is skipped, and so is what is stale."""

    def __init__(self, vehicles: int, workers: int) -> None:
        self._free_ms = [0.0] * workers  # a heap
        self._lines: list[list[tuple[float, Request]]] = [[] for _ in range(vehicles)]  # each with its arrival
        self._waiting: list[tuple[float, float, int]] = []  # a heap of the lines that hold any: turn, arrival, vehicle
        self._turns_ms = [0.0] * vehicles
        self._turn_ms = self._now_ms = 0.0
        self._demands = [0.0] * vehicles  # in workers

    def serve(self, arrivals: list[tuple[float, Request]], until_ms: float) -> list[Ending]:
        """The requests that were begun or skipped by then. Arrivals are in order."""
        endings: list[Ending] = []
        fade = math.exp((self._now_ms - until_ms) / _DEMAND_MEMORY_MS)
        self._demands = demands = [each * fade for each in self._demands]
        for arrival in arrivals:
            now_ms, request = arrival
            if self._waiting:
                self._work(now_ms, endings)
            if request.life_ms <= request.edge_ms:
                endings.append(Ending(now_ms, request, now_ms, 0.0, False))
                continue
            line = self._lines[vehicle := request.vehicle]
            demands[vehicle] += request.edge_ms * math.exp((now_ms - until_ms) / _DEMAND_MEMORY_MS) / _DEMAND_MEMORY_MS
            line.append(arrival)
            if len(line) > 1:
                _thin(line, now_ms, endings)
            else:
                self._turns_ms[vehicle] = max(self._turns_ms[vehicle], self._turn_ms)
                heappush(self._waiting, (self._turns_ms[vehicle], now_ms, vehicle))
        self._work(until_ms, endings)
        self._now_ms = until_ms
        return endings

    def fair_share(self) -> float:
        """The workers that any one vehicle may have, max-min fairly; inf while there is room."""
        demands, workers = np.sort(self._demands), len(self._free_ms)
        if demands.sum() < _FULL * workers:
            return math.inf
        levels = (workers - demands.cumsum() + demands) / np.arange(len(demands), 0, -1)
        return float(levels.max())  # they rise up to the first vehicle that asks for more, and then fall

    def _work(self, until_ms: float, endings: list[Ending]) -> None:
        waiting, free_ms = self._waiting, self._free_ms
        while waiting and free_ms[0] <= until_ms:
            turn_ms, _, vehicle = heappop(waiting)
            line = self._lines[vehicle]
            now_ms = max(free_ms[0], line[-1][0])
            _thin(line, now_ms, endings)
            if not line:
                continue
            arrived_ms, request = line.pop(0)
            heapreplace(free_ms, now_ms + request.edge_ms)
            endings.append(Ending(now_ms + request.edge_ms, request, arrived_ms, now_ms - arrived_ms, True))
            self._turn_ms = max(self._turn_ms, turn_ms)
            self._turns_ms[vehicle] = turn_ms + request.edge_ms
            if line:
                heappush(waiting, (self._turns_ms[vehicle], line[0][0], vehicle))


def _thin(line: list[tuple[float, Request]], now_ms: float, endings: list[Ending]) -> None:
    newest = line[-1]
    for each in line.copy():
        arrived_ms, request = each
        age_ms = now_ms - arrived_ms + request.edge_ms  # when it would be done
        if age_ms >= request.life_ms or (age_ms > STALE_MS and each is not newest):
            line.remove(each)
            endings.append(Ending(now_ms, request, arrived_ms, now_ms - arrived_ms, False))
