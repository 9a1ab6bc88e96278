"""What the link will do with the next request, from what it did with the last. Callers give the time."""

import math
from typing import NamedTuple

from tandem.policy.recent import Recent

UPLINK_OVERHEAD_BYTES = 200  # the part of a call's headers that queues with its payload
_PROBES = 10
_STEADY_PROBES, _STEADY = 3, 1.15  # so many within this factor have met no queue
HOPEFUL_RATE = math.log(50e6)  # rates are logarithms of bits a second
_QUICK_GAIN, _SLOW_GAIN = 0.5, 0.06  # of a new sample, in two means
_QUICK_SHARE = 0.3  # most of a swing is over by the time that it is known
_MEMORY_S = 2.0  # however few samples come
_MOST_SURPRISE = 1.5  # so that one stall doesn't make a link thin
_DOUBLING_S = 1.0  # of an unused link's rate, so that it is tried again, and with a small payload first
_JITTER_MS, _JITTER_SHARE = 3.0, 0.25  # the second is of the round trip, on top
_WARY_S = 20.0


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
        self._quick = self._slow = HOPEFUL_RATE
        self._variance = 0.0
        self._passed_s = -math.inf  # when the last request that has ended left the queue
        self._idle_from_s = -math.inf
        self._wary_until_s = -math.inf

    def observe_probe(self, round_trip_ms: float, now_s: float) -> None:
        """Takes a probe's time. One quick probe ends a slow spell, and a slow one may only have met a queue."""
        self._round_trips_ms.add(round_trip_ms, now_s)
        round_trips_ms = self._round_trips_ms.values(now_s)
        last_ms = round_trips_ms[-_STEADY_PROBES:]
        self.rtt_ms = min(last_ms if max(last_ms) <= _STEADY * min(last_ms) else round_trips_ms)

    def observe_start(self, frame: int, payload_bytes: int, edge_ms: float, now_s: float) -> None:
        """Takes a request as it leaves."""
        self._flights[frame] = _Flight(now_s, 8 * (payload_bytes + UPLINK_OVERHEAD_BYTES), edge_ms / 1e3)

    def observe_end(self, frame: int, network_ms: float | None, now_s: float) -> None:
        """Takes a request's round trip, less the server's time; None if its end says nothing of the rate."""
        flight = self._flights.pop(frame)
        if network_ms is None:
            return
        if network_ms < self.rtt_ms:  # so the probes met a queue, and the link would seem to take no time
            self.observe_probe(network_ms, now_s)
        passed_s = flight.sent_s + (network_ms - self.rtt_ms) / 1e3
        if max(passed_s, flight.sent_s) < self._passed_s:  # its reply was overtaken
            return
        transfer_s = passed_s - max(flight.sent_s, self._passed_s)
        # Small requests would make any link seem thin for ever. So until one is plainly slow, a few ms count as jitter.
        if transfer_s > 2 * self._jitter_s:
            self._wary_until_s = now_s + _WARY_S
        if now_s >= self._wary_until_s:
            transfer_s -= self._jitter_s
        rate = min(math.log(flight.bits / max(transfer_s, 1e-6)), HOPEFUL_RATE)
        forgotten = 1 - math.exp(min(self._passed_s - passed_s, 0.0) / _MEMORY_S)
        self._variance += _SLOW_GAIN * (min(abs(rate - self._rate), _MOST_SURPRISE) ** 2 - self._variance)
        self._quick += max(_QUICK_GAIN, forgotten) * (rate - self._quick)
        self._slow += max(_SLOW_GAIN, forgotten) * (rate - self._slow)
        # A swing doesn't last, but a new rate does.
        self._slow = min(max(self._slow, self._quick - _MOST_SURPRISE), self._quick + _MOST_SURPRISE)
        self._passed_s, self._idle_from_s = passed_s, now_s

    def outlook(self, now_s: float) -> Outlook:
        """What a request would meet now."""
        first, spread = next(iter(self._flights.values()), None), math.sqrt(self._variance)
        idle_s = max((first.sent_s if first else now_s) - self._idle_from_s, 0.0)
        rate_bps = math.exp(min(self._rate + math.log(2) * idle_s / _DOUBLING_S, HOPEFUL_RATE))
        if first is None:
            return Outlook(rate_bps, spread, 0.0, math.inf)
        # A reply that hasn't come tells of a stall long before it does come.
        free_s, away_s = max(first.sent_s, self._passed_s), self.rtt_ms / 1e3 + first.edge_s
        taken_s = now_s - away_s - free_s
        draining_bps = min(rate_bps, first.bits / taken_s) if taken_s > self._jitter_s else rate_bps
        due_s = free_s + first.bits / draining_bps + away_s
        for flight in self._flights.values():
            free_s = max(free_s, flight.sent_s) + flight.bits / draining_bps
        return Outlook(rate_bps, spread, max(free_s - now_s, 0.0) * 1e3, max(due_s - now_s, 0.0) * 1e3)

    @property
    def _rate(self) -> float:
        return self._slow + _QUICK_SHARE * (self._quick - self._slow)

    @property
    def _jitter_s(self) -> float:
        return (_JITTER_MS + _JITTER_SHARE * self.rtt_ms) / 1e3
