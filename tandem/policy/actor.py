"""A trained actor of MADDPG or EdgeML, in numpy."""

import math
from typing import NamedTuple

import numpy as np

from tandem.core.errors import InputError
from tandem.core.frame import Array
from tandem.policy.selector import Observation

OBSERVED = 5
HIDDEN = (400, 300, 300)
_MOST_BPS = 1e9  # stands in for a rate that is unknown
_MOST_DEVIATIONS = 4.0


def observed(seen: Observation) -> tuple[float, ...]:
    """The fleet paper's five values. Times and the rate span decades, so they are logarithms."""
    spanning = (seen.latency_ms, seen.link_ms, min(seen.rate_bps, _MOST_BPS), seen.deadline_ms)
    return (*map(math.log1p, spanning), seen.min_accuracy)


class Scaling(NamedTuple):
    """Brings observed values to about unit size."""

    mean: Array
    deviation: Array

    def of(self, values: Array) -> Array:
        """The values as a network gets them. The last axis holds the five."""
        scaled: Array = np.minimum(
            np.maximum((values - self.mean) / self.deviation, -_MOST_DEVIATIONS), _MOST_DEVIATIONS
        )
        return scaled


class Actor(NamedTuple):
    """A perceptron."""

    scaling: Scaling
    weights: tuple[Array, ...]  # [inputs, outputs]
    biases: tuple[Array, ...]

    def check(self, outputs: int) -> None:
        """InputError unless it has that many."""
        if (own := len(self.biases[-1])) != outputs:
            raise InputError(f"The actor has {own} outputs, and these actions need {outputs}. Train it on them.")

    def outputs(self, seen: Observation) -> Array:
        """The logits of each group in turn, and then those of any thresholds."""
        values = self.scaling.of(np.array(observed(seen), np.float32))
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            values = np.maximum(values @ weight + bias, 0)
        outputs: Array = values @ self.weights[-1] + self.biases[-1]
        return outputs
