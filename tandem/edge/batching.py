"""Finishes many vehicles' requests at once, for the tails that run on a GPU."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from tandem.core.frame import Array
from tandem.edge.job import Job, answer_all
from tandem.edge.waiting import FairQueue, WorkTime
from tandem.link.wire import Reply, Status
from tandem.models.yielding import LoadSign

_LOG = logging.getLogger(__name__)


class Batched(Protocol):
    """Graphs that take several frames at a time."""

    most: int
    gpu: str  # its id

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        """Each frame's tensor."""

    def batch_ms(self, count: int) -> float:
        """What that many frames take on the idle device."""


class Batcher:
    """A batch is whatever has come while the last one ran, so no request waits for others to join it.

    Jobs come decoded and leave unread, so that the device waits for neither.
    """

    def __init__(self, queue_limit: int, count_batch: Callable[[int], None]) -> None:
        self.queue = FairQueue(queue_limit)
        self._count_batch = count_batch
        self._delays = WorkTime()  # of batches, beyond their time on the idle device
        self._sign: LoadSign | None = None

    def times_ms(self, graphs: Batched) -> tuple[float, float]:
        """A request's part of a full batch's time, and the time of a batch of it alone."""
        delay_ms = self._delays.expected_ms()
        return (graphs.batch_ms(graphs.most) + delay_ms) / graphs.most, graphs.batch_ms(1) + delay_ms

    def serve(self) -> None:
        """Runs batches until the queue closes. The vehicle whose turn it is picks the graphs."""
        while (first := self.queue.take()) is not None:
            assert first.tail is not None and first.tail.batched is not None
            self._run(first.tail.batched, self._gather(first.tail.batched, first))
        if self._sign is not None:
            self._sign.close()

    def _gather(self, graphs: Batched, first: Job) -> list[Job]:
        """As many jobs as make none of them late."""
        batch, slack_ms = [first], first.slack_ms

        def can_join(job: Job) -> bool:
            return job.tail is not None and job.tail.batched is graphs and job.slack_ms > added_ms

        while len(batch) < graphs.most:
            added_ms = graphs.batch_ms(len(batch) + 1) - graphs.batch_ms(1)
            if slack_ms <= added_ms or (job := self.queue.take_if(can_join)) is None:
                break
            batch.append(job)
            slack_ms = min(slack_ms, job.slack_ms)
        return batch

    def _run(self, graphs: Batched, batch: list[Job]) -> None:
        start_s = time.monotonic()
        try:
            outputs = graphs([job.tensor for job in batch if job.tensor is not None])
            for job, output in zip(batch, outputs, strict=True):
                job.output = output
        except Exception:  # one batch must not take the device from all the others
            _LOG.exception("A batch failed.")
            for job in batch:
                job.fail()
            return
        work_ms, idle_ms = (time.monotonic() - start_s) * 1e3, graphs.batch_ms(len(batch))
        self._delays.add(max(0.0, work_ms - idle_ms), start_s)
        self._sign = self._sign or LoadSign(graphs.gpu)
        self._sign.add(idle_ms)
        self._count_batch(len(batch))
        answer_all([(job, Reply(Status.ANSWERED, job.request.frame, 0.0, work_ms, b"")) for job in batch])
