import numpy as np
import pytest
from highway_env.road.road import Road, RoadNetwork

from tandem.core.errors import InputError
from tandem.lane.environment import Highway
from tandem.lane.task import Action

SEED = 3


def alone():
    """A car in the second lane, with the traffic far ahead."""
    highway = Highway()
    highway.configure({"initial_lane_id": 1, "vehicles_density": 0.1})
    highway.reset(seed=SEED)
    return highway


def test_cars_are_drawn_under_the_dummy_video_driver(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    highway = Highway()
    observation, _ = highway.reset(seed=SEED)
    assert observation in highway.observation_space and observation.shape == (4, 128, 64)
    assert observation[-1, 25, 32] == 0
    along_m, across_m = highway.road.vehicles[1].position - highway.vehicle.position
    assert observation[-1, int(25 + 2 * along_m), int(32 + 2 * across_m)] == 255
    assert highway.render()[160, 128].tolist() == [50, 200, 0]


def test_the_newest_frame_is_last():
    highway = Highway()
    first, _ = highway.reset(seed=SEED)
    second, *_ = highway.step(Action.KEEP)
    assert np.array_equal(second[:3], first[1:]) and not np.array_equal(second[3], first[3])


def test_a_seed_gives_the_same_episode_whatever_came_before():
    highway = Highway()

    def seen(seed):
        highway.reset(seed=seed)
        return [highway.step(action, 700)[0] for action in (Action.SLOWER, Action.KEEP, Action.LEFT)]

    first, other, again = seen(1), seen(2), seen(1)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_each_20_ms_of_delay_leaves_the_car_nearer_its_old_lane():
    def moved_m(delay_ms):
        highway = alone()
        highway.step(Action.RIGHT, delay_ms)
        return highway.vehicle.position[1] - 4

    moves = [moved_m(delay_ms) for delay_ms in (0, 20, 40, 200, 480, 500)]
    assert moves[0] > 1 and (np.diff(moves) < 0).all() and moves[-1] == 0


def test_the_car_holds_its_last_action_until_a_late_one_arrives():
    highway = alone()
    highway.step(Action.FASTER)
    speed = highway.vehicle.speed
    highway.step(Action.SLOWER, 700)
    assert highway.vehicle.speed > speed > 25
    highway.step(Action.KEEP, 700)
    assert highway.vehicle.target_speed == 25


def test_an_overtaken_action_is_dropped():
    highway = alone()
    highway.step(Action.LEFT, 900)
    highway.step(Action.KEEP)
    assert highway.vehicle.position[1] == 4


@pytest.mark.parametrize("delay_ms", [-1, float("nan")])
def test_an_impossible_delay_is_refused(delay_ms):
    with pytest.raises(InputError, match="0 or more"):
        alone().step(Action.KEEP, delay_ms)


def test_the_quick_road_answers_as_highway_envs_own():
    highway = Highway()
    highway.reset(seed=SEED)
    for action in (Action.SLOWER, Action.RIGHT, Action.KEEP, Action.LEFT, Action.KEEP, Action.KEEP):
        highway.step(action, 100)
        plain = Road(RoadNetwork.straight_road_network(4), highway.road.vehicles)
        for car in plain.vehicles:
            assert car.lane_index == plain.network.get_closest_lane_index(car.position, car.heading)
            for lane in [None, *plain.network.all_side_lanes(car.lane_index)]:
                assert highway.road.neighbour_vehicles(car, lane) == plain.neighbour_vehicles(car, lane)
