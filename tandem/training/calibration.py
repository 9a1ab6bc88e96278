"""Platt scaling: makes a score the probability that its answer is right."""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from tandem.bundle.manifest import Calibration
from tandem.core.answers import Answer, Classification, Decision
from tandem.core.frame import Array
from tandem.runtime.detect import MIN_SCORE

_PRIOR_WEIGHT = 0.5  # pulls towards the raw score when there are few answers to judge by


def fit_calibration(scores: Array, right: Array) -> Calibration:
    """The mapping under which these raw scores best predict which answers were right. It keeps their order."""
    logits = _logits(scores)

    def loss(point: Array) -> float:
        mapped = np.exp(point[0]) * logits + point[1]
        return float((np.logaddexp(0, mapped) - mapped * right).sum() + _PRIOR_WEIGHT * point @ point)

    log_scale, bias = optimize.minimize(loss, np.zeros(2), bounds=[(-3, 3), (-20, 20)]).x
    return Calibration(scale=np.exp(log_scale), bias=bias)


def calibrated(answer: Answer, calibration: Calibration) -> Answer:
    """What the runtime gives under that calibration, but for faint boxes that it would lift over MIN_SCORE."""

    def mapped(scores: Array) -> Array:
        return np.asarray(special.expit(calibration.scale * _logits(scores) + calibration.bias), np.float32)

    if isinstance(answer, Decision):
        return answer
    if isinstance(answer, Classification):
        return replace(answer, score=float(mapped(np.array(answer.score))))
    scores = mapped(answer.scores)
    return replace(answer, scores=scores)[scores >= MIN_SCORE]


def _logits(scores: Array) -> Array:
    return np.asarray(special.logit(scores.astype(np.float64).clip(1e-6, 1 - 1e-6)))
