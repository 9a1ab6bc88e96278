"""Requests that wait for a worker."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from tandem.link.pacing import MAX_IN_FLIGHT
from tandem.link.wire import Reply, Request, Status
from tandem.policy.recent import Recent, quantile

_WORK_SAMPLES = 5
_WORK_MEMORY_S = 1.0  # or one slow run would have every later request skipped


@dataclass(frozen=True, slots=True)
class Job:
    """A request, and the place for its reply."""

    vehicle: str
    request: Request
    arrived_s: float
    reply: Future[Reply] = field(default_factory=Future)

    @property
    def waited_ms(self) -> float:
        """The time since it arrived."""
        return (time.monotonic() - self.arrived_s) * 1e3

    def skip(self, work_ms: float = 0.0) -> None:
        """Tells the vehicle not to wait, and how long the work would have taken."""
        self.reply.set_result(Reply(Status.SKIPPED, self.request.frame, self.waited_ms, work_ms, b""))

    def fail(self) -> None:
        """Tells the vehicle that the model raised an error."""
        reason = "The edge's model failed on the payload. See the server's log."
        self.reply.set_result(Reply.refusing(Status.MALFORMED, self.request.frame, reason))


class WorkTime(Recent[float]):
    """The ms that one model's last requests took."""

    def __init__(self) -> None:
        super().__init__(_WORK_SAMPLES, _WORK_MEMORY_S)

    def admits(self, job: Job) -> bool:
        """Whether a job would be done in time. If not, it is skipped."""
        expected_ms = quantile(self.values(time.monotonic()), 0.5, 0.0)
        if job.waited_ms + expected_ms < job.request.time_left_ms:
            return True
        job.skip(expected_ms)
        return False


class FairQueue:
    """Vehicles take turns. When there is no room, the one with the most waiting loses its oldest request."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._lines: dict[str, deque[Job]] = {}  # in the order of their turns; none is empty
        self._count = 0
        self._is_closed = False
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return self._count

    def put(self, job: Job) -> None:
        """Adds a job. Whichever job has to make way is skipped."""
        with self._changed:
            if self._is_closed:
                job.skip()
                return
            line = self._lines.setdefault(job.vehicle, deque())
            line.append(job)
            self._count += 1
            if len(line) > MAX_IN_FLIGHT:
                self._pop(job.vehicle).skip()
            elif self._count > self._limit:
                self._pop(max(self._lines, key=lambda vehicle: len(self._lines[vehicle]))).skip()
            self._changed.notify()

    def take(self) -> Job | None:
        """Waits for the next vehicle's oldest job; None once the queue is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._lines or self._is_closed)
            return self.take_if(lambda _: True)

    def take_if(self, suits: Callable[[Job], bool]) -> Job | None:
        """The oldest job of the next vehicle for which that suits; None, at once, if there is none."""
        with self._changed:
            vehicle = next((name for name, line in self._lines.items() if suits(line[0])), None)
            if vehicle is None:
                return None
            job = self._pop(vehicle)
            if vehicle in self._lines:
                self._lines[vehicle] = self._lines.pop(vehicle)
            return job

    def close(self) -> None:
        """Skips all that waits, and releases the workers."""
        with self._changed:
            self._is_closed = True
            while self._lines:
                self._pop(next(iter(self._lines))).skip()
            self._changed.notify_all()

    def _pop(self, vehicle: str) -> Job:
        job = self._lines[vehicle].popleft()
        self._count -= 1
        if not self._lines[vehicle]:
            del self._lines[vehicle]
        return job
