from types import SimpleNamespace

import numpy as np
import pytest

from tandem.cell.fair_edge import FairEdge
from tandem.cell.fifo import fifo
from tandem.cell.uplink import Request, Uplink
from tandem.edge import waiting
from tandem.edge.shares import Shares


def one_queue(arrival_ms, work_ms, life_ms=1e12):
    arrival_ms = arrival_ms[:, None]
    done_ms, _ = fifo(arrival_ms, np.full(arrival_ms.shape, work_ms), arrival_ms + life_ms, np.zeros(1))
    return (done_ms - arrival_ms)[:, 0]


def requests_at(ready_ms, vehicles, transfer_ms, edge_ms=0.0, life_ms=1e12):
    columns = np.broadcast_arrays(ready_ms, np.arange(len(ready_ms)), vehicles, transfer_ms, edge_ms, life_ms)
    return [Request(*each) for each in zip(*(column.tolist() for column in columns), strict=True)]


def test_even_arrivals_never_wait_below_capacity_and_pile_up_above_it():
    arrival_ms = 10.0 * np.arange(100)
    assert one_queue(arrival_ms, 9.0) == pytest.approx(9.0)
    assert one_queue(arrival_ms, 12.0) == pytest.approx(12 + 2.0 * np.arange(100))


@pytest.mark.parametrize("load", [0.3, 0.7])
def test_poisson_arrivals_wait_as_pollaczek_and_khinchine_say(load):
    arrival_ms = np.random.default_rng(0).exponential(1 / load, 200_000).cumsum()
    assert one_queue(arrival_ms, 1.0).mean() - 1 == pytest.approx(load / 2 / (1 - load), rel=0.03)


def test_an_overloaded_queue_works_on_what_expires_and_finishes_nothing():
    taken_ms = one_queue(10.0 * np.arange(100), 12.0, life_ms=20)
    assert taken_ms[:5] == pytest.approx([12, 14, 16, 18, 20])
    assert np.isinf(taken_ms[5:]).all()


@pytest.mark.parametrize("seed", range(5))
def test_fifo_agrees_with_a_loop_over_tasks(seed):
    random = np.random.default_rng(seed)
    arrival_ms = random.exponential(1, (77, 4)).cumsum(0)
    work_ms, expiry_ms = random.exponential(1, (77, 4)), arrival_ms + random.uniform(1, 6, (77, 4))
    arrival_ms[random.random((77, 4)) < 0.2] = np.inf
    done_ms, last_free_ms = fifo(arrival_ms, work_ms, expiry_ms, first_free_ms := random.uniform(0, 5, 4))
    for queue in range(4):
        free_ms = latest_ms = first_free_ms[queue]
        for at_ms, work, expiry, done in zip(
            *(a[:, queue] for a in (arrival_ms, work_ms, expiry_ms, done_ms)), strict=True
        ):
            end_ms = max(at_ms, free_ms) + work
            assert done == pytest.approx(end_ms if end_ms <= expiry else np.inf)
            if at_ms < np.inf:
                latest_ms = max(latest_ms, expiry)
                free_ms = min(end_ms, latest_ms)
        assert last_free_ms[queue] == pytest.approx(free_ms)


def test_processor_sharing_stretches_transfers_of_any_size_alike():
    random, count = np.random.default_rng(0), 30_000
    requests = requests_at(
        random.exponential(2, count).cumsum(), np.arange(count) % 500, random.choice([0.2, 1.8], count)
    )
    _, passed = Uplink(500, False).carry(requests, 1e9)
    for size_ms in (0.2, 1.8):
        taken_ms = [at_ms - each.ready_ms for at_ms, each in passed if each.transfer_ms == size_ms]
        assert np.mean(taken_ms) == pytest.approx(size_ms / (1 - 0.5), rel=0.04)


@pytest.mark.parametrize("sharers", [0, 4])
def test_the_uplink_agrees_with_counting_what_is_left_of_each_transfer(sharers):
    random = np.random.default_rng(1)
    requests = requests_at(random.exponential(1, 200).cumsum(), random.integers(0, 4, 200), random.exponential(1, 200))
    uplink = Uplink(4, False)
    passed = [each for until in (7, 50, 51, 1e6) for each in uplink.carry(requests * (until == 7), until, sharers)[1]]
    now_ms, left_ms, expected = 0.0, {each: each.transfer_ms for each in requests}, {}
    while left_ms:
        heads = {each.vehicle: each for each in reversed(left_ms) if each.ready_ms <= now_ms}.values()
        crowd = sharers or len(heads)
        step_ms = min(
            [left_ms[e] * crowd for e in heads] + [e.ready_ms - now_ms for e in left_ms if e.ready_ms > now_ms]
        )
        now_ms += step_ms + 1e-12
        for each in heads:
            left_ms[each] -= step_ms / crowd
            if left_ms[each] < 1e-9:
                expected[each.number] = now_ms
                del left_ms[each]
    assert {each.number: at_ms for at_ms, each in passed} == pytest.approx(expected)


class Job:
    """What the real queue reads of a job, on the test's clock."""

    def __init__(self, sent, clock, skipped):
        self.sent, self.clock, self.skipped = sent, clock, skipped
        self.vehicle, self.cost_ms, self.request = str(sent.vehicle), sent.edge_ms, SimpleNamespace(stream=0)

    waited_ms = property(lambda self: self.clock.ms - self.sent.ready_ms)
    slack_ms = property(lambda self: self.sent.life_ms - self.waited_ms - self.cost_ms)

    def skip(self, share_ms):
        self.skipped.add(self.sent.number)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_edge_answers_and_skips_what_the_real_queue_does(workers):
    random, clock, skipped, answered = np.random.default_rng(2), SimpleNamespace(ms=0.0), set(), []
    ready_ms, vehicles = random.exponential(10, 2000).cumsum(), random.choice(5, 2000, p=[0.5, 0.2, 0.1, 0.1, 0.1])
    requests = requests_at(
        ready_ms, vehicles, 0.0, random.uniform(5, 25, 2000) * workers, random.uniform(20, 200, 2000)
    )
    queue, free_ms = waiting.FairQueue(128, workers), [0.0] * workers
    for request in [*requests, None]:
        while len(queue) and min(free_ms) <= (request.ready_ms if request else np.inf):
            clock.ms = max(clock.ms, min(free_ms))
            if job := queue.take_if(lambda _: True):
                free_ms[np.argmin(free_ms)] = clock.ms + job.cost_ms
                answered.append(job.sent.number)
        if request:
            clock.ms = request.ready_ms
            queue.put(Job(request, clock, skipped))
    endings = FairEdge(5, workers).serve([(each.ready_ms, each) for each in requests], 1e9)
    assert len(endings) == len(requests) and len(skipped) > 400
    assert [each.request.number for each in endings if each.is_answered] == answered


@pytest.mark.parametrize("edge_ms", [2.0, 5.5, 12.0])
def test_the_edge_names_the_share_that_the_real_one_does(edge_ms):
    vehicles = np.tile([0, 0, 0, 1, 1, 2], 100)
    requests, shares = requests_at(6.0 * np.arange(600), vehicles, 0.0, edge_ms), Shares(1)
    for each in requests:
        shares.ask(str(each.vehicle), edge_ms, each.ready_ms / 1e3)
    edge = FairEdge(4, 1)
    edge.serve([(each.ready_ms, each) for each in requests], 3600)
    assert edge_ms / edge.fair_share() == pytest.approx(shares.share_ms("0", edge_ms, 3.6), rel=0.02)
