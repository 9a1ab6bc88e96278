"""Requests that wait for a worker."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable

from tandem.edge.job import Job
from tandem.edge.shares import Shares
from tandem.link.pacing import MAX_IN_FLIGHT
from tandem.policy.recent import Recent, quantile

STALE_MS = 30.0  # a request that would be this old when done makes way for a newer one; a quick burst is all served
_WORK_SAMPLES = 5
_WORK_MEMORY_S = 1.0  # or one slow run would have every later request skipped
_LEAST_COST_MS = 0.1
_VEHICLES_REMEMBERED = 8192


class WorkTime(Recent[float]):
    """The ms that one model's last requests took."""

    def __init__(self, first_ms: float = 0.0, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__(_WORK_SAMPLES, _WORK_MEMORY_S)
        self._first_ms = first_ms
        self._clock = clock

    def expected_ms(self) -> float:
        """The median over the last second, or 0."""
        return quantile(self.values(self._clock()), 0.5, 0.0)

    def usual_ms(self) -> float:
        """The median, however long ago."""
        return quantile(self.values(-math.inf), 0.5, self._first_ms)


class FairQueue:
    """The vehicle that has had the least work time goes next. Whichever job has to make way is skipped."""

    def __init__(self, limit: int, workers: int = 1, clock: Callable[[], float] = time.monotonic) -> None:
        self._limit = limit
        self._clock = clock
        self._shares = Shares(workers)
        self._lines: dict[str, list[Job]] = {}  # oldest first; none is empty
        # Start-time fair queueing: a vehicle's turn comes at the work that it has had, and idling earns it nothing.
        self._turns_ms: dict[str, float] = {}
        self._turn_ms = 0.0  # the last that was taken
        self._count = 0
        self._is_closed = False
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return self._count

    def load(self) -> float:
        """The work that is asked for, as a share of what can be done."""
        with self._changed:
            return self._shares.load(self._clock())

    def share_ms(self, vehicle: str, cost_ms: float) -> float:
        """The time that a vehicle should leave between requests of that cost; 0 unless the queue is overloaded."""
        with self._changed:
            return self._shares.share_ms(vehicle, cost_ms, self._clock())

    def put(self, job: Job) -> None:
        """Adds a job, unless it would be late even if it began now."""
        with self._changed:
            if self._is_closed or job.slack_ms <= 0:
                self._skip(job)
                return
            self._shares.ask(job.vehicle, job.cost_ms, self._clock())
            if len(self._turns_ms) > _VEHICLES_REMEMBERED:
                self._turns_ms = {name: self._turns_ms[name] for name in self._lines}
            self._turns_ms[job.vehicle] = max(self._turns_ms.get(job.vehicle, 0.0), self._turn_ms)
            line = self._lines.setdefault(job.vehicle, [])
            line.append(job)
            self._count += 1
            self._thin(line)
            if len(line) > MAX_IN_FLIGHT:
                self.drop(line[0])
            elif self._count > self._limit:
                greediest = max(self._lines, key=lambda name: (len(self._lines[name]), self._turns_ms[name]))
                self.drop(self._lines[greediest][0])
            self._changed.notify()

    def turn_away(self, job: Job) -> None:
        """Skips a job that there was no time to decode. It still counts as asked for."""
        with self._changed:
            self._shares.ask(job.vehicle, job.cost_ms, self._clock())
            self._skip(job)

    def take(self) -> Job | None:
        """Waits for the next job that is still in time; None once the queue is closed."""
        with self._changed:
            while (job := self.take_if(lambda _: True)) is None and not self._is_closed:
                self._changed.wait()
            return job

    def take_if(self, suits: Callable[[Job], bool]) -> Job | None:
        """The job of the next vehicle for which that suits; None, at once, if there is none."""
        with self._changed:
            for vehicle in sorted(self._lines, key=self._turns_ms.__getitem__):
                self._thin(line := self._lines[vehicle])
                if line and suits(job := line[0]):
                    self._remove(job)
                    self._turn_ms = max(self._turn_ms, self._turns_ms[vehicle])
                    self._turns_ms[vehicle] += max(job.cost_ms, _LEAST_COST_MS)
                    return job
            return None

    def drop(self, job: Job) -> None:
        """Skips a job, if it is still waiting."""
        with self._changed:
            if job in self._lines.get(job.vehicle, ()):
                self._remove(job)
                self._skip(job)

    def close(self) -> None:
        """Skips all that waits, and releases the workers."""
        with self._changed:
            self._is_closed = True
            for job in [each for line in self._lines.values() for each in line]:
                self.drop(job)
            self._changed.notify_all()

    def _thin(self, line: list[Job]) -> None:
        """Skips what is late, and what is stale beside a newer frame of the same camera."""
        newest = {job.request.stream: job for job in line}
        for job in line.copy():
            is_replaced = newest[job.request.stream] is not job and job.waited_ms + job.cost_ms > STALE_MS
            if is_replaced or job.slack_ms <= 0:
                self.drop(job)

    def _remove(self, job: Job) -> None:
        self._lines[job.vehicle].remove(job)
        self._count -= 1
        if not self._lines[job.vehicle]:
            del self._lines[job.vehicle]

    def _skip(self, job: Job) -> None:
        job.skip(self.share_ms(job.vehicle, job.cost_ms))
