"""An edge server with one vehicle, on the virtual clock. Its queues are the real ones."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from tandem.core.strategy import Strategy
from tandem.edge.job import Job
from tandem.edge.settings import EdgeSettings
from tandem.edge.waiting import FairQueue, WorkTime
from tandem.link import wire
from tandem.link.wire import Reply, Request, Status
from tandem.replay.clock import VirtualClock
from tandem.replay.network import Respond
from tandem.replay.recorded_model import KEY_FRAME, PAYLOAD, RecordedModel


class SimulatedEdge:
    """Light and heavy tails have a lane each. With `most_fps`, all share one worker that manages no more."""

    def __init__(
        self, clock: VirtualClock, model: RecordedModel, work_ms: Mapping[str, float], most_fps: float
    ) -> None:
        self._clock, self._model = clock, model
        manifest = model.manifest
        light, heavy = [_Lane(clock, 1)] * 2 if most_fps else [_Lane(clock, EdgeSettings().workers) for _ in range(2)]
        self._tails = {
            manifest.tail_id(each): _Tail(
                each,
                heavy if manifest.heavy_graphs(each) else light,
                max(work_ms[each.name], 1e3 / most_fps if most_fps else 0),
            )
            for each in manifest.strategies
            if each.kind != "local"
        }
        self._decoded: dict[str | None, int] = {}  # each codec's last frame

    def serve(self, method: str, message: bytes, respond: Respond) -> None:
        """Takes a call whose bytes have all arrived. A stream moves on even if the work is then skipped."""
        if method == wire.PROBE:
            respond(b"")
            return
        request = Request.decode(message)
        tail = self._tails[request.tail_id]
        number, earlier = PAYLOAD.unpack_from(request.payload)
        if earlier not in (KEY_FRAME, self._decoded.get(tail.strategy.codec)):
            respond(Reply(Status.KEY_WANTED, request.frame, 0.0, 0.0, b"").encode())
            return
        self._decoded[tail.strategy.codec] = number
        tail.lane.serve(_Job(self._clock, request, tail, self._model.shot(number).replies[tail.strategy.name], respond))


class _Tail:
    def __init__(self, strategy: Strategy, lane: _Lane, work_ms: float) -> None:
        self.strategy, self.lane, self.work_ms = strategy, lane, work_ms
        self.recent = WorkTime(work_ms, lane.clock)


class _Job(Job):
    """Its reply goes straight to the simulated link, so it has no future to wait for."""

    def __init__(self, clock: VirtualClock, request: Request, tail: _Tail, body: bytes, respond: Respond) -> None:
        self.vehicle, self.request, self.arrived_s, self.clock = "", request, clock.now_s, clock
        self.cost_ms, self.expected_ms = tail.work_ms, tail.recent.expected_ms()
        self.recent, self.body, self._respond = tail.recent, body, respond

    def answer(self, reply: Reply) -> None:
        self._respond(reply.encode())


class _Lane:
    def __init__(self, clock: VirtualClock, workers: int) -> None:
        self.clock, self._idle_workers = clock, workers
        self._queue = FairQueue(EdgeSettings().queue_limit, workers, clock)

    def serve(self, job: _Job) -> None:
        self._queue.put(job)
        self._start_work()
        if len(self._queue):
            self.clock.at(self.clock.now_s + job.slack_ms / 1e3, partial(self._queue.drop, job))

    def _start_work(self) -> None:
        while self._idle_workers and isinstance(job := self._queue.take_if(lambda _: True), _Job):
            self._idle_workers -= 1
            reply = Reply(Status.ANSWERED, job.request.frame, job.waited_ms, job.cost_ms, job.body)
            self.clock.at(self.clock.now_s + job.cost_ms / 1e3, partial(self._finish, job, reply))

    def _finish(self, job: _Job, reply: Reply) -> None:
        job.recent.add(reply.work_ms, self.clock.now_s)
        job.answer(reply)
        self._idle_workers += 1
        self._start_work()
