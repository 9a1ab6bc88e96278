"""The frame path: a state machine whose events are a frame, a call's end, and the passing of time."""

from __future__ import annotations

import itertools
import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tandem.core.answers import Answer
from tandem.core.errors import PayloadError
from tandem.core.frame import Frame
from tandem.core.strategy import Strategy
from tandem.link.pacing import Exchange, PacedLink
from tandem.link.transport import Completion
from tandem.link.wire import Reply, Status
from tandem.policy.choice import selector_for
from tandem.policy.ladder import Ladder
from tandem.policy.observer import Observer
from tandem.runtime.model import Inference, Model
from tandem.vehicle.health import Health, Monitor
from tandem.vehicle.outcome import Fallback, Outcome

_MARGIN_SHARE = 0.1  # of the deadline, left for waking up and publishing
_MAX_MARGIN_MS = 10.0
_IDLE_S = 1.0


@dataclass(slots=True, eq=False)
class _Turn:
    """A frame, from the choice of its strategy until its outcome."""

    number: int
    frame: Frame
    context: object
    arrived_s: float
    ladder: Ladder
    strategy: Strategy
    inference: Inference
    fallback: Fallback | None
    link_ms: dict[str, float] = field(default_factory=dict)
    queue_ms: float = 0.0
    bytes_sent: int = 0
    is_waiting: bool = False
    local: Answer | None = None
    edge: Answer | None = None

    @property
    def give_up_s(self) -> float:
        return self.arrived_s + self.strategy.wait_ms / 1e3


class FramePath:
    """Gives exactly one outcome for each processed frame, in order. It has no thread, and never waits for the link.

    One thread at a time may `process`. The model runs outside the lock, so other events may come meanwhile: from
    another thread, or from a simulated model that moves a virtual clock.
    """

    def __init__(
        self,
        model: Model,
        ladder: Ladder,
        step_ms: Mapping[str, float],
        link: PacedLink | None,
        clock: Callable[[], float],
        publish: Callable[[Outcome], None],
        blind_after_ms: float,
    ) -> None:
        self._model = model
        self._link = link
        self._clock = clock
        self._publish = publish
        self._monitor = Monitor(blind_after_ms)
        self._observer = Observer()
        self._numbers = itertools.count()
        self._lock = threading.RLock()
        self._turns: deque[_Turn] = deque()  # not yet published
        self._in_flight: dict[int, _Turn] = {}  # their calls haven't ended, though they may have been published
        self._inbox_lock = threading.Lock()  # apart, so that a slow `publish` never holds up the camera
        self._inbox: tuple[Frame, object, float] | None = None
        self._offered_s: float | None = None
        self.require(ladder, step_ms)

    def has_measured(self, ladder: Ladder) -> bool:
        """Whether the times of all a ladder's steps are known."""
        return all(step in self._observer.steps for step in ladder.steps)

    def require(self, ladder: Ladder, step_ms: Mapping[str, float]) -> None:
        """Uses a ladder from the next frame on. `step_ms` has those of its steps that are new."""
        selector = selector_for(ladder)
        with self._lock:
            self._observer.steps.include(step_ms)
            self._ladder, self._selector = ladder, selector

    def offer(self, frame: Frame, context: object) -> None:
        """A frame came. It replaces one that is still waiting for its turn."""
        with self._inbox_lock:
            now_s = self._clock()
            if self._offered_s is not None:
                self._observer.frame_interval_ms.observe((now_s - self._offered_s) * 1e3, now_s)
            self._monitor.count_frame(self._inbox is not None, now_s)
            self._inbox, self._offered_s = (frame, context, now_s), now_s

    def process(self) -> None:
        """Computes the newest frame, if one is waiting: its request first, then its local exit."""
        with self._inbox_lock:
            waiting, self._inbox = self._inbox, None
        if waiting is None:
            return
        frame, turn = waiting[0], None
        try:
            turn = self._begin(*waiting)
            if turn.is_waiting:
                self._send(turn, turn.inference.encode(turn.strategy))
            local = turn.inference.local(turn.strategy.exit)
        except Exception as error:  # whatever is wrong with one frame, the next gets its chance
            with self._lock:
                self._monitor.count_bad_frame(frame, error, self._clock())
                if turn is not None and turn in self._turns:
                    self._turns.remove(turn)
            return
        with self._lock:
            turn.local = local
            self._release()
            self._observer.steps.observe(turn.inference.step_ms, self._clock())
        self._monitor.camera.see(frame.image, self._clock())

    def receive(self, completion: Completion) -> None:
        """A call ended."""
        assert self._link is not None
        with self._lock:
            exchange = self._link.complete(completion)
            if exchange is None:
                return
            if exchange.frame is None:
                self._observer.link.observe_probe(exchange.round_trip_ms, completion.at_s)
                return
            turn = self._in_flight.pop(exchange.frame)
            was_late = completion.at_s > turn.give_up_s
            if turn.is_waiting and not was_late:
                turn.is_waiting, turn.fallback = False, self._accept(turn, exchange)
            self._release()
            self._learn(turn, exchange, was_late)

    def tick(self) -> float:
        """Time passed. Returns the seconds until the next tick is due, unless another event comes before."""
        with self._lock:
            self._release()
            due_in_s = _IDLE_S
            if self._link is not None and self._ladder.tail_ids:
                due_in_s = self._link.tick(self._ladder.requirements.deadline_ms)
            waits_s = [each.give_up_s - self._clock() for each in self._turns if each.is_waiting]
            return max(0.0, min([due_in_s, *waits_s]))

    def health(self) -> Health:
        """The state now. It takes no lock, so it still answers when the path is stuck."""
        link_fault = self._link.fault() if self._link is not None and self._ladder.tail_ids else ""
        left_bytes = self._link.meter.left_bytes if self._link is not None else 0
        return self._monitor.health(self._model.bundle.id, link_fault, left_bytes, self._clock())

    def close(self) -> None:
        """Drops the link, and answers locally the frames that are left."""
        with self._lock:
            if self._link is not None:
                self._link.disconnect()
            for turn in self._turns:
                if turn.is_waiting:
                    turn.is_waiting, turn.fallback = False, "link_down"
            self._release()
        self.process()

    def _begin(self, frame: Frame, context: object, arrived_s: float) -> _Turn:
        with self._lock:
            now_s, ladder = self._clock(), self._ladder
            age_ms = (now_s - arrived_s) * 1e3
            obstacle = self._link.obstacle() if self._link is not None else "link_down"
            deadline_ms = ladder.requirements.deadline_ms
            deadline_ms -= min(_MARGIN_SHARE * deadline_ms, _MAX_MARGIN_MS)
            strategy = self._selector.choose(self._observer.observation(deadline_ms, age_ms, obstacle is None, now_s))
        offloads = strategy.kind != "local"
        fallback = obstacle if offloads or ladder.edge_beats(strategy.exit) else None
        inference = self._model.begin(frame.image)
        turn = _Turn(next(self._numbers), frame, context, arrived_s, ladder, strategy, inference, fallback)
        turn.queue_ms, turn.is_waiting = age_ms, offloads and obstacle is None
        with self._lock:
            self._turns.append(turn)
        return turn

    def _send(self, turn: _Turn, payload: bytes) -> None:
        assert self._link is not None
        with self._lock:
            now_s, name = self._clock(), turn.strategy.name
            # The link may have failed, or the wait run out, while the payload was computed.
            if obstacle := ("late" if now_s >= turn.give_up_s else self._link.obstacle()):
                turn.is_waiting, turn.fallback = False, obstacle
                return
            wait_ms, rtt_ms = (turn.give_up_s - now_s) * 1e3, self._observer.link.rtt_ms
            turn.bytes_sent = self._link.send(turn.number, turn.ladder.tail_ids[name], payload, wait_ms, rtt_ms)
            self._in_flight[turn.number] = turn
            self._observer.observe_payload(turn.ladder.profile.strategies[name], len(payload), now_s)

    def _accept(self, turn: _Turn, exchange: Exchange) -> Fallback | None:
        """Takes the edge's answer, or says why there is none."""
        reply = exchange.result
        if not isinstance(reply, Reply):
            return reply
        turn.link_ms = {"network": exchange.network_ms, "edge_queue": reply.queue_ms, "edge_work": reply.work_ms}
        if reply.status != Status.ANSWERED:
            return "refused" if reply.refusal else "edge_busy"
        try:
            turn.edge = turn.inference.accept(reply.body)
        except PayloadError:
            return "malformed"
        return None

    def _learn(self, turn: _Turn, exchange: Exchange, was_late: bool) -> None:
        reply, now_s = exchange.result, self._clock()
        if isinstance(reply, Reply):
            measured = turn.ladder.profile.strategies[turn.strategy.name]
            self._observer.observe_edge(measured, reply.queue_ms, reply.work_ms, now_s)
        if isinstance(reply, Reply) or was_late:  # a call that fails at once says nothing of the rate
            self._observer.link.observe_request(turn.bytes_sent, exchange.network_ms, was_late, now_s)

    def _release(self) -> None:
        """Ends the waits that have run out, and publishes the oldest frames that have their answer."""
        for turn in self._turns:
            if turn.is_waiting and self._clock() >= turn.give_up_s:
                turn.is_waiting, turn.fallback = False, "late"
        while self._turns and not (turn := self._turns[0]).is_waiting:
            answer = turn.local if turn.edge is None else turn.edge
            if answer is None:
                return
            self._turns.popleft()
            outcome = Outcome(
                frame=turn.frame,
                context=turn.context,
                answer=answer,
                strategy=turn.strategy,
                answered_by="vehicle" if turn.edge is None else "edge",
                fallback=turn.fallback,
                bytes_sent=turn.bytes_sent,
                stage_ms={"queue": turn.queue_ms, **turn.inference.step_ms, **turn.link_ms},
                age_ms=(self._clock() - turn.arrived_s) * 1e3,
            )
            self._monitor.count_outcome(outcome, turn.ladder.requirements.deadline_ms, self._clock())
            self._publish(outcome)
