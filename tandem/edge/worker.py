"""Runs the edge's half of the models."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tandem.bundle.folder import MANIFEST, Bundle
from tandem.core.errors import PayloadError
from tandem.core.strategy import Strategy
from tandem.edge.waiting import FairQueue, Job
from tandem.link.wire import Reply, Status
from tandem.policy.recent import Recent, quantile
from tandem.runtime.model import Model
from tandem.runtime.timing import measure_steps

_LOG = logging.getLogger(__name__)
_WORK_SAMPLES = 5
_WORK_MEMORY_S = 1.0  # or one slow run would have every later request skipped


def open_bundles(folder: str) -> list[Bundle]:
    """The bundle in a folder, or else the bundles in its subfolders."""
    path = Path(folder).expanduser()
    inside = [] if os.path.isfile(path / MANIFEST) else sorted(each.parent for each in path.glob(f"*/{MANIFEST}"))
    return list({bundle.id: bundle for bundle in map(Bundle.open, inside or [path])}.values())


@dataclass(frozen=True, slots=True)
class _Tail:
    model: Model
    strategy: Strategy
    work_ms: Recent[float]


class Worker:
    """Has its own compiled graphs, so that workers never wait for each other."""

    def __init__(self, bundles: Sequence[Bundle], threads: int) -> None:
        """Compiles and warms up every tail."""
        self.tails: dict[bytes, _Tail] = {}
        for bundle in bundles:
            model, manifest = Model(bundle, threads), bundle.manifest
            offered = {manifest.tail_id(each): each for each in manifest.strategies if each.kind != "local"}
            new = {tail_id: each for tail_id, each in offered.items() if tail_id not in self.tails}
            image = np.zeros((manifest.task.height, manifest.task.width, 3), np.uint8)
            measure_steps(model, new.values(), image, edge=True, rounds=1)
            for tail_id, strategy in new.items():
                self.tails[tail_id] = _Tail(model, strategy, Recent(_WORK_SAMPLES, _WORK_MEMORY_S))

    def serve(self, queue: FairQueue) -> None:
        """Replies to jobs until the queue closes."""
        while (job := queue.take()) is not None:
            try:
                self._do(job)
            except PayloadError as error:
                job.reply.set_result(Reply.refusing(Status.MALFORMED, job.request.frame, str(error)))
            except Exception:  # one request must not take a worker from all the others
                _LOG.exception("A request from %s failed.", job.vehicle)
                reason = "The edge's model failed on the payload. See the server's log."
                job.reply.set_result(Reply.refusing(Status.MALFORMED, job.request.frame, reason))

    def _do(self, job: Job) -> None:
        request, tail = job.request, self.tails[job.request.tail_id]
        queue_ms, start_s = job.waited_ms, time.monotonic()
        expected_ms = quantile(tail.work_ms.values(start_s), 0.5, 0.0)
        if queue_ms + expected_ms >= request.time_left_ms:
            job.skip(expected_ms)
            return
        body = tail.model.finish(tail.strategy, request.payload)
        end_s = time.monotonic()
        work_ms = (end_s - start_s) * 1e3
        tail.work_ms.add(work_ms, end_s)
        job.reply.set_result(Reply(Status.ANSWERED, request.frame, queue_ms, work_ms, body))
