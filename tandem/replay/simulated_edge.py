"""An edge server with one vehicle, on the virtual clock."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from tandem.core.strategy import Strategy
from tandem.edge.waiting import WorkTime
from tandem.link import wire
from tandem.link.pacing import MAX_IN_FLIGHT
from tandem.link.wire import Reply, Request, Status
from tandem.policy.recent import quantile
from tandem.replay.clock import VirtualClock
from tandem.replay.network import Respond
from tandem.replay.recorded_model import KEY_FRAME, PAYLOAD, RecordedModel


@dataclass(frozen=True, slots=True)
class _Job:
    request: Request
    strategy: Strategy
    number: int  # the camera's frame
    arrived_s: float
    respond: Respond


class SimulatedEdge:
    """It follows streams as they arrive, works in their order, and skips what it expects to finish too late."""

    def __init__(self, clock: VirtualClock, model: RecordedModel, work_ms: Mapping[str, float], workers: int) -> None:
        self._clock, self._model, self._work_ms = clock, model, work_ms
        self._idle_workers = workers
        manifest = model.manifest
        self._strategies = {manifest.tail_id(each): each for each in manifest.strategies if each.kind != "local"}
        self._decoded: dict[str | None, int] = {}  # each codec's last frame
        self._line: deque[_Job] = deque()
        self._recent: defaultdict[str, WorkTime] = defaultdict(WorkTime)

    def serve(self, method: str, message: bytes, respond: Respond) -> None:
        """Takes a call whose bytes have all arrived."""
        if method == wire.PROBE:
            respond(b"")
            return
        request = Request.decode(message)
        strategy = self._strategies[request.tail_id]
        number, earlier = PAYLOAD.unpack_from(request.payload)
        if earlier not in (KEY_FRAME, self._decoded.get(strategy.codec)):
            respond(Reply(Status.KEY_WANTED, request.frame, 0.0, 0.0, b"").encode())
            return
        self._decoded[strategy.codec] = number
        self._line.append(_Job(request, strategy, number, self._clock.now_s, respond))
        if len(self._line) > MAX_IN_FLIGHT:
            self._skip(self._line.popleft(), 0.0)
        self._work()

    def _work(self) -> None:
        while self._line and self._idle_workers:
            job = self._line.popleft()
            expected_ms = quantile(self._recent[job.strategy.name].values(self._clock.now_s), 0.5, 0.0)
            if self._waited_ms(job) + expected_ms >= job.request.time_left_ms:
                self._skip(job, expected_ms)
                continue
            self._idle_workers -= 1
            work_ms = self._work_ms[job.strategy.name]
            self._clock.at(self._clock.now_s + work_ms / 1e3, partial(self._answer, job, self._waited_ms(job), work_ms))

    def _answer(self, job: _Job, queue_ms: float, work_ms: float) -> None:
        self._recent[job.strategy.name].add(work_ms, self._clock.now_s)
        body = self._model.shot(job.number).replies[job.strategy.name]
        job.respond(Reply(Status.ANSWERED, job.request.frame, queue_ms, work_ms, body).encode())
        self._idle_workers += 1
        self._work()

    def _skip(self, job: _Job, work_ms: float) -> None:
        job.respond(Reply.skipping(job.request.frame, self._waited_ms(job), work_ms).encode())

    def _waited_ms(self, job: _Job) -> float:
        return (self._clock.now_s - job.arrived_s) * 1e3
