import pytest

from tandem.lane.environment import Highway
from tandem.lane.episodes import drive
from tandem.lane.live import Arrival, DriveSettings, LiveDrive, describe
from tandem.lane.task import DECISION_MS, Action

SEED = 3


def weaving():
    actions = iter([Action.LEFT, Action.FASTER, Action.RIGHT, Action.KEEP] * 99)
    return lambda _: next(actions)


class SlowPilot:
    """On a virtual clock."""

    def __init__(self, delay_ms):
        self.delay_s, self.clock_s, self.shown, self.coming, self.policy = delay_ms / 1e3, 0.0, 0, [], weaving()

    def now_s(self):
        return self.clock_s

    def show(self, observation):
        self.shown += 1
        self.coming.append(Arrival(self.shown, self.policy(observation), self.clock_s + self.delay_s, "edge", 30))
        return self.shown

    def wait(self, most_s):
        if self.coming and self.coming[0].at_s <= self.clock_s + most_s:
            self.clock_s = self.coming[0].at_s
            return self.coming.pop(0)
        self.clock_s += most_s
        return None


@pytest.mark.parametrize(("pilot_ms", "added_ms"), [(5, 0), (5, 300), (730, 0)])
def test_an_action_is_as_late_on_the_road_as_it_was_on_the_clock(pilot_ms, added_ms):
    trip = LiveDrive(DriveSettings(delay_ms=added_ms), SlowPilot(pilot_ms), None).episode(SEED)
    wanted = drive(Highway(), weaving(), SEED, pilot_ms + added_ms)
    assert (trip.decisions, trip.crashed) == (len(wanted.actions), wanted.crashed)
    assert trip.reward == pytest.approx(sum(wanted.rewards), abs=0.11)  # a last action that never came costs nothing
    assert {round(each.delay_ms) for each in trip.actions} == {pilot_ms + added_ms}


def test_with_no_answers_the_car_keeps_its_lane_and_those_for_an_earlier_episode_never_steer():
    pilot = SlowPilot(1e6)
    live = LiveDrive(DriveSettings(), pilot, None)
    first = live.episode(SEED)
    pilot.coming = [each._replace(at_s=pilot.clock_s) for each in pilot.coming]
    assert live.episode(SEED) == first
    assert first.reward == pytest.approx(sum(drive(Highway(), lambda _: Action.KEEP, SEED).rewards))
    assert f"0 of {first.decisions} actions came." in describe([first])


@pytest.mark.parametrize(("real_time", "each_ms"), [(True, DECISION_MS), (False, 150)])
def test_the_film_names_an_action_only_once_it_has_come(real_time, each_ms):
    pilot, captions = SlowPilot(150), []
    trip = LiveDrive(DriveSettings(real_time=real_time), pilot, lambda _, text: captions.append(text)).episode(SEED)
    assert [each.split("\n")[1].split()[0] for each in captions[:7]] == ["no", *["LEFT"] * 5, "FASTER"]
    assert pilot.clock_s == pytest.approx(trip.decisions * each_ms / 1e3)
