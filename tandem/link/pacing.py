"""When the vehicle may send, when it only probes, and when it gives a connection up."""

from __future__ import annotations

import itertools
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from tandem.core.errors import PayloadError
from tandem.link import wire
from tandem.link.failover import Failover
from tandem.link.line import HEARTBEAT_S, PROBE_TIMEOUT_S, Line
from tandem.link.transport import Completion, HasSpares, Transport
from tandem.link.wire import Reply, Request, Status

Obstacle = Literal["link_down", "link_busy", "budget", "refused", "privacy"]

MAX_IN_FLIGHT = 12  # 30 frames a second, over a round trip of 300 ms and 100 ms at the edge
CALL_OVERHEAD_BYTES = 500  # headers of HTTP/2, TLS, TCP and IP, both ways and with acknowledgements
HANDSHAKE_BYTES = 4000
_LATE_GRACE_S = 0.3  # a reply that is late by less than this still measures the link
_REFUSAL_PAUSE_S = 1.0


class Meter(Protocol):
    """Counts bytes against a limit."""

    @property
    def left_bytes(self) -> int:
        """What may still be spent."""

    def spend(self, count: int) -> None:
        """Counts bytes that crossed the link."""


@dataclass(frozen=True, slots=True)
class Exchange:
    """A call that has ended."""

    frame: int | None  # None for a probe
    round_trip_ms: float
    result: Reply | Literal["link_down", "malformed"] | None  # None for a probe

    @property
    def network_ms(self) -> float:
        """The round trip, less the time that the server reports."""
        server_ms = self.result.queue_ms + self.result.work_ms if isinstance(self.result, Reply) else 0.0
        return max(0.0, self.round_trip_ms - server_ms)


class PacedLink:
    """Never waits. One thread at a time may send, tick and complete; any may ask for the obstacle or the fault.

    Where the transport has spares, requests go to the best edge among them.
    """

    def __init__(self, transport: Transport, meter: Meter, clock: Callable[[], float]) -> None:
        self.meter = meter
        self._clock = clock
        spares = transport.spares if isinstance(transport, HasSpares) else ()
        self._edges = Failover([Line(each) for each in (transport, *spares)])
        self._stream = secrets.randbelow(wire.COUNTER_RANGE)
        self._numbers = itertools.count()
        self._calls: dict[int, tuple[Line, int | None, float]] = {}  # each one's edge, frame and start
        self._question = b""  # with several edges, a probe asks about the last request's tail
        self._report = b""

    @property
    def edge(self) -> int:
        """The place in the list, from 0, of the edge that requests go to."""
        return self._edges.lines.index(self._edges.active)

    def obstacle(self, most_in_flight: int) -> Obstacle | None:
        """What keeps a request from being sent now."""
        line = self._edges.active
        if self.meter.left_bytes == 0:
            return "budget"
        if not line.is_up:
            return "link_down"
        if self._clock() < line.refused_s + _REFUSAL_PAUSE_S:
            return "refused"
        return "link_busy" if line.requests >= most_in_flight else None

    def fault(self) -> str:
        """Why the edge is of no use; empty if it is."""
        line = self._edges.active
        if self.meter.left_bytes == 0:
            return "data budget spent: nothing is sent until next month, unless monthly_budget_gb is raised"
        if not line.is_up:
            return f"edge unreachable: {line.outage}"
        return f"edge refuses: {refusal}" if (refusal := line.refusal(self._clock())) else ""

    def send(self, frame: int, tail_id: bytes, payload: bytes, wait_ms: float, rtt_ms: float) -> int:
        """Starts a request whose reply is of use for `wait_ms`. Returns its size in bytes."""
        message = Request(self._stream, frame % wire.COUNTER_RANGE, tail_id, wait_ms - rtt_ms, payload).encode()
        if len(self._edges.lines) > 1:
            self._question = tail_id
        self._edges.active.requests += 1
        self._start(self._edges.active, frame, message, wait_ms / 1e3 + _LATE_GRACE_S)
        return len(message)

    def tell(self, report: bytes) -> None:
        """Has the next probe to the edge in use carry a report, if that edge is up."""
        self._report = report if self._edges.active.is_up else b""

    def tick(self, deadline_ms: float) -> float:
        """Probes if that is due. Returns the seconds until it should be called again, if no call ends before."""
        if self.meter.left_bytes == 0:
            return HEARTBEAT_S
        now_s = self._clock()
        self._edges.review(now_s)
        probed = [self._edges.active, *self._edges.tried]
        for line in self._edges.lines:
            if line not in probed:
                if line.is_open and not (line.requests or line.is_probing):
                    line.disconnect()
            elif line.probe_due_s <= now_s:
                if line.is_dead:
                    line.disconnect()
                line.is_open, line.is_probing, line.probed_s = True, True, now_s
                message = self._question
                if line is self._edges.active:
                    message, self._report = message + self._report, b""
                # A user who allows a long deadline may have a link that needs it.
                self._start(line, None, message, max(PROBE_TIMEOUT_S, 2 * deadline_ms / 1e3))
        return min(HEARTBEAT_S, *(line.probe_due_s - now_s for line in probed))

    def complete(self, completion: Completion) -> Exchange | None:
        """Takes a call's end. Returns it if it was a request, or a probe that measured the round trip."""
        if completion.call not in self._calls:  # it belongs to a connection that was given up
            return None
        line, frame, started_s = self._calls.pop(completion.call)
        round_trip_ms = (completion.at_s - started_s) * 1e3
        self.meter.spend(len(completion.response or b""))
        if frame is None:
            return Exchange(None, round_trip_ms, None) if self._end_probe(line, completion) else None
        line.requests -= 1
        if completion.response is None:
            line.take_failure(completion.fault)
            return Exchange(frame, round_trip_ms, "link_down")
        return Exchange(frame, round_trip_ms, self._read(line, completion.response, frame))

    def disconnect(self) -> None:
        """Drops the connections and their calls. The next probe makes a new one."""
        self._calls.clear()
        self._report = b""
        for line in self._edges.lines:
            line.disconnect()

    def _start(self, line: Line, frame: int | None, message: bytes, timeout_s: float) -> None:
        number = next(self._numbers)
        self._calls[number] = (line, frame, self._clock())
        self.meter.spend(len(message) + CALL_OVERHEAD_BYTES)
        line.transport.call(number, wire.PROBE if frame is None else wire.FINISH, message, timeout_s)

    def _end_probe(self, line: Line, completion: Completion) -> bool:
        """Whether the probe's time was a plain round trip to the edge in use."""
        was_up, line.is_probing = line.is_up, False
        if completion.response is None:
            line.take_missed_probe(completion.fault)
            return False
        line.take_answered_probe()
        if not was_up:
            self.meter.spend(HANDSHAKE_BYTES)
        try:
            said = Reply.decode(completion.response) if completion.response else Reply.skipping(0, 0, 0)
        except PayloadError as error:
            said = Reply.refusing(Status.MALFORMED, 0, str(error))
        line.take_share(said.share_ms, self._clock())
        if line is not self._edges.active:  # that one is judged by its replies, since the question may be out of date
            line.take_refusal(said.refusal, self._clock())
        return was_up and line is self._edges.active

    def _read(self, line: Line, response: bytes, frame: int) -> Reply | Literal["malformed"]:
        try:
            reply = Reply.decode(response)
            if not reply.refusal and reply.frame != frame % wire.COUNTER_RANGE:
                raise PayloadError("The reply is for another frame.")
        except PayloadError as error:
            line.take_refusal(str(error), self._clock())
            return "malformed"
        line.take_reply(reply, self._clock())
        return reply
