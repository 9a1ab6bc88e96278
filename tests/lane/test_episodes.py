import pytest

from tandem.core.errors import InputError
from tandem.lane.environment import Highway
from tandem.lane.episodes import Score, baselines, drive, evaluate
from tandem.lane.task import EPISODE_DECISIONS, Action


def test_intervals_are_students_and_wilsons():
    score = Score((1.0, 2.0, 3.0, 4.0, 5.0), (False,) * 5)
    assert score.reward == pytest.approx((3, 1.037, 4.963), abs=1e-3)
    assert score.crash_rate == pytest.approx((0, 0, 0.434), abs=1e-3)


def test_speeding_ends_in_a_crash_that_costs_reward():
    episode = drive(Highway(), lambda _: Action.FASTER, 0)
    assert episode.crashed and episode.rewards[-1] <= -9 and min(episode.rewards[:-1]) > 0.7


def test_braking_lasts_and_earns_a_third_of_full_speed():
    episode = drive(Highway(), baselines()["brake"], 0)
    assert not episode.crashed and len(episode.actions) == EPISODE_DECISIONS
    assert episode.rewards[-1] == pytest.approx(1 / 3)


def test_actions_that_never_arrive_score_as_keeping_the_lane():
    lost = evaluate(baselines()["brake"], range(2), lambda: float("inf"))
    assert lost == evaluate(baselines()["keep_lane"], range(2))


def test_one_episode_is_too_few_for_an_interval():
    with pytest.raises(InputError, match="at least 2"):
        evaluate(baselines()["brake"], [0])
