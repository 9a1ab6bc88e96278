"""An edge server with one vehicle, on the virtual clock. Its queues are the real ones."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from tandem.core.strategy import Strategy
from tandem.edge.job import Job
from tandem.edge.settings import EdgeSettings
from tandem.edge.shares import Shares
from tandem.edge.waiting import FairQueue, WorkTime
from tandem.link import wire
from tandem.link.wire import Reply, Request, Status
from tandem.policy.recent import quantile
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
        self.strategy, self.lane, self.work_ms, self.recent = strategy, lane, work_ms, WorkTime(work_ms)


class _Job(Job):
    """Its reply goes straight to the simulated link, so it has no future to wait for."""

    def __init__(self, clock: VirtualClock, request: Request, tail: _Tail, body: bytes, respond: Respond) -> None:
        self.vehicle, self.request, self.arrived_s = "", request, clock.now_s
        self.cost_ms, self.expected_ms = tail.work_ms, quantile(tail.recent.values(clock.now_s), 0.5, 0.0)
        self.recent, self.body, self._clock, self._respond = tail.recent, body, clock, respond

    @property
    def waited_ms(self) -> float:
        return (self._clock.now_s - self.arrived_s) * 1e3

    def answer(self, reply: Reply) -> None:
        self._respond(reply.encode())


class _Shares(Shares):
    """It goes by the virtual clock, whatever time the queue gives it."""

    def __init__(self, clock: VirtualClock, workers: int) -> None:
        super().__init__(workers)
        self._clock = clock

    def ask(self, vehicle: str, cost_ms: float, now_s: float) -> None:
        super().ask(vehicle, cost_ms, self._clock.now_s)

    def load(self, now_s: float) -> float:
        return super().load(self._clock.now_s)


class _Lane(FairQueue):
    def __init__(self, clock: VirtualClock, workers: int) -> None:
        super().__init__(EdgeSettings().queue_limit, workers)
        self._clock, self._shares, self._idle_workers = clock, _Shares(clock, workers), workers

    def serve(self, job: _Job) -> None:
        self.put(job)
        self._start_work()
        if len(self):
            self._clock.at(self._clock.now_s + job.slack_ms / 1e3, partial(self.drop, job))

    def _start_work(self) -> None:
        while self._idle_workers and len(self) and isinstance(job := self.take_if(lambda _: True), _Job):
            self._idle_workers -= 1
            reply = Reply(Status.ANSWERED, job.request.frame, job.waited_ms, job.cost_ms, job.body)
            self._clock.at(self._clock.now_s + job.cost_ms / 1e3, partial(self._finish, job, reply))

    def _finish(self, job: _Job, reply: Reply) -> None:
        job.recent.add(reply.work_ms, self._clock.now_s)
        job.answer(reply)
        self._idle_workers += 1
        self._start_work()
