import threading

import pytest

from tandem.edge.waiting import WorkTime
from tandem.link.wire import Reply, Status
from tandem.runtime.model import Model
from tests.edge.serving import PATIENCE_S, eventually, serving
from tests.edge.streamed import streamed_bundle


@pytest.fixture
def stuck(streamed, caller, monkeypatch):
    """A server whose one heavy worker is at work until `release`, and a payload for that tail."""
    began, release, finish = threading.Event(), threading.Event(), Model.finish

    def slow(model, strategy, payload):
        if strategy.name == "heavy":
            began.set()
            release.wait(PATIENCE_S)
        return finish(model, strategy, payload)

    monkeypatch.setattr(Model, "finish", slow)
    monkeypatch.setattr(WorkTime, "usual_ms", lambda _: 1e6)
    with serving(streamed) as server:
        (payload,), _ = (first := caller(server)).payloads("heavy", [0])
        first.send("heavy", payload)
        assert began.wait(PATIENCE_S)
        yield server, payload, release
        release.set()


def test_light_requests_never_wait_for_a_heavy_tail(stuck, caller):
    server, payload, _ = stuck
    assert caller(server).ask("jpeg", payload).status == Status.ANSWERED
    assert server.stats().answered == 1


def test_an_overloaded_edge_serves_the_newest_and_names_the_vehicles_share(stuck, caller):
    server, payload, release = stuck
    vehicle = caller(server)
    vehicle.send("heavy", payload, 1)
    eventually(lambda: server.stats().queued)
    skipped = vehicle.ask("heavy", payload, 2)
    assert (skipped.status, skipped.frame) == (Status.SKIPPED, 1) and 1e6 <= skipped.share_ms <= 2e6
    release.set()
    assert (vehicle.reply().frame, server.stats().load > 1) == (2, True)


def test_a_request_whose_time_runs_out_in_the_queue_is_told_so_then(stuck, caller):
    server, payload, _ = stuck
    assert caller(server).ask("heavy", payload, left_ms=50).status == Status.SKIPPED
    assert server.stats().answered == 0


def test_the_request_of_a_vehicle_that_hangs_up_is_dropped(stuck, caller):
    server, payload, _ = stuck
    (vehicle := caller(server)).send("heavy", payload, left_ms=1e6)
    eventually(lambda: server.stats().queued)
    vehicle.close()
    eventually(lambda: not server.stats().queued)


def test_a_probe_learns_whether_a_tail_is_held_and_has_room(stuck, caller):
    vehicle, manifest = caller(stuck[0]), streamed_bundle().manifest
    assert vehicle.probe(b"") == vehicle.probe(manifest.tail_id(manifest.strategy("jpeg"))) == b""
    assert Reply.decode(vehicle.probe(manifest.tail_id(manifest.strategy("heavy")))).share_ms > 0
    assert Reply.decode(vehicle.probe(bytes(8))).status == Status.UNKNOWN_TAIL
