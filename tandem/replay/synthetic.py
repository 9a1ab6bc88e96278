"""Made-up traces of two minutes, for those who have recorded none."""

from dataclasses import dataclass

import numpy as np

from tandem.replay.trace import Trace

_STEP_S = 0.25
_STEPS = 480
_KEPT = 0.92  # of a fade, from one step to the next: it lasts about three seconds


@dataclass(frozen=True, slots=True)
class Recipe:
    """A rate that fades at random about its median."""

    description: str
    median_bps: float
    spread: float = 0.0  # the standard deviation of the rate's logarithm
    outages_s: tuple[tuple[float, float], ...] = ()  # from, until


SYNTHETIC = {
    "steady": Recipe("10 Mbit/s throughout", 10e6),
    "city": Recipe("about 2 Mbit/s, with fades and two short outages", 2e6, 0.8, ((35, 37), (88, 92))),
    "rural": Recipe("about 0.4 Mbit/s, with deep fades and three outages", 4e5, 1.0, ((20, 25), (60, 72), (100, 103))),
    "tunnel": Recipe("about 5 Mbit/s, with an outage of 30 s", 5e6, 0.4, ((45, 75),)),
}


def synthetic_trace(name: str) -> Trace:
    """The trace of that name, the same each time."""
    recipe, times_s = SYNTHETIC[name], np.arange(_STEPS + 1) * _STEP_S
    noise = np.random.RandomState(0).standard_normal(2 * _STEPS)  # unlike a Generator's, its numbers never change
    fades = np.convolve(noise, _KEPT ** np.arange(_STEPS))[_STEPS : 2 * _STEPS]
    rates_bps = recipe.median_bps * np.exp(recipe.spread * (fades - np.median(fades)) / fades.std())
    for from_s, until_s in recipe.outages_s:
        rates_bps[round(from_s / _STEP_S) : round(until_s / _STEP_S)] = 0
    return Trace.of_rates(name, times_s, rates_bps, is_synthetic=True)
