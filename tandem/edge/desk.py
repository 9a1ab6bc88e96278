"""Takes each call: who it is from, and which model it is for."""

from __future__ import annotations

import threading
import time
from collections import Counter
from dataclasses import dataclass

import grpc

from tandem.core.errors import PayloadError
from tandem.edge.batching import Batcher
from tandem.edge.pretrained import PretrainedModel
from tandem.edge.rollout import Rollout
from tandem.edge.tails import Tails
from tandem.edge.waiting import FairQueue, Job
from tandem.link import pretrained
from tandem.link.wire import Reply, Request, Status

_ACTIVE_S = 10.0


@dataclass(frozen=True, slots=True)
class EdgeStats:
    """Counts since the server started, and its load now."""

    answered: int
    skipped: int  # would have missed the deadline, or lost their place in the queue
    refused: int  # malformed, from a revoked vehicle, or for a model that this server doesn't hold
    queued: int
    vehicles: int  # heard from in the last ten seconds
    last_refusal: str
    pretrained: str  # that model's state; empty if none is served
    release_fault: str  # why the store's releases can't be followed


class Desk:
    """The gRPC methods. Each call has a thread, which waits for a worker's reply."""

    def __init__(
        self, tails: Tails, queue: FairQueue, batcher: Batcher, model: PretrainedModel | None, rollout: Rollout | None
    ) -> None:
        """There is a `rollout` exactly when callers have certificates."""
        self._tails = tails
        self._queue = queue
        self._batcher = batcher
        self._pretrained = model
        self._rollout = rollout
        self._lock = threading.Lock()
        self._counts: Counter[Status] = Counter()
        self._revoked_calls = 0
        self._heard_s: dict[str, float] = {}  # by vehicle, oldest first
        self._last_refusal = ""

    def probe(self, _: bytes, context: grpc.ServicerContext) -> bytes:
        """Nothing, at once."""
        self._admit(context)
        return b""

    def finish(self, message: bytes, context: grpc.ServicerContext) -> bytes:
        """The reply to a request."""
        reply = self._reply(message, self._admit(context))
        with self._lock:
            self._counts[reply.status] += 1
            self._last_refusal = reply.refusal or self._last_refusal
        return reply.encode()

    def stats(self) -> EdgeStats:
        """The counts and the load."""
        with self._lock:
            self._forget_silent_vehicles()
            return EdgeStats(
                answered=self._counts[Status.ANSWERED],
                skipped=self._counts[Status.SKIPPED],
                refused=self._counts[Status.UNKNOWN_TAIL] + self._counts[Status.MALFORMED] + self._revoked_calls,
                queued=len(self._queue)
                + len(self._batcher.queue)
                + (len(self._pretrained.queue) if self._pretrained else 0),
                vehicles=len(self._heard_s),
                last_refusal=self._last_refusal,
                pretrained=self._pretrained.state if self._pretrained else "",
                release_fault=self._rollout.fault if self._rollout else "",
            )

    def _reply(self, message: bytes, vehicle: str) -> Reply:
        try:
            request = Request.decode(message)
        except PayloadError as error:
            return Reply.refusing(Status.MALFORMED, 0, str(error))
        if (copies := self._tails.by_id.get(request.tail_id)) and (tail := copies[0]).batched:
            return self._batcher.finish(vehicle, request, tail.model, tail.strategy, tail.batched)
        queue = self._queue_for(request.tail_id)
        if isinstance(queue, str):
            return Reply.refusing(Status.UNKNOWN_TAIL, request.frame, queue)
        job = Job(vehicle, request, time.monotonic())
        queue.put(job)
        return job.reply.result()

    def _queue_for(self, tail_id: bytes) -> FairQueue | str:
        """Where a request waits, or why it can't be served."""
        if tail_id in self._tails.by_id:
            return self._queue
        if tail_id != pretrained.TAIL_ID:
            held = ", ".join(self._tails.bundle_ids[:8]) or "none"
            return (
                f"The edge doesn't hold the tail {tail_id.hex()}: its bundles are {held}. Give it the vehicle's bundle."
            )
        if self._pretrained is None:
            return "The edge serves no pretrained model. Set its pretrained to a model's name."
        if not self._pretrained.is_ready:
            return f"The edge's pretrained model is not ready ({self._pretrained.state})"
        return self._pretrained.queue

    def _admit(self, context: grpc.ServicerContext) -> str:
        """The caller: its certificate's name, or on plain loopback its connection. A revoked one's call ends here."""
        if self._rollout is not None:
            vehicle = str(next(iter(context.auth_context()["x509_common_name"])).decode())
        else:
            vehicle = str(context.peer())
        with self._lock:
            if self._rollout is not None and vehicle in self._rollout.revoked:
                self._revoked_calls += 1
                self._last_refusal = f"The vehicle {vehicle} is revoked."
                context.abort(grpc.StatusCode.PERMISSION_DENIED, self._last_refusal)
            self._heard_s.pop(vehicle, None)
            self._heard_s[vehicle] = time.monotonic()
            self._forget_silent_vehicles()
        return vehicle

    def _forget_silent_vehicles(self) -> None:
        while self._heard_s and time.monotonic() - self._heard_s[oldest := next(iter(self._heard_s))] > _ACTIVE_S:
            del self._heard_s[oldest]
