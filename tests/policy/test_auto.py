from dataclasses import replace

import pytest

from tandem.policy.auto import AutoSelector
from tandem.policy.ladder import Ladder
from tandem.policy.offers import offers_of
from tandem.policy.requirements import Requirements
from tandem.policy.selector import Observation
from tests.policy.toy import STEP_MS, ladder_of, toy_bundle, toy_detector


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
    assert choose(slowdown=6, accuracy={"jpeg": 0.791}).name == "split2"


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


def test_a_profile_whose_ages_were_scored_on_easier_frames_does_not_make_dropping_frames_free():
    old = [(0, 0.8), (50, 0.84), (100, 0.3)]
    assert choose(4, {"exit2": 0.77}, by_age=old, can_offload=False, frame_interval_ms=40).name == "exit2"


def plan(accuracy=(), has_memory=False, **observed):
    """For a detector at 20 frames a second, whose `jpeg` is ten points better than its best exit."""
    selector = AutoSelector(ladder_of(toy_detector(accuracy, has_memory)))
    return selector.choose(Observation(90, STEP_MS, frame_interval_ms=50, can_offload=True, **observed))


@pytest.mark.parametrize(("rtt_ms", "name", "wait_ms"), [(40, "jpeg", 90), (150, "jpeg", 0), (1200, "exit3", 0)])
def test_a_detector_sends_for_a_late_answer_and_does_not_wait_for_it(rtt_ms, name, wait_ms):
    chosen = plan(rtt_ms=rtt_ms)
    assert (chosen.name, chosen.exit, chosen.wait_ms) == (name, "exit3", wait_ms)


@pytest.mark.parametrize(("work_ms", "name"), [(400, "jpeg"), (800, "exit3")])
def test_a_slow_edge_is_used_only_while_its_answers_are_worth_its_time(work_ms, name):
    assert plan(rtt_ms=40, edge_scales={"exit3": work_ms / 2}).name == name


def test_a_frame_waits_for_an_earlier_frames_answer_only_as_long_as_that_takes():
    assert 50 < plan(rtt_ms=150, due_ms=50).wait_ms < 60
    assert plan(rtt_ms=150, due_ms=100).wait_ms == 0


@pytest.mark.parametrize(("thin_accuracy", "name"), [(0.83, "jpeg"), (0.895, "split2")])
def test_a_better_rung_every_third_frame_may_beat_a_thin_one_on_each(thin_accuracy, name):
    assert plan({"split2": thin_accuracy}, budget_bytes_per_s=75_000).name == name


@pytest.mark.parametrize(
    "limit",
    [
        {"budget_bytes_per_s": 75_000},
        {"rate_bps": 7.5e5},
        {"shares_ms": {"exit3": 150}},
        {"edge_scales": {"exit3": 70}},
    ],
)
def test_frames_are_sent_no_more_often_than_budget_link_and_edge_allow(limit):
    assert [plan(since_sent_ms=ms, **limit).name for ms in (50, 100, 150)] == ["exit3", "exit3", "jpeg"]


@pytest.mark.parametrize("observed", [{"backlog_ms": 40}, {"budget_bytes_per_s": 0}])
def test_nothing_is_sent_into_a_queue_or_beyond_the_allowance(observed):
    assert plan(**observed).name == "exit3"


def test_a_stream_is_kept_where_it_would_not_be_begun():
    close = {"accuracy": {"split2": 0.89}, "has_memory": True, "rate_bps": 2.2e6}
    assert (plan(**close).name, plan(**close, stream="jpeg").name) == ("split2", "jpeg")


@pytest.mark.parametrize(
    ("accuracy", "tail", "on_road", "name"),
    [
        ({"split2": 0.9}, "large", True, "jpeg"),
        ({"split2": 0.93}, "large", True, "split2"),
        ({"split2": 0.9}, "exit3", True, "split2"),
        ({"split2": 0.9}, "large", False, "split2"),
        ({"jpeg": 0.805}, "large", True, "exit3"),
    ],
)
def test_pixels_into_a_large_model_win_a_tie_with_learnt_features_but_not_with_the_exit(accuracy, tail, on_road, name):
    bundle = toy_detector(accuracy)
    *others, jpeg = bundle.manifest.strategies
    graphs = bundle.manifest.graphs | {"large": bundle.manifest.graphs["exit3"]}
    manifest = bundle.manifest.model_copy(update={"graphs": graphs, "strategies": (*others, replace(jpeg, tail=tail))})
    selector = AutoSelector(Ladder(manifest, bundle.profile, Requirements(), True, on_road))
    assert selector.choose(Observation(90, STEP_MS, frame_interval_ms=50, can_offload=True)).name == name


def test_a_streams_frames_grow_when_some_are_left_out():
    def first_ms(has_memory):
        observed = {"has_memory": has_memory, "stream": "jpeg", "budget_bytes_per_s": 75_000}
        return next(ms for ms in range(50, 1000, 50) if plan(since_sent_ms=ms, **observed).name == "jpeg")

    assert first_ms(False) == 150 < first_ms(True)


def test_a_rung_that_is_worse_and_costs_no_less_is_never_weighed():
    bundle = toy_bundle({"split2": 0.7})
    costlier = bundle.profile.strategies["split2"].model_copy(update={"bytes": 900})
    profile = bundle.profile.model_copy(update={"strategies": bundle.profile.strategies | {"split2": costlier}})
    ladders = ladder_of(bundle), Ladder(bundle.manifest, profile, Requirements(), has_edge=True)
    names = [[each.rung.name for each in offers_of(ladder)] for ladder in ladders]
    assert names == [["jpeg", "split1", "split2"], ["jpeg", "split1"]]
