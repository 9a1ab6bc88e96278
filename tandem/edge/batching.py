"""Finishes many vehicles' requests at once, for the tails that run on a GPU."""

from __future__ import annotations

import logging
import os
import threading
import time
from dataclasses import dataclass, field, replace
from typing import Protocol

from tandem.bundle.manifest import FeatureCodec
from tandem.core.errors import PayloadError
from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.edge.decoding import Decoders
from tandem.edge.waiting import FairQueue, Job
from tandem.link.wire import Reply, Request, Status
from tandem.policy.recent import Recent, quantile
from tandem.runtime.model import Model

_LOG = logging.getLogger(__name__)
_SAMPLES, _MEMORY_S = 9, 1.0
_MOST_DECODERS = 8  # each also waits for its caller to get Python's lock back, so two hold up 50 vehicles


class Batched(Protocol):
    """Graphs that take several frames at a time."""

    most: int

    def __call__(self, inputs: list[Array]) -> list[Array]:
        """Each frame's tensor."""

    def batch_ms(self, count: int) -> float:
        """What that many frames take on the idle device."""


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class _Decoded(Job):
    graphs: Batched
    tensor: Array
    output: list[Array] = field(default_factory=list)


class Batcher:
    """A batch is whatever has come while the last one ran, so no request waits for others to join it."""

    def __init__(self, queue_limit: int) -> None:
        self._lock = threading.Lock()
        self._decoders: Decoders | None = None  # started by the first request, since most servers have no GPU
        self.queue = FairQueue(queue_limit)
        self._delays_ms = Recent[float](_SAMPLES, _MEMORY_S)  # of batches, beyond their time on the idle device

    def finish(self, vehicle: str, request: Request, model: Model, strategy: Strategy, graphs: Batched) -> Reply:
        """The reply to a request. The caller's thread decodes and reads, so that the device never waits for that."""
        arrived_s = time.monotonic()
        try:
            tensor = self._decode(model, strategy, request.payload)
        except PayloadError as error:
            return Reply.refusing(Status.MALFORMED, request.frame, str(error))
        job = _Decoded(vehicle, request, arrived_s, graphs=graphs, tensor=tensor)
        self.queue.put(job)
        reply = job.reply.result()
        if not job.output:
            return reply
        body = model.read(job.output[0], strategy.name)
        return replace(reply, body=body, queue_ms=job.waited_ms - reply.work_ms)

    def serve(self) -> None:
        """Runs batches until the queue closes. The vehicle whose turn it is picks the graphs."""
        while isinstance(first := self.queue.take(), _Decoded):
            delay_ms = quantile(self._delays_ms.values(time.monotonic()), 0.5, 0.0)
            if batch := self._gather(first, delay_ms):
                self._run(batch)

    def close(self) -> None:
        """Skips what waits, and makes `serve` return."""
        self.queue.close()
        if self._decoders is not None:
            self._decoders.close()

    def _decode(self, model: Model, strategy: Strategy, payload: bytes) -> Array:
        assert strategy.codec is not None
        if not isinstance(codec := model.manifest.codecs[strategy.codec], FeatureCodec):
            return model.coder(strategy.codec).decode(payload)
        with self._lock:
            decoders = self._decoders = self._decoders or Decoders(min(len(os.sched_getaffinity(0)), _MOST_DECODERS))
        return decoders.decode(model.bundle.parts[codec.tables], payload)

    def _gather(self, first: _Decoded, delay_ms: float) -> list[_Decoded]:
        """As many jobs as make none of them late. One that would be late even alone is skipped."""
        graphs, job, least_ms = first.graphs, first, float("inf")
        batch: list[_Decoded] = []

        def left_ms(job: Job) -> float:
            return job.request.time_left_ms - job.waited_ms - delay_ms

        def can_join(job: Job) -> bool:
            is_hopeless = left_ms(job) <= graphs.batch_ms(1)
            fits = min(least_ms, left_ms(job)) > graphs.batch_ms(len(batch) + 1)
            return isinstance(job, _Decoded) and job.graphs is graphs and (fits or is_hopeless)

        while True:
            if left_ms(job) > graphs.batch_ms(1):
                batch.append(job)
                least_ms = min(least_ms, left_ms(job))
            else:
                job.skip(graphs.batch_ms(1) + delay_ms)
            if len(batch) == graphs.most or not isinstance(following := self.queue.take_if(can_join), _Decoded):
                return batch
            job = following

    def _run(self, batch: list[_Decoded]) -> None:
        graphs, start_s = batch[0].graphs, time.monotonic()
        try:
            outputs = graphs([job.tensor for job in batch])
        except Exception:  # one batch must not take the device from all the others
            _LOG.exception("A batch failed.")
            for job in batch:
                job.fail()
            return
        work_ms = (time.monotonic() - start_s) * 1e3
        self._delays_ms.add(work_ms - graphs.batch_ms(len(batch)), start_s)
        for job, output in zip(batch, outputs, strict=True):
            job.output.append(output)
            job.reply.set_result(Reply(Status.ANSWERED, job.request.frame, 0.0, work_ms, b""))
