import numpy as np
import pytest
from scipy.special import expit

from tandem.training.calibration import fit_calibration


def test_scores_become_the_share_of_answers_that_are_right():
    random = np.random.default_rng(0)
    logits = random.normal(-1, 1, 20_000)
    fitted = fit_calibration(expit(logits), random.random(len(logits)) < expit(2.5 * logits + 1))
    assert (fitted.scale, fitted.bias) == pytest.approx((2.5, 1), abs=0.1)


def test_with_nothing_to_judge_by_scores_stay_as_they_are():
    fitted = fit_calibration(np.zeros(0), np.zeros(0, bool))
    assert (fitted.scale, fitted.bias) == (1, 0)
