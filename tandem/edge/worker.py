"""Runs the edge's half of the models."""

from __future__ import annotations

import logging
import time

from tandem.core.errors import PayloadError
from tandem.edge.tails import Tails
from tandem.edge.waiting import FairQueue, Job
from tandem.link.wire import Reply, Status

_LOG = logging.getLogger(__name__)


def work(queue: FairQueue, tails: Tails, worker: int) -> None:
    """Replies to jobs until the queue closes."""
    while (job := queue.take()) is not None:
        try:
            _do(job, tails, worker)
        except PayloadError as error:
            job.reply.set_result(Reply.refusing(Status.MALFORMED, job.request.frame, str(error)))
        except Exception:  # one request must not take a worker from all the others
            _LOG.exception("A request from %s failed.", job.vehicle)
            job.fail()


def _do(job: Job, tails: Tails, worker: int) -> None:
    copies = tails.by_id.get(job.request.tail_id)
    if copies is None:  # it was dropped while the job waited
        job.skip()
        return
    tail = copies[worker]
    if not tail.work.admits(job):
        return
    queue_ms, start_s = job.waited_ms, time.monotonic()
    body = tail.model.finish(tail.strategy, job.request.payload)
    end_s = time.monotonic()
    work_ms = (end_s - start_s) * 1e3
    tail.work.add(work_ms, end_s)
    job.reply.set_result(Reply(Status.ANSWERED, job.request.frame, queue_ms, work_ms, body))
