"""The uplink, request by request: a queue at each vehicle, and the cell's time shared among the queues."""

from __future__ import annotations

import math
from collections import deque
from heapq import heappop, heappush
from typing import NamedTuple


class Request(NamedTuple):
    """Requests sort by when they are ready."""

    ready_ms: float
    number: int  # its task's place, counted over all the frames and vehicles
    vehicle: int
    transfer_ms: float  # with the whole cell to itself
    edge_ms: float
    life_ms: float  # for how long its answer is of use, after the round trip


class Uplink:
    """Processor sharing, on a virtual clock that counts the cell's time which each sharer has had."""

    def __init__(self, vehicles: int, drops_expired: bool) -> None:
        self.crowd = 0.0  # how many vehicles were sending, on average, in the last interval
        self._drops_expired = drops_expired
        self._coming: list[Request] = []
        self._lines: list[deque[Request]] = [deque() for _ in range(vehicles)]
        self._away_ms: list[list[float]] = [[] for _ in range(vehicles)]  # when replies are due, at the soonest
        self._sending: list[tuple[float, int]] = []  # a heap: when each line's first is through, on the virtual clock
        self._now_ms = self._virtual_ms = 0.0

    def carry(
        self, requests: list[Request], until_ms: float, sharers: int = 0, most_in_flight: int = 0, rtt_ms: float = 0.0
    ) -> tuple[list[Request], list[tuple[float, Request]]]:
        """The requests that were taken by then, and those that got through, each with its time.

        With no `sharers`, the cell goes to the vehicles that are sending. One at its `most_in_flight` is refused.
        """
        coming = sorted(self._coming + requests, reverse=True)
        lines, sending, now_ms, virtual_ms = self._lines, self._sending, self._now_ms, self._virtual_ms
        taken, passed, sending_ms = [], [], 0.0
        while True:
            next_ms = min(coming[-1].ready_ms, until_ms) if coming else until_ms
            count = len(sending)
            through_ms = now_ms + (sending[0][0] - virtual_ms) * (sharers or count) if count else math.inf
            if through_ms <= next_ms:
                sending_ms += (through_ms - now_ms) * count
                now_ms, (virtual_ms, vehicle) = through_ms, heappop(sending)
                line = lines[vehicle]
                passed.append((now_ms, request := line.popleft()))
                if most_in_flight:
                    self._away_ms[vehicle].append(now_ms + rtt_ms + request.edge_ms)
                while self._drops_expired and line and line[0].ready_ms + line[0].life_ms <= now_ms:
                    line.popleft()
                if line:
                    heappush(sending, (virtual_ms + line[0].transfer_ms, vehicle))
                continue
            if count:
                sending_ms += (next_ms - now_ms) * count
                virtual_ms += (next_ms - now_ms) / (sharers or count)
            now_ms = next_ms
            if now_ms >= until_ms:
                break
            request = coming.pop()
            line = lines[vehicle := request.vehicle]
            if most_in_flight and len(line) + self._away(vehicle, now_ms) >= most_in_flight:
                continue
            taken.append(request)
            line.append(request)
            if len(line) == 1:
                heappush(sending, (virtual_ms + request.transfer_ms, vehicle))
        self.crowd = sending_ms / (until_ms - self._now_ms)
        self._coming, self._now_ms, self._virtual_ms = coming, now_ms, virtual_ms
        return taken, passed

    def _away(self, vehicle: int, now_ms: float) -> int:
        self._away_ms[vehicle] = [each for each in self._away_ms[vehicle] if each > now_ms]
        return len(self._away_ms[vehicle])
