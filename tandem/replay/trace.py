"""An uplink's capacity over time, and the queue in front of it."""

from __future__ import annotations

import math
from array import array
from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np

from tandem.core.frame import Array

HEADER_BYTES = 52  # of IPv4 and TCP with time stamps
SEGMENT_BYTES = 1448  # what a packet of 1,500 bytes carries beside them


@dataclass(frozen=True, eq=False)
class Trace:
    """The rate is steady between two moments, and the trace starts again at its end."""

    name: str
    times_s: array[float]  # rising, from 0
    total_bytes: array[float]  # what the link could have carried by each of them
    is_synthetic: bool = False

    @classmethod
    def of_rates(cls, name: str, times_s: Array, rates_bps: Array, is_synthetic: bool = False) -> Trace:
        """Each rate holds from its time to the next, so there is one more time than rates."""
        total_bytes = np.append(0, np.cumsum(np.diff(times_s) * rates_bps / 8))
        return cls.of_totals(name, times_s - times_s[0], total_bytes, is_synthetic)

    @classmethod
    def of_totals(cls, name: str, times_s: Array, total_bytes: Array, is_synthetic: bool = False) -> Trace:
        """It keeps them in plain arrays, which `bisect` searches several times faster than numpy does its own."""
        times, totals = (array("d", each.astype(np.float64).tobytes()) for each in (times_s, total_bytes))
        return cls(name, times, totals, is_synthetic)

    @property
    def duration_s(self) -> float:
        """The length of one loop."""
        return self.times_s[-1]

    @property
    def mean_bps(self) -> float:
        """The rate over one loop."""
        return 8 * self.total_bytes[-1] / self.duration_s

    @property
    def longest_outage_s(self) -> float:
        """The longest time in one loop in which nothing passes."""
        _, starts = np.unique(self.total_bytes, return_index=True)
        times_s = np.array(self.times_s)
        return float((times_s[np.append(starts[1:], len(times_s)) - 1] - times_s[starts]).max())

    def bytes_by(self, at_s: float) -> float:
        """What the link could have carried by then."""
        loops, at_s = divmod(at_s, self.duration_s)
        after = bisect_right(self.times_s, at_s)
        return loops * self.total_bytes[-1] + _between(self.times_s, self.total_bytes, after, at_s)

    def time_of(self, total_bytes: float) -> float:
        """The first moment by which the link could have carried that many bytes, which are more than none."""
        if self.total_bytes[-1] == 0:
            return math.inf
        loops, rest = divmod(total_bytes, self.total_bytes[-1])
        if rest == 0:
            loops, rest = loops - 1, self.total_bytes[-1]
        after = bisect_left(self.total_bytes, rest)
        return loops * self.duration_s + _between(self.total_bytes, self.times_s, after, rest)


class Bottleneck:
    """First in, first out, and nothing is lost. Capacity that nobody uses is gone."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._booked_bytes = 0.0
        self.carried_bytes = 0

    def send(self, stream_bytes: int, now_s: float) -> float:
        """When the last of a write to a TCP connection has passed. A write of nothing is a bare SYN or ACK."""
        wire_bytes = stream_bytes + HEADER_BYTES * max(1, math.ceil(stream_bytes / SEGMENT_BYTES))
        self.carried_bytes += wire_bytes
        self._booked_bytes = max(self._booked_bytes, self._trace.bytes_by(now_s)) + wire_bytes
        return max(now_s, self._trace.time_of(self._booked_bytes))


def _between(known: array[float], wanted: array[float], after: int, value: float) -> float:
    share = (value - known[after - 1]) / (known[after] - known[after - 1])
    return wanted[after - 1] + share * (wanted[after] - wanted[after - 1])
