"""What the link will do with the next request, from what it did with the last. Callers give the time."""

import math
from typing import NamedTuple

from tandem.policy.recent import Recent

_PROBES = 3
_HOPEFUL_RATE_BPS = 50e6
_GAIN = 0.5  # the least weight of a new sample
_FADE_S = 0.3  # a rate that was met this long ago says little of the present one
_USUAL_GAIN, _SPREAD_GAIN = 0.05, 0.1
_DOUBLING_S = 1.0  # of an unused link's rate, so that it is tried again, and with a small payload first
_JITTER_MS, _JITTER_SHARE = 3.0, 0.25  # the second is of the round trip, on top
_WARY_S = 20.0
_OVERRUN = 1.5  # a transfer that is overdue takes this many times what it has taken so far


class _Flight(NamedTuple):
    sent_s: float
    bits: float
    edge_s: float  # that it should spend at the edge


class Outlook(NamedTuple):
    """As the fields of `Observation`."""

    rate_bps: float
    rate_spread: float
    backlog_ms: float
    due_ms: float


class LinkEstimate:
    """The link is one queue, which passes requests at a changing rate, and then a round trip."""

    def __init__(self) -> None:
        self.rtt_ms = 0.0
        self._round_trips_ms = Recent[float](_PROBES)
        self._flights: dict[int, _Flight] = {}  # by frame, oldest first
        self._rate = self._usual_rate = math.log(_HOPEFUL_RATE_BPS)  # logarithms
        self._variance = 0.0
        self._samples = 0
        self._passed_s = -math.inf  # when the last request that has ended left the queue
        self._heard_s = -math.inf
        self._wary_until_s = -math.inf

    def observe_probe(self, round_trip_ms: float, now_s: float) -> None:
        """Takes a probe's time. One quick probe ends a slow spell, and a slow one may only have met a queue."""
        self._round_trips_ms.add(round_trip_ms, now_s)
        self.rtt_ms = min(self._round_trips_ms.values(now_s))

    def observe_start(self, frame: int, wire_bytes: int, edge_ms: float, now_s: float) -> None:
        """Takes a request as it leaves."""
        if not self._flights:
            self._rate, self._heard_s = self._rested_rate(now_s), now_s
        self._flights[frame] = _Flight(now_s, 8 * wire_bytes, edge_ms / 1e3)

    def observe_end(self, frame: int, network_ms: float | None, now_s: float) -> None:
        """Takes a request's round trip, less the server's time; None if its end says nothing of the rate."""
        flight = self._flights.pop(frame)
        if network_ms is None:
            return
        passed_s = flight.sent_s + (network_ms - self.rtt_ms) / 1e3
        if passed_s < self._passed_s and flight.sent_s < self._passed_s:  # its reply was overtaken
            return
        transfer_ms = (passed_s - max(flight.sent_s, self._passed_s)) * 1e3
        # Small requests would make any link seem thin for ever. So until one is plainly slow, a few ms count as jitter.
        jitter_ms = _JITTER_MS + _JITTER_SHARE * self.rtt_ms
        if transfer_ms > 2 * jitter_ms:
            self._wary_until_s = now_s + _WARY_S
        transfer_ms -= jitter_ms * (now_s >= self._wary_until_s)
        rate = math.log(flight.bits / max(transfer_ms / 1e3, flight.bits / _HOPEFUL_RATE_BPS))
        if self._samples:
            self._variance += _SPREAD_GAIN * (min((rate - self._rate) ** 2, 2.0) - self._variance)
        self._samples += 1
        self._rate += max(_GAIN, 1 - math.exp((self._passed_s - passed_s) / _FADE_S)) * (rate - self._rate)
        self._usual_rate += max(_USUAL_GAIN, 1 / self._samples) * (rate - self._usual_rate)
        self._passed_s, self._heard_s = passed_s, now_s

    def outlook(self, now_s: float) -> Outlook:
        """What a request would meet now."""
        spread = math.sqrt(self._variance)
        if not self._flights:
            return Outlook(math.exp(self._rested_rate(now_s)), spread, 0.0, math.inf)
        rate_bps, rtt_s, first = math.exp(self._rate), self.rtt_ms / 1e3, next(iter(self._flights.values()))
        # A reply that hasn't come tells of a fade long before it does come.
        start_s = max(first.sent_s, self._passed_s)
        taken_s = now_s - rtt_s - first.edge_s - start_s
        if taken_s > max(first.bits / rate_bps, (_JITTER_MS + _JITTER_SHARE * self.rtt_ms) / 1e3):
            rate_bps = first.bits / (_OVERRUN * taken_s)
        due_s = start_s + first.bits / rate_bps + rtt_s + first.edge_s
        for flight in self._flights.values():
            start_s = max(start_s, flight.sent_s) + flight.bits / rate_bps
        return Outlook(rate_bps, spread, max(start_s - now_s, 0.0) * 1e3, max(due_s - now_s, 0.0) * 1e3)

    def _rested_rate(self, now_s: float) -> float:
        """A fade passes, and what isn't measured grows hopeful."""
        idle_s = now_s - self._heard_s
        rate = self._rate + max(self._usual_rate - self._rate, 0.0) * (1 - math.exp(-idle_s / _FADE_S))
        return min(rate + math.log(2) * idle_s / _DOUBLING_S, math.log(_HOPEFUL_RATE_BPS))
