"""Live estimates of the vehicle, the link and the server. Callers give the time, so any clock will do."""

import math
from collections.abc import Mapping

from tandem.bundle.manifest import PREPARE, READ
from tandem.policy.recent import Recent, quantile

_SAMPLES = 11
_STEP_QUANTILE = 0.8  # a deadline needs more than the median, and two spikes among the samples change nothing
_MEMORY_S = 1.5  # after this, what seemed too slow is tried again
_FIRST_HOLD_S = 1.0
_LONGEST_HOLD_S = 4.0
_WARY_S = 20.0
_JITTER_MS = 3.0
_JITTER_SHARE = 0.25  # of the round trip, on top
_HOPEFUL_RATE_BPS = 50e6
_LEAST_TRANSFER_MS = 0.01


class StepTimes:
    """The vehicle's steps: their times at rest, and one slowdown that the steps in use measure for all.

    So a deep exit's estimate recovers along with the device, while only a shallow one runs.
    """

    def __init__(self) -> None:
        self._rest_ms: dict[str, float] = {}
        self._slowdown = Recent[float](_SAMPLES)
        # These run for every frame and depend on its size and content, which says nothing of the device.
        self._own_ms = {step: Recent[float](_SAMPLES) for step in (PREPARE, READ)}

    def __contains__(self, step: str) -> bool:
        return step in self._rest_ms

    def include(self, measured_ms: Mapping[str, float]) -> None:
        """Adds the steps that are new, allowing for the load under which they were measured."""
        load = self._slowdown_in(measured_ms)
        self._rest_ms = {step: ms / load for step, ms in measured_ms.items()} | self._rest_ms

    def observe(self, step_ms: Mapping[str, float], now_s: float) -> None:
        """Takes the times of one frame's steps."""
        self._slowdown.add(self._slowdown_in(step_ms), now_s)
        for step, recent in self._own_ms.items():
            recent.add(step_ms[step], now_s)

    def estimate(self, now_s: float) -> dict[str, float]:
        """The ms that each step would take now."""
        slowdown = quantile(self._slowdown.values(now_s), _STEP_QUANTILE, 1.0)
        step_ms = {step: ms * slowdown for step, ms in self._rest_ms.items()}
        for step, recent in self._own_ms.items():
            step_ms[step] = quantile(recent.values(now_s), _STEP_QUANTILE, step_ms[step])
        return step_ms

    def _slowdown_in(self, step_ms: Mapping[str, float]) -> float:
        shared = (step_ms.keys() & self._rest_ms.keys()) - self._own_ms.keys()
        return sum(step_ms[step] for step in shared) / sum(self._rest_ms[step] for step in shared) if shared else 1.0


class LinkEstimate:
    """A request's time on the network: the probes' round trip, and its bytes at the rate that requests have met."""

    def __init__(self) -> None:
        self.rtt_ms = 0.0
        self._round_trips_ms = Recent[float](5)
        self._transfers = Recent[tuple[float, int]](_SAMPLES, _MEMORY_S)  # ms beyond the round trip, bytes
        self._hold_s = 0.0
        self._held_until_s = -math.inf
        self._late_bytes = 0
        self._wary_until_s = -math.inf

    def observe_probe(self, round_trip_ms: float, now_s: float) -> None:
        """Takes a probe's time. One quick probe ends a slow spell, and one slow probe doesn't start one."""
        self._round_trips_ms.add(round_trip_ms, now_s)
        self.rtt_ms = min(round_trip_ms, quantile(self._round_trips_ms.values(now_s), 0.5, round_trip_ms))

    def observe_request(self, sent_bytes: int, network_ms: float, was_late: bool, now_s: float) -> None:
        """Takes a request's round trip, less the server's time."""
        # Each new try of a payload that is too large jams the link, so the lesson is kept for longer each time.
        if was_late and now_s >= self._held_until_s:
            self._hold_s = min(max(2 * self._hold_s, _FIRST_HOLD_S), _LONGEST_HOLD_S)
            self._held_until_s, self._late_bytes = now_s + self._hold_s, sent_bytes
            self._wary_until_s = now_s + _WARY_S
        elif not was_late and 2 * sent_bytes > self._late_bytes:
            self._hold_s = 0.0
        self._transfers.add((network_ms - self.rtt_ms, sent_bytes), now_s, self._hold_s if was_late else None)

    def rate_bps(self, now_s: float) -> float:
        """The median rate, weighted by size since jitter hides it in small requests. With no samples, a high one."""
        # Small requests would make any link seem thin for ever. So until a reply is late, a few ms count as jitter.
        jitter_ms = 0.0 if now_s < self._wary_until_s else _JITTER_MS + _JITTER_SHARE * self.rtt_ms
        transfers = self._transfers.values(now_s)
        rates = [(size * 8e3 / max(ms - jitter_ms, _LEAST_TRANSFER_MS), size) for ms, size in transfers]
        half_bytes = sum(size for _, size in transfers) / 2
        for rate_bps, size in sorted(rates, reverse=True):
            if (half_bytes := half_bytes - size) <= 0:
                return rate_bps
        return _HOPEFUL_RATE_BPS


class Median:
    """The median of the last moments' samples, or the value to hope for when there are none."""

    def __init__(self, hoped: float) -> None:
        self._hoped = hoped
        self._samples = Recent[float](_SAMPLES, _MEMORY_S)

    def observe(self, value: float, now_s: float, least_life_s: float = 0.0) -> None:
        """Takes a sample."""
        self._samples.add(value, now_s, max(least_life_s, _MEMORY_S))

    def estimate(self, now_s: float) -> float:
        """The value to expect now."""
        return quantile(self._samples.values(now_s), 0.5, self._hoped)
