import threading
from types import SimpleNamespace

import numpy as np
import pytest

from tandem.edge.batching import Batcher
from tandem.link.wire import Status
from tests.edge.serving import eventually


class Doubling:
    """Said to take ten seconds for each frame."""

    most, gpu = 4, "none"

    def __call__(self, inputs):
        return [2 * each for each in inputs]

    def batch_ms(self, count):
        return 10_000.0 * count


@pytest.fixture
def sizes_for(jobs):
    def serve(times_left_ms, graphs=None):
        batcher = Batcher(128, (sizes := []).append)
        for number, left_ms in enumerate(times_left_ms):
            tail = SimpleNamespace(batched=graphs[number] if graphs else shared)
            cost_ms, expected_ms = batcher.times_ms(tail.batched)
            fields = {"cost_ms": cost_ms, "expected_ms": expected_ms, "tail": tail, "tensor": np.array(number)}
            batcher.queue.put(jobs.new(f"v{number}", left_ms, **fields))
        threading.Thread(target=batcher.serve, daemon=True).start()
        eventually(lambda: len(jobs.replies()) == len(jobs))
        batcher.queue.close()
        return sizes

    shared = Doubling()
    return serve


def test_waiting_requests_run_together_and_each_gets_its_own_tensor(sizes_for, jobs):
    assert sizes_for([1e6] * 6) == [4, 2]
    assert [job.output for job in jobs] == [0, 2, 4, 6, 8, 10]


def test_a_batch_grows_only_while_its_most_urgent_request_stays_in_time(sizes_for, jobs):
    assert sizes_for([29_000, 1e6, 1e6, 1e6]) == [2, 2]
    assert {each.status for each in jobs.replies().values()} == {Status.ANSWERED}


def test_a_request_that_would_be_late_even_alone_is_skipped_and_told_why(sizes_for, jobs):
    assert sizes_for([1e6, 5_000, 1e6]) == [2]
    assert (jobs.replies()[1].status, jobs.replies()[1].work_ms) == (Status.SKIPPED, 10_000)


def test_a_batch_has_one_tail_and_its_failure_costs_no_other(sizes_for, jobs):
    class Broken(Doubling):
        def __call__(self, inputs):
            raise RuntimeError("out of memory")

    good, broken = Doubling(), Broken()
    assert sizes_for([1e6] * 4, [broken, good, broken, good]) == [2]
    assert ["model failed" in each.refusal for each in jobs.replies().values()] == [True, False, True, False]
