import random

import numpy as np
import pytest

from tandem.link import wire
from tandem.link.wire import Reply, Status
from tests.policy.toy import BYTES
from tests.vehicle.world import EDGE_LABEL, LOCAL_LABEL, World, classification


def names(outcomes):
    return {each.strategy.name for each in outcomes}


def sources(outcomes):
    return {(each.answered_by, each.fallback) for each in outcomes}


def assert_every_frame_was_answered_in_time(world):
    world.wait(0.2)
    assert [each.frame.index for each in world.outcomes] == list(range(world.path.health().frames))
    assert max(each.age_ms for each in world.outcomes) <= 100


def test_an_outcome_tells_how_its_frame_was_answered():
    (outcome,) = World(strategy="split1").drive(1, fps=1)
    assert (outcome.context, outcome.answer.label, outcome.answered_by) == ("context 0", EDGE_LABEL, "edge")
    assert outcome.bytes_sent == BYTES["split1"] + 21
    assert outcome.age_ms == pytest.approx(4.5 + 20 + 2, abs=0.1)
    assert (outcome.stage_ms["stage1"], outcome.stage_ms["edge_work"]) == (3, 2)
    assert outcome.stage_ms["network"] == pytest.approx(20, abs=0.1)


def test_the_request_leaves_before_the_local_exit_is_computed():
    world = World(strategy="split1")
    world.drive(1, fps=1)
    (sent_s,) = [at_s for at_s, method, _ in world.calls if method == wire.FINISH]
    assert [step for at_s, step in world.steps if at_s >= sent_s] == ["stage2", "stage3", "exit3", "read"]


def test_the_edge_is_told_the_time_that_is_left_after_the_round_trip():
    world = World(strategy="split1")
    world.drive(1, fps=1)
    assert world.requests()[0].time_left_ms == pytest.approx(90 - 4.5 - 20, abs=0.1)


def test_waits_overlap_later_frames():
    world = World(strategy="split1")
    world.rtt_ms = 70
    assert sources(world.drive(2, fps=30)) == {("edge", None)}
    assert_every_frame_was_answered_in_time(world)


def test_a_deadline_is_kept_while_the_next_frame_is_computed():
    world = World(strategy="split1", max_exit="exit1")
    world.slowdown, world.rtt_ms = 10, 150
    world.wait(4)
    assert sources(world.drive(2)) == {("vehicle", "late")}
    assert_every_frame_was_answered_in_time(world)


def test_the_edges_answer_does_not_wait_for_a_slow_fallback():
    world = World(strategy="jpeg")
    world.slowdown = 20
    (outcome,) = world.drive(1, fps=1)
    assert outcome.answered_by == "edge" and outcome.age_ms < 60


def test_a_wait_that_ran_out_before_the_payload_was_ready_sends_nothing():
    world = World(strategy="split1")
    world.slowdown = 30
    assert sources(world.drive(1, fps=1)) == {("vehicle", "late")}
    assert world.requests() == []


def test_a_slow_model_takes_the_newest_frame_so_age_stays_bounded():
    world = World(has_edge=False, strategy="exit1")
    world.slowdown = 40
    outcomes = world.drive(5, fps=30)
    health = world.path.health()
    assert max(each.age_ms for each in outcomes) <= 200 + 34
    assert health.answered + health.dropped == health.frames == 150
    assert (health.overdue, health.state) == (len(outcomes), "degraded")


def test_a_slow_device_takes_an_earlier_exit_and_goes_back():
    world = World(has_edge=False)
    for slowdown, name in [(1, "exit3"), (6, "exit2"), (12, "exit1"), (1, "exit3")]:
        world.slowdown = slowdown
        world.drive(1.5, fps=10)
        assert names(world.drive(1, fps=10)) == {name}
    assert sources(world.outcomes) == {("vehicle", None)}


@pytest.mark.parametrize(
    ("respond", "cause"),
    [
        (lambda request: b"\1\2\3", "malformed"),
        (lambda request: Reply(Status.ANSWERED, request.frame, 0, 0, classification(99)).encode(), "malformed"),
        (lambda request: Reply(Status.ANSWERED, request.frame + 1, 0, 0, classification(1)).encode(), "malformed"),
        (lambda request: Reply(Status.SKIPPED, request.frame, 1, 0, b"").encode(), "edge_busy"),
        (lambda request: Reply.refusing(Status.UNKNOWN_TAIL, request.frame, "no").encode(), "refused"),
        (lambda request: None, "link_down"),
    ],
)
def test_a_reply_that_is_of_no_use_falls_back_at_once_and_is_counted(respond, cause):
    world = World(strategy="split1")
    world.respond = respond
    (outcome,) = world.drive(1, fps=1)
    assert (outcome.answer.label, outcome.fallback) == (LOCAL_LABEL, cause)
    assert outcome.age_ms < 30
    assert world.path.health().fallbacks == {cause: 1}


def test_an_edge_that_refuses_is_asked_only_now_and_then():
    world = World(max_exit="exit1")
    accept = world.respond
    world.respond = lambda request: Reply.refusing(Status.UNKNOWN_TAIL, request.frame, "wrong bundle").encode()
    assert sources(world.drive(5)) == {("vehicle", "refused")}
    assert len(world.requests()) <= 5
    assert world.path.health().cause == "edge refuses: wrong bundle"
    world.respond = accept
    assert sources(world.drive(2)[-5:]) == {("edge", None)}


@pytest.mark.parametrize("dark_s", [0.2, 0.9, 3.3, 30])
@pytest.mark.parametrize("requirements", [{"max_exit": "exit1"}, {"strategy": "split1"}])
def test_a_blackout_costs_no_frame_and_the_edge_is_back_within_two_seconds(dark_s, requirements):
    world = World(**requirements)
    before = names(world.drive(2))
    world.is_dark = True
    assert {each.answered_by for each in world.drive(dark_s)} == {"vehicle"}
    world.is_dark = False
    world.drive(2)
    after = world.drive(2)
    assert (sources(after), names(after)) == ({("edge", None)}, before)
    assert_every_frame_was_answered_in_time(world)
    assert world.path.health().state == "ok"


def test_after_a_time_out_only_probes_are_sent():
    world = World(max_exit="exit1")
    world.is_dark, start_s = True, world.now_s
    outcomes = world.drive(10, fps=30)
    assert len(world.requests(start_s)) <= 3
    assert world.open_calls == [wire.PROBE]
    assert sources(outcomes[30:]) == {("vehicle", "link_down")}
    assert max(each.age_ms for each in outcomes[30:]) < 6
    assert world.path.health().cause == "edge unreachable: timed out"


def test_the_strategy_follows_the_links_rate_down_and_up():
    world = World(max_exit="exit1")
    for rate_bps, name in [(1e8, "jpeg"), (1e6, "split1"), (1e8, "jpeg")]:
        world.rate_bps = rate_bps
        world.drive(5)
        outcomes = world.drive(10)
        assert (names(outcomes), sources(outcomes)) == ({name}, {("edge", None)})
    assert_every_frame_was_answered_in_time(world)


def test_jitter_on_small_requests_does_not_hide_for_ever_that_the_link_has_widened():
    world = World(max_exit="exit1")
    world.rate_bps, world.jitter_ms = 1e6, 7
    assert names(world.drive(5)[-30:]) == {"split1"}
    world.rate_bps = 1e8
    assert names(world.drive(20)[-30:]) == {"jpeg"}


def test_trying_a_larger_payload_on_a_thin_link_costs_few_of_the_edges_answers():
    world = World(max_exit="exit1")
    world.rate_bps = 1e6
    outcomes = world.drive(90)
    assert world.path.health().from_edge > 0.98 * len(outcomes)


def test_a_link_too_thin_for_any_payload_is_mostly_left_alone():
    world = World(max_exit="exit1")
    world.rate_bps = 4e4
    outcomes = world.drive(30)
    assert len(world.requests()) < 0.15 * len(outcomes)
    assert_every_frame_was_answered_in_time(world)


def test_a_busy_edge_is_spared_and_then_tried_again():
    world = World(max_exit="exit1")
    accept = world.respond
    world.respond = lambda request: Reply(Status.SKIPPED, request.frame, 0, 500, b"").encode()
    outcomes = world.drive(5)
    assert len(world.requests()) < 0.1 * len(outcomes)
    world.respond = accept
    assert sources(world.drive(2)[-5:]) == {("edge", None)}


def test_a_vehicle_with_nothing_to_gain_sends_no_frame_and_counts_no_fallback():
    world = World()
    world.drive(2)
    world.is_dark = True
    world.drive(3)
    assert (names(world.outcomes), sources(world.outcomes)) == ({"exit3"}, {("vehicle", None)})
    assert world.requests() == []


def test_a_spent_budget_stops_all_traffic_until_it_is_renewed():
    world = World(strategy="split1")
    world.meter.left_bytes = 10_000
    world.drive(2)
    calls = len(world.calls)
    assert sources(world.drive(3)) == {("vehicle", "budget")}
    assert len(world.calls) == calls
    assert "budget spent" in world.path.health().cause
    world.meter.left_bytes = 10**9
    assert sources(world.drive(1)) == {("edge", None)}


def test_a_bad_frame_is_skipped_counted_and_warned_of_once(caplog):
    world = World(strategy="split1")
    assert world.drive(0.4, fps=10, image=np.zeros((4, 4))) == []
    assert len(world.drive(0.1, fps=10)) == 1
    assert (world.path.health().bad_frames, world.path.health().state) == (4, "degraded")
    assert len(caplog.records) == 1 and "float64" in caplog.text


def test_a_local_answer_never_overtakes_an_earlier_frame():
    world = World(strategy="split1")
    world.rtt_ms = 70
    world.drive(0.01, fps=100)
    world.path.use(world.own(strategy="exit1"))
    world.drive(0.01, fps=100)
    assert world.outcomes == []
    world.wait(0.1)
    assert [each.answered_by for each in world.outcomes] == ["edge", "vehicle"]


def test_a_frame_in_flight_finishes_on_its_own_model_and_a_swap_loses_none():
    world = World(strategy="split1")
    world.rtt_ms = 70
    world.drive(1, fps=30)
    assert len(world.outcomes) < 30
    world.path.use(world.own("new", strategy="jpeg"))
    world.drive(1, fps=30)
    assert_every_frame_was_answered_in_time(world)
    assert [each.bundle_id for each in world.outcomes] == [world.bundle.id] * 30 + ["new"] * 30
    assert sources(world.outcomes) == {("edge", None)}


def test_a_refusal_of_the_old_bundle_does_not_degrade_the_new_one_for_good():
    world = World(strategy="split1")
    world.respond = lambda request: Reply.refusing(Status.UNKNOWN_TAIL, request.frame, "wrong bundle").encode()
    world.drive(0.01, fps=100)
    world.path.use(world.own("new"))
    world.drive(6)
    assert world.path.health().state == "ok"


def test_privacy_stops_all_traffic_at_once_and_local_answers_go_on():
    world = World(strategy="jpeg")
    world.drive(0.01, fps=100)
    world.path.set_private(True)
    calls = len(world.calls)
    world.drive(3)
    assert (len(world.calls), world.disconnects, sources(world.outcomes)) == (calls, 1, {("vehicle", "privacy")})
    assert (world.path.health().state, world.path.health().cause) == ("degraded", "privacy: offloading is suspended")
    world.path.set_private(False)
    assert sources(world.drive(3)[-20:]) == {("edge", None)}
    assert_every_frame_was_answered_in_time(world)


def test_a_frame_from_a_private_time_never_leaves():
    world = World(strategy="jpeg")
    world.path.set_private(True)
    world.show()
    world.wait(0.001)
    world.path.set_private(False)
    world.path.tick()
    world.wait(0.05)
    assert (sources(world.drive(0.1, fps=0)), world.requests()) == ({("vehicle", "privacy")}, [])


def test_a_frame_that_is_being_encoded_when_privacy_starts_stays():
    world = World(strategy="split1")
    world._at(world.now_s + 0.002, lambda: world.path.set_private(True))
    assert (sources(world.drive(1, fps=1)), world.requests()) == ({("vehicle", "privacy")}, [])


def test_closing_answers_the_frames_that_are_left():
    world = World(strategy="split1")
    world.drive(0.01, fps=100)
    world.show()
    world.path.close()
    assert [each.fallback for each in world.outcomes] == ["link_down"] * 2


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_link_does_each_frame_has_one_outcome_in_order_and_in_time(seed):
    rng, world = random.Random(seed), World(accuracy={"jpeg": 0.9, "split1": 0.85})
    for _ in range(60):
        world.rtt_ms, world.rate_bps = rng.choice([5, 40, 80, 300]), rng.choice([5e4, 1e6, 1e8])
        world.is_dark = rng.random() < 0.15
        world.drive(rng.choice([0.1, 0.4, 2]), fps=30)
        assert world.open_calls.count(wire.FINISH) <= 12
    assert_every_frame_was_answered_in_time(world)
    assert {each.answered_by for each in world.outcomes} == {"edge", "vehicle"}


def test_a_selector_is_told_the_last_latency_and_link_time():
    world = World(strategy="split1")
    world.drive(1)
    seen = world.path._observer.observation({}, 90, 0, True, world.path._clock())
    assert (seen.latency_ms, seen.link_ms) == pytest.approx((4.5 + 20 + 2, 20), abs=0.1)


def test_a_shorter_deadline_is_kept_although_an_earlier_frame_could_wait_longer():
    world = World(strategy="split1", deadline_ms=2000)
    world.jitter_ms = 1500
    world.drive(1 / 15)
    world.path.use(world.own(strategy="split1"))
    world.drive(2)
    first, *later = world.outcomes
    assert first.answered_by == "vehicle" and max(each.age_ms for each in later) <= 100
