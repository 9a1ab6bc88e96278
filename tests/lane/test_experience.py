import numpy as np
import pytest

from tandem.lane.environment import Highway
from tandem.lane.experience import Experience, record
from tandem.lane.task import Action


def test_a_saved_recording_gives_back_what_the_policy_saw(tmp_path):
    seen = []

    def speed(observation):
        seen.append(observation)
        return Action.FASTER

    record(speed, 61, range(100), epsilon=0).save(tmp_path / "drives.npz")
    experience = Experience.load(tmp_path / "drives.npz")
    assert len(seen) >= 61 and np.array_equal(experience.observations(experience.rows), seen)


def test_a_return_sums_rewards_until_the_crash():
    experience = Experience(1)
    *_, first, second, last = experience.explore(Highway(), lambda _: Action.FASTER, 0, epsilon=0).rewards
    batch = experience.transitions(experience.rows[-4:], gamma=0.5, lookahead=3)
    assert batch.reward[1:] == pytest.approx([first + second / 2 + last / 4, second + last / 2, last])
    assert batch.discount.tolist() == [0.125, 0, 0, 0]
    assert np.array_equal(batch.after[0], batch.before[3])
    wary = experience.transitions(experience.rows[-4:], gamma=0.5, lookahead=3, crash_cost=8)
    assert batch.reward - wary.reward == pytest.approx([0, 2, 4, 8], abs=1e-5)


def test_the_end_of_time_is_no_crash():
    experience = Experience(1)
    experience.explore(Highway(), lambda _: Action.SLOWER, 0, epsilon=0)
    assert experience.transitions(experience.rows[-2:], gamma=0.5, lookahead=3).discount.tolist() == [0.25, 0.5]


def test_a_return_stops_before_a_random_action():
    experience = Experience(1)
    episode = experience.explore(Highway(), lambda _: Action.KEEP, 0, epsilon=1)
    assert experience.transitions(experience.rows, gamma=0.5, lookahead=3).reward == pytest.approx(episode.rewards)


def test_a_mirror_swaps_the_sides_of_pictures_and_actions():
    experience = record(lambda _: Action.LEFT, 1, [0], epsilon=0)
    batch = experience.transitions(experience.rows, gamma=0.5, lookahead=1)
    mirrored = batch.mirrored()
    assert np.array_equal(mirrored.before, batch.before[..., ::-1])
    assert np.array_equal(mirrored.after, batch.after[..., ::-1])
    assert set(mirrored.action) == {Action.RIGHT}
