"""When the vehicle may send, when it only probes, and when it gives a connection up."""

from __future__ import annotations

import itertools
import math
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from tandem.core.errors import PayloadError
from tandem.link import wire
from tandem.link.transport import Completion, Transport
from tandem.link.wire import Reply, Request

Obstacle = Literal["link_down", "link_busy", "budget", "refused", "privacy"]

MAX_IN_FLIGHT = 3
CALL_OVERHEAD_BYTES = 500  # headers of HTTP/2, TLS, TCP and IP, both ways and with acknowledgements
HANDSHAKE_BYTES = 4000
_HEARTBEAT_S = 1.0
_PROBE_TIMEOUT_S = 0.5  # also the time between probes while the link is down
_MISSES_TO_RECONNECT = 2
_LATE_GRACE_S = 0.3  # a reply that is late by less than this still measures the link
_REFUSAL_PAUSE_S = 1.0
_REFUSAL_STANDS_S = 5.0  # a vehicle that has stopped asking, as after a swap, is no longer refused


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
    """Never waits. One thread at a time may send, tick and complete; any may ask for the obstacle or the fault."""

    def __init__(self, transport: Transport, meter: Meter, clock: Callable[[], float]) -> None:
        self.meter = meter
        self._transport = transport
        self._clock = clock
        self._stream = secrets.randbelow(wire.COUNTER_RANGE)
        self._numbers = itertools.count()
        self._calls: dict[int, tuple[int | None, float]] = {}  # each one's frame and start
        self._is_up = False
        self._is_probing = False
        self._probed_s = -math.inf
        self._misses = 0
        self._outage = "it hasn't answered yet"
        self._refusal = ""  # the last reply's
        self._refused_s = -math.inf

    def obstacle(self, most_in_flight: int) -> Obstacle | None:
        """What keeps a request from being sent now."""
        if self.meter.left_bytes == 0:
            return "budget"
        if not self._is_up:
            return "link_down"
        if self._clock() < self._refused_s + _REFUSAL_PAUSE_S:
            return "refused"
        return "link_busy" if len(self._calls) - self._is_probing >= most_in_flight else None

    def fault(self) -> str:
        """Why the edge is of no use; empty if it is."""
        if self.meter.left_bytes == 0:
            return "data budget spent: nothing is sent until next month, unless monthly_budget_gb is raised"
        if not self._is_up:
            return f"edge unreachable: {self._outage}"
        is_refused = self._refusal and self._clock() < self._refused_s + _REFUSAL_STANDS_S
        return f"edge refuses: {self._refusal}" if is_refused else ""

    def send(self, frame: int, tail_id: bytes, payload: bytes, wait_ms: float, rtt_ms: float) -> int:
        """Starts a request whose reply is wanted within `wait_ms`. Returns its size in bytes."""
        message = Request(self._stream, frame % wire.COUNTER_RANGE, tail_id, wait_ms - rtt_ms, payload).encode()
        self._start(frame, wire.FINISH, message, wait_ms / 1e3 + _LATE_GRACE_S)
        return len(message)

    def tick(self, deadline_ms: float) -> float:
        """Probes if that is due. Returns the seconds until it should be called again, if no call ends before."""
        if self._is_probing or self.meter.left_bytes == 0:
            return _HEARTBEAT_S
        due_in_s = self._probed_s + (_HEARTBEAT_S if self._is_up else _PROBE_TIMEOUT_S) - self._clock()
        if due_in_s > 0:
            return due_in_s
        if self._misses >= _MISSES_TO_RECONNECT and not self._calls:
            self.disconnect()
        self._is_probing, self._probed_s = True, self._clock()
        # A user who allows a long deadline may have a link that needs it, and connecting takes four round trips.
        self._start(None, wire.PROBE, b"", max(_PROBE_TIMEOUT_S, 2 * deadline_ms / 1e3))
        return _HEARTBEAT_S

    def complete(self, completion: Completion) -> Exchange | None:
        """Takes a call's end. Returns it if it was a request, or a probe that measured the round trip."""
        if completion.call not in self._calls:  # it belongs to a connection that was given up
            return None
        frame, started_s = self._calls.pop(completion.call)
        round_trip_ms = (completion.at_s - started_s) * 1e3
        self.meter.spend(len(completion.response or b""))
        if frame is None:
            return Exchange(None, round_trip_ms, None) if self._end_probe(completion) else None
        if completion.response is None:
            if self._is_up:
                self._is_up, self._outage, self._probed_s = False, completion.fault, -math.inf
            return Exchange(frame, round_trip_ms, "link_down")
        return Exchange(frame, round_trip_ms, self._read(completion.response, frame))

    def disconnect(self) -> None:
        """Drops the connection and its calls. The next probe makes a new one."""
        self._calls.clear()
        self._is_up, self._is_probing, self._misses = False, False, 0
        self._transport.disconnect()

    def _start(self, frame: int | None, method: str, message: bytes, timeout_s: float) -> None:
        number = next(self._numbers)
        self._calls[number] = (frame, self._clock())
        self.meter.spend(len(message) + CALL_OVERHEAD_BYTES)
        self._transport.call(number, method, message, timeout_s)

    def _end_probe(self, completion: Completion) -> bool:
        """Whether the probe's time was a plain round trip."""
        was_up, self._is_up, self._is_probing = self._is_up, completion.response is not None, False
        if not self._is_up:
            self._misses, self._outage = self._misses + 1, completion.fault
        elif not was_up:  # its time may include connecting, so another follows at once
            self._misses, self._probed_s, self._refusal = 0, -math.inf, ""
            self.meter.spend(HANDSHAKE_BYTES)
        return was_up and self._is_up

    def _read(self, response: bytes, frame: int) -> Reply | Literal["malformed"]:
        try:
            reply = Reply.decode(response)
            if not reply.refusal and reply.frame != frame % wire.COUNTER_RANGE:
                raise PayloadError("The reply is for another frame.")
        except PayloadError as error:
            self._refusal, self._refused_s = str(error), self._clock()
            return "malformed"
        self._refusal = reply.refusal
        if reply.refusal:
            self._refused_s = self._clock()
        return reply
