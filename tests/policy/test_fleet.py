import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.core.errors import InputError
from tandem.policy.auto import AutoSelector
from tandem.policy.fleet import fleet_selector
from tandem.policy.fleet_policy import FleetPolicy
from tandem.policy.guard import Guarded
from tandem.policy.selector import Observation
from tests.policy.toy import STEP_MS, ladder_of, toy_bundle, toy_detector

GOOD = Observation(90, STEP_MS, frame_interval_ms=100, can_offload=True, rtt_ms=20, rate_bps=40e6)
GOOD = replace(GOOD, edge_scales={"exit3": 1.0})
SHARED, PAPER = FleetPolicy(idle_mbps=40), FleetPolicy(latency_weight=1, accuracy_weight=0.15, stands_in=False)
DETECTOR, CLASSIFIER = toy_detector(has_memory=True), toy_bundle({"jpeg": 0.9})


def drive(selector, seen, frames=200, from_s=0.0):
    chosen, since_ms = [], math.inf
    for number in range(frames):
        chosen.append(selector.choose(replace(seen, since_sent_ms=since_ms, at_s=from_s + number / 10)))
        since_ms = 100 + (since_ms if chosen[-1].kind == "local" else 0)
    return chosen


def sent(chosen):
    return sum(each.kind != "local" for each in chosen) / len(chosen)


def tandem(policy=SHARED, bundle=DETECTOR, seed=0, **requirements):
    return fleet_selector(ladder_of(bundle, **requirements), policy, seed)


@pytest.mark.parametrize("bundle", [DETECTOR, CLASSIFIER])
@pytest.mark.parametrize("changes", [{}, {"budget_bytes_per_s": 30e3}, {"rtt_ms": 150}, {"edge_queue_ms": 2}])
def test_with_no_congestion_it_chooses_as_auto_does(bundle, changes):
    seen = replace(GOOD, **changes)
    assert drive(tandem(bundle=bundle), seen, 30) == drive(AutoSelector(ladder_of(bundle)), seen, 30)


def test_a_longer_queue_slows_the_pace_by_less_than_whole_frames():
    shares = [sent(drive(tandem(), replace(GOOD, edge_queue_ms=ms))[50:]) for ms in (0, 10, 25, 60)]
    assert shares[0] == 1 > shares[1] > shares[2] > 0.5 > shares[3] > 0


def test_the_pace_comes_back_once_the_crowd_has_gone():
    drive(selector := tandem(), replace(GOOD, edge_queue_ms=200, rate_bps=2e6))
    assert sent(drive(selector, GOOD, 400, from_s=20)[-50:]) == 1


def test_in_a_crowded_cell_vehicles_go_over_to_a_thin_rung_one_by_one():
    bundle = toy_detector({"split2": 0.86})

    def thin(rate_bps):
        lasts = [drive(tandem(bundle=bundle, seed=seed), replace(GOOD, rate_bps=rate_bps), 12) for seed in range(12)]
        return sum(any(each.name == "split2" for each in last[-4:]) for last in lasts)

    counts = [thin(rate_bps) for rate_bps in (40e6, 12e6, 7e6, 2e6)]
    assert counts == sorted(counts) and (counts[0], counts[-1]) == (0, 12) and len(set(counts)) > 2


@pytest.mark.parametrize(("policy", "bundle"), [(SHARED, DETECTOR), (FleetPolicy(latency_weight=0.01), CLASSIFIER)])
def test_it_keeps_to_the_edges_share_the_budget_and_max_exit(policy, bundle):
    assert sent(drive(tandem(policy, bundle), GOOD)) == 1
    assert 0 < sent(drive(tandem(policy, bundle), replace(GOOD, shares_ms={"exit3": 250}))) <= 0.4
    assert 0 < sent(drive(tandem(policy, bundle), replace(GOOD, budget_bytes_per_s=30e3))) * 10 * 10_500 <= 30e3
    assert sent(drive(tandem(policy, bundle), replace(GOOD, can_offload=False))) == 0
    assert {each.exit for each in drive(tandem(policy, bundle, max_exit="exit1"), GOOD)} == {"exit1"}


def test_the_papers_reward_trades_accuracy_for_latency_by_its_weights():
    seen = Observation(20, STEP_MS, frame_interval_ms=50, can_offload=True, rate_bps=10e6, min_accuracy=0.8)
    assert tandem(PAPER, CLASSIFIER).choose(seen).name == "split1"
    assert tandem(PAPER.model_copy(update={"accuracy_weight": 5}), CLASSIFIER).choose(seen).name == "jpeg"
    assert tandem(PAPER, CLASSIFIER).choose(replace(seen, rate_bps=1e4)).kind == "local"


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    policy=st.sampled_from([SHARED, PAPER, FleetPolicy(edge_gain=1000, edge_power=4, air_gain=1000, idle_mbps=1e6)]),
    bundle=st.sampled_from([DETECTOR, CLASSIFIER]),
    seen=st.builds(
        replace,
        st.just(GOOD),
        deadline_ms=st.floats(1, 9000),
        frame_interval_ms=st.sampled_from([0.0, 5.0, 100.0, math.inf]),
        can_offload=st.booleans(),
        rate_bps=st.floats(100, 1e9) | st.just(math.inf),
        edge_queue_ms=st.floats(0, 1e6),
        shares_ms=st.dictionaries(st.just("exit3"), st.floats(0.001, 4e6)),
        budget_bytes_per_s=st.sampled_from([0.0, 10.0, 3e4, math.inf]),
        since_sent_ms=st.floats(0, 1e4) | st.just(math.inf),
    ),
)
def test_whatever_it_sees_the_guard_finds_no_fault(policy, bundle, seen):
    guard = Guarded(ladder_of(bundle), lambda ladder: fleet_selector(ladder, policy, 0))
    for at_s in (0, 0, 0.1, 1e6, 5):
        guard.choose(replace(seen, at_s=at_s))
    assert guard.last_fault == ""


def test_a_policy_survives_its_file_and_a_bad_one_is_refused():
    assert FleetPolicy.decode(SHARED.encode()) == SHARED
    for content in (b"", b"\xff", b'{"format": 2}', b'{"edge_gain": NaN}', b'{"damping_s": 0}', b" " * 20_000 + b"{}"):
        with pytest.raises(InputError, match="fleet policy"):
            FleetPolicy.decode(content)
