"""What a vehicle adds to a probe, so that the edge can simulate its fleet. An edge that knows no reports ignores it."""

from __future__ import annotations

import math
import struct
from dataclasses import astuple, dataclass

from tandem.link.wire import TAIL_ID_BYTES

_FORMAT = 1
_REPORT = struct.Struct("<B8sB5e")  # as long as no other probe, with a tail's id before it or without
_BOUNDS = ((0.5, 120.0), (5.0, 10_000.0), (0.0, 2000.0), (0.01, 50.0), (0.001, 1000.0))  # of the last five fields


@dataclass(frozen=True, slots=True)
class Report:
    """Only what the edge can't see for itself."""

    bundle_id: str
    exits: int  # how many of the bundle's the vehicle may run
    frames_per_s: float
    deadline_ms: float
    rtt_ms: float
    link_mbps: float  # for a request that meets no queue
    vehicle_speed: float  # the profile's times over this vehicle's

    def encode(self) -> bytes:
        """The report's bytes."""
        return _REPORT.pack(_FORMAT, bytes.fromhex(self.bundle_id), min(self.exits, 255), *_bounded(astuple(self)[2:]))


def read_probe(message: bytes) -> tuple[bytes, Report | None]:
    """The id of the tail that a probe asks about, or none, and its report if it has a sound one."""
    if len(message) not in (_REPORT.size, TAIL_ID_BYTES + _REPORT.size):
        return message if len(message) == TAIL_ID_BYTES else b"", None
    number, bundle, exits, *values = _REPORT.unpack(message[-_REPORT.size :])
    is_sound = number == _FORMAT and exits and all(map(math.isfinite, values))
    return message[: -_REPORT.size], Report(bundle.hex(), exits, *_bounded(tuple(values))) if is_sound else None


def _bounded(values: tuple[float, ...]) -> list[float]:
    return [min(max(value, low), high) for value, (low, high) in zip(values, _BOUNDS, strict=True)]
