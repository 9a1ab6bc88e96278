import pytest

from tandem.link import wire
from tandem.link.wire import Reply, Status
from tests.policy.toy import KEY_BYTES, toy_detector
from tests.vehicle.test_path import assert_every_frame_was_answered_in_time, sources
from tests.vehicle.world import EDGE_LABEL, World


def detecting(has_memory=False, **options):
    return World(bundle=toy_detector({"split2": 0.85}, has_memory), **options)


def helped(outcomes):
    return sum(EDGE_LABEL in each.answer.labels for each in outcomes) / len(outcomes)


def keys(world):
    return [number for number, each in enumerate(world.requests()) if len(each.payload) == KEY_BYTES]


@pytest.mark.parametrize(("requirements", "fallback"), [({}, None), ({"strategy": "jpeg"}, "late")])
def test_answers_that_take_longer_than_the_deadline_reach_later_frames(requirements, fallback):
    world = detecting(**requirements)
    world.rtt_ms = 150
    world.drive(5)
    outcomes = world.drive(2)
    assert (helped(outcomes), sources(outcomes)) == (1, {("vehicle", fallback)})
    assert all(60 < each.carried_ms < 210 and each.stage_ms["network"] >= 150 for each in outcomes)
    assert len({tuple(each.answer.track_ids) for each in outcomes}) == 1
    assert world.path.health().carried > 90 and world.path.health().from_edge == 0
    assert_every_frame_was_answered_in_time(world)


def test_an_answer_in_time_is_the_edges_and_not_carried():
    outcomes = detecting().drive(1)
    assert {(each.answered_by, each.carried_ms) for each in outcomes} == {("edge", None)}


def test_a_slow_edge_gets_one_request_at_a_time_and_still_helps():
    world = detecting()
    world.work_ms = 400
    world.drive(3)
    start_s, outcomes = world.now_s, world.drive(10)
    assert 15 <= len(world.requests(start_s)) <= 25
    assert all(each.carried_ms for each in outcomes) and helped(outcomes) > 0.1
    assert world.path.health().state == "ok"
    assert_every_frame_was_answered_in_time(world)


def test_a_share_is_kept_and_later_tried_again():
    world = detecting()
    serve, world.respond = world.respond, lambda request: Reply.skipping(request.frame, 0, 2, share_ms=330).encode()
    world.drive(1 / 15)
    world.respond = serve
    world.drive(4)
    assert 10 <= len(world.requests()) <= 14
    assert sources(world.drive(3)[-15:]) == {("edge", None)}


@pytest.mark.parametrize("bytes_per_s", [5e3, 6e4])
def test_the_data_lasts_for_the_driving_that_is_left(bytes_per_s):
    world = detecting(driving_left_s=lambda: 1e5)
    world.meter.left_bytes = budget = round(1e5 * bytes_per_s)
    outcomes = world.drive(60, fps=10)
    assert (budget - world.meter.left_bytes) / 60 == pytest.approx(bytes_per_s, rel=0.15)
    assert helped(outcomes) > 0.9


def test_a_link_that_narrows_is_not_jammed_and_its_width_is_found_again():
    world = detecting()
    world.drive(2)
    world.rate_bps = 1.5e5
    world.drive(4)
    assert sum(each.answered_by == "edge" for each in world.drive(4)) > 50
    world.rate_bps = 1e8
    world.drive(2)
    assert {(each.strategy.name, each.answered_by) for each in world.drive(1)} == {("jpeg", "edge")}


@pytest.mark.parametrize("dark_s", [0.2, 0.9, 78])
def test_an_outage_costs_no_frame_and_a_stream_starts_again_within_two_seconds(dark_s):
    world = detecting(has_memory=True)
    world.drive(2)
    world.is_dark = True
    world.drive(dark_s, fps=15 if dark_s < 1 else 4)
    world.is_dark = False
    world.drive(2)
    assert sources(world.drive(1)) == {("edge", None)}
    assert len(keys(world)) >= 2
    assert_every_frame_was_answered_in_time(world)


def test_one_key_frame_answers_all_the_replies_that_want_one():
    world = detecting(has_memory=True, strategy="jpeg")
    world.rtt_ms, serve, wanting = 150, world.respond, set(range(30, 33))
    world.wait(4)
    world.respond = lambda each: (
        Reply(Status.KEY_WANTED, each.frame, 0, 0, b"").encode() if each.frame in wanting else serve(each)
    )
    world.drive(4)
    assert keys(world) == [0, 33]


def test_a_skipped_request_leaves_the_stream_whole():
    world = detecting(has_memory=True, strategy="jpeg")
    world.respond = lambda request: Reply.skipping(request.frame, 0, 0).encode()
    world.drive(1)
    assert keys(world) == [0]


def test_a_payload_that_is_not_sent_restarts_the_stream():
    world = detecting(has_memory=True, strategy="jpeg")
    world.drive(1)
    world._at(world.now_s + 0.001, lambda: setattr(world.meter, "left_bytes", 0))
    assert sources(world.drive(0.1, fps=10)) == {("vehicle", "budget")}
    world.meter.left_bytes = 10**9
    world.drive(1)
    assert keys(world) == [0, 15] and wire.FINISH not in world.open_calls
