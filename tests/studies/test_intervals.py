import math

import numpy as np
import pytest
from scipy import stats

from tandem.studies.intervals import Estimate, estimate, ratio


@pytest.mark.parametrize(("training", "seed", "rest"), [(1, 0.1, 0.1), (0.1, 1, 0.1), (0, 0, 1), (0.5, 1, 0.5)])
def test_interval_holds_the_truth_whatever_runs_share(training, seed, rest):
    random = np.random.default_rng(0)
    noise = random.normal(0, training, (400, 3, 1)) + random.normal(0, seed, (400, 1, 10))
    found = [estimate(5 + each) for each in noise + random.normal(0, rest, (400, 3, 10))]
    assert np.mean([abs(mean - 5) <= margin for mean, margin in found]) >= 0.9
    deviation = math.sqrt(training**2 / 3 + seed**2 / 10 + rest**2 / 30)
    assert np.median([margin for _, margin in found]) < 4.5 * deviation


def test_seeds_add_nothing_when_only_the_trainings_differ():
    means = np.array([1.0, 2.0, 4.0])
    expected = stats.t.ppf(0.975, 2) * stats.sem(means)
    assert estimate(np.tile(means[:, None], 10)).margin == pytest.approx(expected)
    assert estimate(means[None]).margin == pytest.approx(expected)


def test_one_run_has_no_interval_and_equal_runs_have_none_to_speak_of():
    assert estimate(np.array([[0.5]])).shown(1, 100) == "50.0"
    assert estimate(np.ones((3, 10))) == Estimate(1, 0)
    assert Estimate(-1e-9, 0.01).shown(2) == "0.00 ± 0.01"


def test_ratio_is_exact_when_a_seed_scales_both_sides():
    below = np.array([[1.0, 2.0, 9.0]])
    assert ratio(np.tile(below / 2, (3, 1)), below) == pytest.approx((0.5, 0))
    assert math.isnan(ratio(below, 0 * below).mean)
