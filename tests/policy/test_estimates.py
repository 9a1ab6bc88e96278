import pytest

from tandem.bundle.profile import StrategyProfile
from tandem.link.wire import Reply
from tandem.policy.estimates import StepTimes
from tandem.policy.observer import Observer
from tests.policy.toy import STEP_MS

EXIT1 = ("prepare", "stage1", "exit1", "read")


def after(*slowdowns):
    times = StepTimes()
    times.include(STEP_MS)
    for slowdown in slowdowns:
        times.observe({step: STEP_MS[step] * slowdown for step in EXIT1}, 0)
    return times


def test_the_steps_in_use_tell_the_time_of_the_others():
    assert after(*[4] * 11).estimate(0)["stage3"] == pytest.approx(4 * STEP_MS["stage3"])


def test_a_spike_changes_nothing():
    assert after(1, 1, 1, 500).estimate(0) == pytest.approx(STEP_MS)


def test_a_large_frame_does_not_make_the_device_seem_slow():
    times = after()
    times.observe({step: STEP_MS[step] for step in EXIT1} | {"prepare": 20}, 0)
    assert times.estimate(0) == pytest.approx(STEP_MS | {"prepare": 20})


def test_steps_measured_later_under_load_are_scaled_back():
    times = StepTimes()
    times.include({step: STEP_MS[step] for step in EXIT1})
    times.include({step: 3 * ms for step, ms in STEP_MS.items()})
    assert times.estimate(0) == pytest.approx(STEP_MS)


def test_a_heavy_tail_that_is_too_slow_is_remembered_for_long_and_hides_no_other():
    observer = Observer()
    light = StrategyProfile(accuracy=1, bytes=1, vehicle_flops=0, edge_flops=10**8, vehicle_ms=1, edge_ms=3)
    observer.observe_edge("large", light.model_copy(update={"edge_flops": 10**11}), Reply.skipping(0, 0, 300), now_s=0)
    observer.observe_edge("exit3", light, Reply.skipping(0, 0, 6), now_s=0)
    scales = [observer.observation({}, 100, 0, True, now_s).edge_scales for now_s in (1, 10, 20)]
    assert scales == [{"large": 100, "exit3": 2}, {"large": 100, "exit3": 0}, {"large": 0, "exit3": 0}]
