"""Means with 95% intervals, over runs in which each training meets each evaluation seed."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.stats import t as student

from tandem.core.frame import Array


class Estimate(NamedTuple):
    """A mean, and half the width of its interval. That is NaN for a single run."""

    mean: float
    margin: float

    def shown(self, digits: int, scale: float = 1.0) -> str:
        """As "mean ± margin"."""
        mean = f"{round(self.mean * scale, digits) + 0:,.{digits}f}"
        return mean if math.isnan(self.margin) else f"{mean} ± {self.margin * scale:,.{digits}f}"


def estimate(runs: Array) -> Estimate:
    """The mean of [training, evaluation seed], as an estimate of that over all trainings and seeds.

    Runs that share a training are alike, and so are those that share a seed, so both are random effects. The variance
    is that of a crossed analysis of variance, and the degrees of freedom are Satterthwaite's.
    """
    mean, (trainings, seeds) = float(runs.mean()), runs.shape
    if runs.size == 1:
        return Estimate(mean, math.nan)
    if 1 in runs.shape:
        squares = [(float(runs.var(ddof=1)), runs.size - 1)]
    else:
        by_training, by_seed = runs.mean(1, keepdims=True), runs.mean(0, keepdims=True)
        rest = float(np.square(runs - by_training - by_seed + mean).sum()) / (trainings - 1) / (seeds - 1)
        effects = [
            (seeds * float(by_training.var(ddof=1)), trainings - 1),
            (trainings * float(by_seed.var(ddof=1)), seeds - 1),
        ]
        squares = [each for each in effects if each[0] > rest]  # any other effect's variance is taken as 0
        squares.append(((1 - len(squares)) * rest, (trainings - 1) * (seeds - 1)))
    if not (total := sum(square for square, _ in squares)):
        return Estimate(mean, 0.0)
    freedom = 1 / sum((square / total) ** 2 / count for square, count in squares)
    freedom = max(freedom, min(count for _, count in squares))
    return Estimate(mean, float(student.ppf(0.975, freedom)) * math.sqrt(total / runs.size))


def ratio(above: Array, below: Array) -> Estimate:
    """The ratio of two means over the same seeds, with the delta method's interval. NaN unless `below` is positive."""
    if (unit := float(below.mean())) <= 0:
        return Estimate(math.nan, math.nan)
    mean = float(above.mean()) / unit
    return Estimate(mean, estimate((above - mean * below) / unit).margin)
