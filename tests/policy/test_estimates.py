import pytest

from tandem.bundle.profile import StrategyProfile
from tandem.policy.estimates import LinkEstimate, StepTimes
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


def test_the_rate_is_what_requests_take_beyond_the_round_trip():
    link = LinkEstimate()
    link.observe_probe(40, 0)
    link.observe_request(5000, 80, True, 0)
    link.observe_request(200, 50, False, 0)
    assert link.rate_bps(0) == pytest.approx(1e6)


def test_one_slow_probe_is_ignored_and_one_quick_probe_is_believed():
    link, seen_ms = LinkEstimate(), []
    for round_trip_ms in (20, 20, 400, 400, 400, 400, 20):
        link.observe_probe(round_trip_ms, 0)
        seen_ms.append(link.rtt_ms)
    assert seen_ms == [20, 20, 20, 20, 400, 400, 20]


def test_a_payload_that_keeps_coming_late_is_tried_ever_less_often_but_never_given_up():
    link, tries_s = LinkEstimate(), []
    for now_s in range(16):
        if link.rate_bps(now_s) > 1e6:
            tries_s.append(now_s)
            link.observe_request(10_000, 400, True, now_s)
    assert tries_s == [0, 1, 3, 7, 11, 15]


def test_a_heavy_tail_that_is_too_slow_is_remembered_for_long_and_hides_no_other():
    observer = Observer()
    light = StrategyProfile(accuracy=1, bytes=1, vehicle_flops=0, edge_flops=10**8, vehicle_ms=1, edge_ms=3)
    observer.observe_edge("large", light.model_copy(update={"edge_flops": 10**11}), 0, 300, now_s=0)
    observer.observe_edge("exit3", light, 0, 6, now_s=0)
    scales = [observer.observation({}, 100, 0, True, now_s).edge_scales for now_s in (1, 10, 20)]
    assert scales == [{"large": 100, "exit3": 2}, {"large": 100, "exit3": 0}, {"large": 0, "exit3": 0}]
