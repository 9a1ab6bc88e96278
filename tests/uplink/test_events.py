import numpy as np
import pytest

from tandem.uplink.events import BRAKING, TURNING, Manoeuvres
from tandem.uplink.settings import EventSettings

TIMES_S = np.arange(0, 12, 0.02)
DURING = (TIMES_S > 8) & (TIMES_S < 9.5)


def noise(size):
    return np.random.default_rng(0).normal(0, size, len(TIMES_S))


def events(sensor, *readings, times_s=TIMES_S):
    take = getattr(Manoeuvres(EventSettings()), sensor)
    return [event for each in zip(*np.broadcast_arrays(*readings, times_s), strict=True) if (event := take(*each))]


@pytest.mark.parametrize(("mps2", "expected"), [(-4, [BRAKING]), (-1.5, []), (4, [])])
@pytest.mark.parametrize("direction", [1, -1])
def test_only_hard_braking_counts_and_once(mps2, expected, direction):
    speeds = 8 + np.cumsum(mps2 * DURING) * 0.02 + noise(0.03)
    assert events("odometry", direction * speeds, 0.0) == expected


@pytest.mark.parametrize(("mps", "radps", "expected"), [(1, 1.2, [TURNING]), (10, -0.35, [TURNING]), (3, 0.3, [])])
def test_a_turn_is_sharp_by_its_rate_or_its_force(mps, radps, expected):
    assert events("odometry", mps, radps * DURING) == expected


def test_a_reset_a_jump_of_the_clock_or_a_nan_is_no_event():
    assert events("odometry", np.where(TIMES_S < 8, 10.0, 0.0), 0.0) == []
    assert events("odometry", np.where(TIMES_S < 8, 3.0, 0.0), 0.0, times_s=TIMES_S % 8) == []
    assert events("odometry", np.where(TIMES_S < 2, np.nan, 3.0), 1.2 * DURING) == [TURNING]


def test_an_imu_that_leans_and_shakes_tells_braking_from_a_bump():
    leaning = -3.3 + noise(1.5)
    assert events("imu", leaning - 15 * (abs(TIMES_S - 5) < 0.011), 1.0, 0.0) == []
    assert events("imu", leaning - 4 * DURING, 1.0, 0.0) == [BRAKING]
