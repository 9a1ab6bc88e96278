"""Platt scaling: makes a score the probability that its answer is right."""

import numpy as np
from scipy import optimize, special

from tandem.bundle.manifest import Calibration
from tandem.core.frame import Array

_PRIOR_WEIGHT = 0.5  # pulls towards the raw score when there are few answers to judge by


def fit_calibration(scores: Array, right: Array) -> Calibration:
    """The mapping under which these raw scores best predict which answers were right. It keeps their order."""
    logits = special.logit(scores.astype(np.float64).clip(1e-6, 1 - 1e-6))

    def loss(point: Array) -> float:
        mapped = np.exp(point[0]) * logits + point[1]
        return float((np.logaddexp(0, mapped) - mapped * right).sum() + _PRIOR_WEIGHT * point @ point)

    log_scale, bias = optimize.minimize(loss, np.zeros(2), bounds=[(-3, 3), (-20, 20)]).x
    return Calibration(scale=np.exp(log_scale), bias=bias)
