import pytest

from tandem.policy.auto import AutoSelector
from tandem.policy.selector import Observation
from tests.policy.toy import STEP_MS, ladder_of, toy_bundle


def choose(slowdown=1, accuracy=(), by_age=(), max_exit="", can_offload=True, **observed):
    selector = AutoSelector(ladder_of(toy_bundle(accuracy, by_age), max_exit=max_exit))
    step_ms = {step: ms * slowdown for step, ms in STEP_MS.items()}
    return selector.choose(Observation(90, step_ms, can_offload=can_offload, **observed))


@pytest.mark.parametrize(("slowdown", "name"), [(1, "exit3"), (6, "exit2"), (12, "exit1"), (100, "exit1")])
def test_a_slower_device_takes_an_earlier_exit(slowdown, name):
    assert choose(slowdown, can_offload=False).name == name


def test_a_frame_that_has_waited_takes_an_earlier_exit():
    assert choose(can_offload=False, age_ms=80).name == "exit2"


@pytest.mark.parametrize(("accuracy", "name"), [(0.809, "exit3"), (0.82, "jpeg")])
def test_a_vehicle_never_offloads_for_noise(accuracy, name):
    assert choose(accuracy={"jpeg": accuracy}).name == name


def test_among_equals_the_fewest_bytes_win():
    assert choose(slowdown=6).name == "split2"


@pytest.mark.parametrize(
    ("observed", "name"),
    [
        ({}, "jpeg"),
        ({"rate_bps": 1e6, "rtt_ms": 20}, "split1"),
        ({"rate_bps": 2e6}, "jpeg"),
        ({"rate_bps": 2e6, "payload_scale": 3}, "split1"),
        ({"rate_bps": 5e4}, "exit1"),
        ({"rtt_ms": 90}, "exit1"),
        ({"edge_queue_ms": 90}, "exit1"),
        ({"edge_scales": {"exit3": 50}}, "exit1"),
        ({"can_offload": False}, "exit1"),
    ],
)
def test_a_weak_vehicle_sends_what_link_and_server_allow(observed, name):
    chosen = choose(max_exit="exit1", **observed)
    assert (chosen.name, chosen.exit, chosen.wait_ms) == (name, "exit1", 0 if name == "exit1" else 90)


@pytest.mark.parametrize(("slowdown", "fallback"), [(1, "exit3"), (6, "exit2"), (12, "exit1")])
def test_the_fallback_is_the_deepest_exit_that_fits(slowdown, fallback):
    chosen = choose(slowdown, accuracy={"jpeg": 0.9})
    assert (chosen.name, chosen.exit) == ("jpeg", fallback)


def test_a_vehicle_too_slow_for_any_exit_still_offloads():
    assert choose(slowdown=30).name == "jpeg"


def test_a_vehicle_keeps_up_with_a_camera_whose_answers_age_quickly():
    assert choose(3, by_age=[(0, 0.8), (50, 0.3)], can_offload=False, frame_interval_ms=33).name == "exit2"


def test_a_vehicle_drops_frames_where_old_answers_stay_good():
    assert choose(3, by_age=[(0, 0.8), (100, 0.78)], can_offload=False, frame_interval_ms=33).name == "exit3"
