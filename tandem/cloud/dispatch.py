"""Hands jobs to the workers, and tries again when a worker dies."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from tandem.cloud.workers import WorkerError, Workers
from tandem.core.errors import TandemError

_K = TypeVar("_K")
_T = TypeVar("_T")
TRIES = 3

_log = logging.getLogger(__name__)


class Dispatch:
    """`warm_up` is a job that works on any sound worker, so it tells a bad job from a bad machine."""

    def __init__(
        self, workers: Workers, wait: Callable[[Collection["Future[Any]"]], None], warm_up: Callable[[], Any]
    ) -> None:
        self.workers = workers
        self._wait = wait
        self._warm_up = warm_up

    def warm_up(self) -> Any:
        """That job's result; TandemError if no worker can do it."""
        for _ in range(TRIES):
            self._wait([running := self.workers.submit(self._warm_up)])
            if not isinstance(outcome := running.result(), WorkerError):
                return _raised(outcome)
        raise TandemError(f"The oracle can't run: {outcome}. Check the workers' memory, and their Tandem install.")

    def one(self, job: Callable[[], _T]) -> _T:
        """A job's result, or its last error."""
        ((_, outcome),) = self.each([None], lambda _: job)
        return _raised(outcome)

    def each(
        self, items: Iterable[_K], job_for: Callable[[_K], Callable[[], _T] | None]
    ) -> Iterator[tuple[_K, _T | Exception]]:
        """Each item with its job's outcome, as they end. A job is made only when a worker is free; None is no job."""
        waiting = deque(enumerate(items))
        running: dict[Future[_T | Exception], tuple[int, _K]] = {}
        failures: Counter[int] = Counter()
        while waiting or running:
            while waiting and len(running) < self.workers.count():
                number, item = waiting.popleft()
                if job := job_for(item):
                    running[self.workers.submit(job)] = number, item
            if running:
                self._wait(running)
            for done in [each for each in running if each.done()]:
                (number, item), outcome = running.pop(done), done.result()
                if isinstance(outcome, WorkerError):
                    failures[number] += 1
                    _log.warning("A job failed, in try %d of %d: %s.", failures[number], TRIES, outcome)
                    self.warm_up()
                    if failures[number] < TRIES:
                        waiting.append((number, item))
                        continue
                yield item, outcome


def _raised(outcome: _T | Exception) -> _T:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
