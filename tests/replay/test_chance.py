import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from tandem.replay.chance import margin, parts_of


@pytest.mark.parametrize(("frames", "fps", "parts"), [(0, 10, 0), (55, 10, 1), (65, 10, 3), (900, 10, 10), (4, 0.1, 4)])
def test_parts_are_consecutive_and_last_two_seconds_at_least(frames, fps, parts):
    found = parts_of([each / fps for each in range(frames)])
    assert found == sorted(found) and set(found) == set(range(parts))


def test_for_a_plain_mean_the_interval_is_that_of_the_paired_t_test():
    scores = np.random.default_rng(0).random((2, 6))
    rows = [SimpleNamespace(ap50_without_part=[np.delete(each, at).mean() for at in range(6)]) for each in scores]
    low, high = stats.t.interval(0.95, 5, scale=stats.sem(scores[0] - scores[1]))
    assert margin(*rows) == pytest.approx((high - low) / 2)
    assert margin(*[SimpleNamespace(ap50_without_part=[0.5])] * 2) == math.inf
