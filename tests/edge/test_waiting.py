from collections import Counter

import pytest

from tandem.edge.shares import Shares
from tandem.edge.waiting import FairQueue
from tandem.link.pacing import MAX_IN_FLIGHT


@pytest.fixture
def filled(jobs, monkeypatch):
    monkeypatch.setattr("tandem.edge.waiting.STALE_MS", 1e6)

    def fill(limit, vehicles, **fields):
        queue = FairQueue(limit)
        for vehicle in vehicles:
            queue.put(jobs.new(vehicle, **fields))
        return queue

    return fill


def test_vehicles_take_turns(filled):
    queue = filled(10, "aaabbc")
    assert [queue.take().request.frame for _ in range(6)] == [0, 3, 5, 1, 4, 2]


def test_turns_are_of_work_time_and_not_of_requests(jobs):
    queue, costs_ms, served_ms = FairQueue(10), {"a": 400, "b": 100, "c": 50}, Counter()
    for vehicle, cost_ms in costs_ms.items():
        queue.put(jobs.new(vehicle, cost_ms=cost_ms))
    for _ in range(130):
        job = queue.take()
        served_ms[job.vehicle] += job.cost_ms
        queue.put(jobs.new(job.vehicle, cost_ms=job.cost_ms))
    assert served_ms == {"a": 4000, "b": 4000, "c": 4000}


def test_idling_earns_a_vehicle_no_head_start(filled, jobs):
    queue = filled(99, "a" * 10, cost_ms=10)
    assert [queue.take().vehicle for _ in range(6)] == list("aaaaaa")
    for _ in range(4):
        queue.put(jobs.new("b", cost_ms=10))
    assert "".join(queue.take().vehicle for _ in range(6)) == "bababa"


def test_slow_work_takes_each_cameras_newest_frame_and_the_rest_are_told_their_share(jobs):
    queue = FairQueue(99)
    for stream in (1, 2, 1, 2, 1, 2):
        queue.put(jobs.new("a", stream=stream, cost_ms=1000))
    assert [queue.take().request.frame for _ in range(2)] == [4, 5]
    assert {frame: each.share_ms for frame, each in jobs.replies().items()} == dict.fromkeys(range(4), 1000)


def test_a_request_that_would_be_late_is_skipped_at_once_and_is_no_load(jobs):
    queue = FairQueue(99)
    queue.put(jobs.new("a", left_ms=100, cost_ms=4000, expected_ms=4000))
    reply = jobs.replies()[0]
    assert (len(queue), queue.load(), reply.work_ms, reply.share_ms) == (0, 0, 4000, 0)


def test_a_vehicle_that_floods_loses_only_its_own_oldest_requests(filled, jobs):
    queue = filled(100, "b" + "a" * 50)
    assert (len(queue), list(jobs.replies())) == (1 + MAX_IN_FLIGHT, list(range(1, 51 - MAX_IN_FLIGHT)))


def test_a_full_queue_takes_room_from_the_vehicle_with_the_most(filled, jobs):
    assert (len(filled(4, "baaacd")), list(jobs.replies())) == (4, [1, 2])


def test_closing_leaves_no_caller_waiting(filled, jobs):
    queue = filled(4, "ab")
    queue.close()
    queue.put(jobs.new("c"))
    assert (queue.take(), list(jobs.replies())) == (None, [0, 1, 2])


def asked(costs_ms, workers=2):
    shares = Shares(workers)
    for tick in range(500):  # 50 a second
        for vehicle, cost_ms in costs_ms.items():
            shares.ask(vehicle, cost_ms, tick / 50)
    return shares


def test_a_modest_vehicle_keeps_all_that_it_asks_for_and_the_others_share_the_rest():
    shares = asked({"modest": 8, "b": 100, "c": 400})  # 0.4 of a worker, which leaves 0.8 each
    assert [shares.share_ms("b", 100, 10), shares.share_ms("c", 400, 10)] == pytest.approx([125, 500], rel=0.02)
    assert shares.share_ms("modest", 8, 10) < 20
    assert shares.share_ms("c", 400, 15) == 0


def test_a_lane_that_is_nearly_full_keeps_its_vehicles_and_warns_newcomers_off():
    shares = asked({"a": 32})
    assert shares.share_ms("a", 32, 10) == 0 < shares.share_ms("newcomer", 32, 10)
