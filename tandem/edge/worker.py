"""Runs the edge's half of the models on the CPU."""

from __future__ import annotations

import logging
import os
import time

from tandem.core.errors import PayloadError
from tandem.edge.job import Job
from tandem.edge.waiting import FairQueue
from tandem.link.wire import Reply, Status

_LOG = logging.getLogger(__name__)


def work(queue: FairQueue, worker: int, niceness: int = 0) -> None:
    """Replies to jobs until the queue closes."""
    os.nice(niceness)  # on Linux, of this thread alone
    while (job := queue.take()) is not None:
        try:
            _do(job, worker)
        except PayloadError as error:
            job.answer(Reply.refusing(Status.MALFORMED, job.request.frame, str(error)))
        except Exception:  # one request must not take a worker from all the others
            _LOG.exception("A request from %s failed.", job.vehicle)
            job.fail()


def _do(job: Job, worker: int) -> None:
    assert job.tail is not None
    model, strategy = job.tail.models[worker], job.tail.strategy
    queue_ms, start_s = job.waited_ms, time.monotonic()
    if job.tensor is None:
        body = model.finish(strategy, job.request.payload)
    else:
        body = model.finish_decoded(strategy, job.tensor)
    end_s = time.monotonic()
    work_ms = (end_s - start_s) * 1e3
    job.tail.work.add(work_ms, end_s)
    job.answer(Reply(Status.ANSWERED, job.request.frame, queue_ms, work_ms, body))
