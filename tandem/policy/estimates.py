"""Live estimates of the vehicle and the server. Callers give the time, so any clock will do."""

from collections.abc import Mapping

from tandem.bundle.manifest import PREPARE, READ
from tandem.policy.recent import Recent, quantile

_SAMPLES = 11
_STEP_QUANTILE = 0.8  # a deadline needs more than the median, and two spikes among the samples change nothing
_MEMORY_S = 1.5  # after this, what seemed too slow is tried again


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
