import pytest

from tandem.core.answers import Detections
from tandem.link.pretrained import encode_boxes
from tandem.link.wire import Reply, Status
from tests.vehicle.world import World

NOTHING = encode_boxes(Detections.empty(("person",)), (1, 1))


def borrowing(work_ms=300):
    world = World(has_bundle=False)
    world.jitter_ms = work_ms
    world.respond = lambda request: Reply(Status.ANSWERED, request.frame, 0, work_ms, NOTHING).encode()
    return world


def test_late_answers_are_published_in_order_and_no_frame_is_sent_only_to_queue():
    world = borrowing()
    world.drive(10)
    health, indices = world.path.health(), [each.frame.index for each in world.outcomes]
    assert len(indices) >= 28 and indices == sorted(indices) and len(world.requests()) <= len(indices) + 1
    assert max(each.age_ms for each in world.outcomes) < 330
    assert (health.state, health.overdue, health.bundle_id) == ("degraded", len(indices), "")
    world.wait(1)
    assert world.path.health().answered + world.path.health().dropped == 150


def test_a_quick_model_far_away_answers_every_frame():
    world = borrowing(work_ms=10)
    world.rtt_ms = 75
    world.drive(3)
    assert len(world.drive(2)) == 30 and world.path.health().overdue == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"is_dark": True}, "no model, and edge unreachable"),
        ({"jitter_ms": 2100}, "no model, and no answer from the edge"),
        ({"respond": lambda request: Reply(Status.ANSWERED, request.frame, 0, 1, b"?").encode()}, "no answer"),
        ({"respond": lambda request: Reply.refusing(Status.UNKNOWN_TAIL, 0, "no").encode()}, "edge refuses: no"),
    ],
)
def test_without_the_edges_answers_nothing_is_published_and_health_says_why(change, cause):
    world = borrowing()
    world.drive(1)
    vars(world).update(change)
    world.drive(0.4)
    assert world.drive(6) == []
    assert world.path.health().state == "blind" and cause in world.path.health().cause


def test_an_edge_that_skips_is_not_flooded():
    world = borrowing(work_ms=0)
    world.respond = lambda request: Reply(Status.SKIPPED, request.frame, 0, 1000, b"").encode()
    world.drive(5)
    assert len(world.requests()) <= 5


def test_the_first_bundle_takes_over_after_the_edges_last_answer_and_none_of_its_frames_is_late():
    world = borrowing()
    world.drive(0.1, fps=10)
    world.path.use(world.own(strategy="exit1"))
    world.drive(1)
    first, *later = world.outcomes
    assert (first.frame.index, first.answered_by) == (0, "edge")
    assert [each.frame.index for each in later] == list(range(later[0].frame.index, 16))
    assert max(each.age_ms for each in later) < 10
