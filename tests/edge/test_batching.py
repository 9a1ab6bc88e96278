import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tandem
from tandem.edge.batching import Batcher
from tandem.link.wire import Request, Status
from tandem.sources.inputs import open_source


class Graphs:
    """A bundle's tail, said to take ten seconds for each frame."""

    most = 4

    def __init__(self, model, strategy):
        self.model, self.strategy, self.sizes = model, strategy, []

    def __call__(self, inputs):
        self.sizes.append(len(inputs))
        return [self.model.begin(each[0]).tensor(self.strategy.tail) for each in inputs]

    def batch_ms(self, count):
        return 10_000.0 * count


@pytest.fixture
def served(bundle_path, drive):
    model = tandem.load(bundle_path, 1)
    strategy = model.manifest.strategy("jpeg-q75")
    payloads = [model.begin(each.image).encode(strategy) for each in open_source(drive).frames(range(0, 60, 10))]
    batcher, graphs = Batcher(128), Graphs(model, strategy)

    def finish_together(times_left_ms):
        with ThreadPoolExecutor(len(times_left_ms)) as pool:
            calls = []
            for number, left_ms in enumerate(times_left_ms):
                request = Request(0, number, bytes(8), left_ms, payloads[number])
                calls.append(pool.submit(batcher.finish, f"v{number}", request, model, strategy, graphs))
                while len(batcher.queue) <= number:
                    time.sleep(0.001)
            threading.Thread(target=batcher.serve, daemon=True).start()
            return [each.result(60) for each in calls]

    yield finish_together, graphs, [model.finish(strategy, each) for each in payloads], batcher
    batcher.close()


def test_waiting_requests_run_together_and_each_gets_its_own_answer(served):
    finish_together, graphs, wanted, _ = served
    replies = finish_together([1e6] * 6)
    assert graphs.sizes == [4, 2]
    assert [(each.frame, each.body) for each in replies] == list(enumerate(wanted))
    assert len(set(wanted)) > 1


def test_a_batch_grows_only_while_its_most_urgent_request_stays_in_time(served):
    finish_together, graphs, _, _ = served
    replies = finish_together([29_000, 1e6, 1e6, 1e6])
    assert graphs.sizes == [2, 2] and {each.status for each in replies} == {Status.ANSWERED}


def test_a_request_that_would_be_late_even_alone_is_skipped_and_told_why(served):
    finish_together, graphs, _, _ = served
    replies = finish_together([1e6, 5_000, 1e6])
    assert [each.status for each in replies] == [Status.ANSWERED, Status.SKIPPED, Status.ANSWERED]
    assert graphs.sizes == [2] and replies[1].work_ms == 10_000


def test_a_malformed_payload_never_reaches_a_batch(served):
    _, graphs, _, batcher = served
    reply = batcher.finish("v", Request(0, 7, bytes(8), 1e6, b"junk"), graphs.model, graphs.strategy, graphs)
    assert (reply.status, reply.frame, len(batcher.queue)) == (Status.MALFORMED, 7, 0)
