"""The bytes of a request and of its reply. Numbers are little-endian, and times are in microseconds."""

from __future__ import annotations

import enum
import struct
from dataclasses import dataclass

from tandem.core.errors import PayloadError

VERSION = 1
SERVICE = "tandem.Edge"
FINISH = "Finish"  # a Request in, a Reply out
PROBE = "Probe"  # in: perhaps a tail's id, perhaps a Report; out: a Reply if that tail is refused or overloaded
MAX_REQUEST_BYTES = 4 << 20
MAX_REPLY_BYTES = 256 << 10
MAX_REFUSAL_BYTES = 400
TAIL_ID_BYTES = 8
COUNTER_RANGE = 1 << 32  # of streams and frames

_REQUEST = struct.Struct("<BII8sI")  # version, stream, frame, tail id, time left
_REPLY = struct.Struct("<BBIII")  # version, status, frame, time in the queue, time at work
_SHARE = struct.Struct("<I")  # a skipped request's body, if the edge is overloaded


class Status(enum.IntEnum):
    """What the edge did with a request."""

    ANSWERED = 0
    SKIPPED = 1
    UNKNOWN_TAIL = 2
    MALFORMED = 3
    KEY_WANTED = 4  # the payload refers to an earlier one that the edge lacks


@dataclass(frozen=True, slots=True)
class Request:
    """One frame's payload, for the edge to finish."""

    stream: int  # drawn when a vehicle starts, so that its frame counter may start again
    frame: int
    tail_id: bytes  # `Manifest.tail_id`
    time_left_ms: float  # how long the edge may take; relative, since the two ends share no clock
    payload: bytes

    def encode(self) -> bytes:
        """The request's bytes."""
        header = _REQUEST.pack(VERSION, self.stream, self.frame, self.tail_id, _microseconds(self.time_left_ms))
        return header + self.payload

    @classmethod
    def decode(cls, message: bytes) -> Request:
        """The request in those bytes; PayloadError if they are malformed."""
        _check("request", message, _REQUEST.size, MAX_REQUEST_BYTES)
        _, stream, frame, tail_id, time_left_us = _REQUEST.unpack_from(message)
        return cls(stream, frame, tail_id, time_left_us / 1e3, message[_REQUEST.size :])


@dataclass(frozen=True, slots=True)
class Reply:
    """The edge's response to a request."""

    status: Status
    frame: int
    queue_ms: float
    work_ms: float  # for a skipped request, what the work would have taken, or 0
    body: bytes  # the task's reply, or the reason for a refusal in UTF-8

    @classmethod
    def refusing(cls, status: Status, frame: int, reason: str) -> Reply:
        """A refusal, with its reason for the user."""
        return cls(status, frame, 0.0, 0.0, reason.encode()[:MAX_REFUSAL_BYTES])

    @classmethod
    def skipping(cls, frame: int, queue_ms: float, work_ms: float, share_ms: float = 0.0) -> Reply:
        """Tells a vehicle not to wait."""
        body = _SHARE.pack(_microseconds(share_ms)) if share_ms else b""
        return cls(Status.SKIPPED, frame, queue_ms, work_ms, body)

    @property
    def share_ms(self) -> float:
        """The time between such requests at which the vehicle takes no more than its share of the edge; 0 if unsaid."""
        has_share = self.status == Status.SKIPPED and len(self.body) == _SHARE.size
        return _SHARE.unpack(self.body)[0] / 1e3 if has_share else 0.0

    @property
    def refusal(self) -> str:
        """The reason for a refusal as one printable line; empty for any other reply."""
        if self.status in (Status.ANSWERED, Status.SKIPPED, Status.KEY_WANTED):
            return ""
        reason = self.body[:MAX_REFUSAL_BYTES].decode(errors="replace")
        return "".join(each if each.isprintable() else " " for each in reason) or self.status.name

    def encode(self) -> bytes:
        """The reply's bytes."""
        times_us = _microseconds(self.queue_ms), _microseconds(self.work_ms)
        return _REPLY.pack(VERSION, self.status, self.frame, *times_us) + self.body

    @classmethod
    def decode(cls, message: bytes) -> Reply:
        """The reply in those bytes; PayloadError if they are malformed."""
        _check("reply", message, _REPLY.size, MAX_REPLY_BYTES)
        _, status, frame, queue_us, work_us = _REPLY.unpack_from(message)
        if status >= len(Status):
            raise PayloadError(f"The reply has the unknown status {status}.")
        return cls(Status(status), frame, queue_us / 1e3, work_us / 1e3, message[_REPLY.size :])


def _microseconds(ms: float) -> int:
    return min(max(round(ms * 1e3), 0), COUNTER_RANGE - 1)


def _check(kind: str, message: bytes, least_bytes: int, most_bytes: int) -> None:
    if message and message[0] != VERSION:
        raise PayloadError(
            f"The {kind} has wire format {message[0]}, and its receiver reads {VERSION}. "
            "Run the same release of Tandem on vehicle and edge."
        )
    if not least_bytes <= len(message) <= most_bytes:
        raise PayloadError(f"The {kind} has {len(message)} bytes, and must have from {least_bytes} to {most_bytes}.")
