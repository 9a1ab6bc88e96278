import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tandem
from tandem.core.errors import BundleError, InputError
from tandem.edge.server import EdgeServer
from tandem.edge.settings import EdgeSettings
from tandem.link import wire
from tandem.link.wire import Reply, Request, Status
from tandem.runtime.model import Model
from tests.edge.serving import PATIENCE_S, call, serving
from tests.policy.toy import picture, toy_bundle


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles [a, b]")
    toy_bundle().save(folder / "old")
    toy_bundle(gain=4).save(folder / "new")
    return folder


@pytest.fixture(scope="module")
def model(bundles):
    return tandem.load(bundles / "old", threads=1)


@pytest.fixture
def server(bundles):
    with serving(bundles / "old") as running:
        yield running


def request(model, name="split1", label=0, time_left_ms=60_000, payload=None):
    strategy = model.manifest.strategy(name)
    payload = model.begin(picture(label)).encode(strategy) if payload is None else payload
    return Request(1, label, model.manifest.tail_id(strategy), time_left_ms, payload).encode()


def ask(server, message):
    return Reply.decode(call(server.port, message).response)


@pytest.mark.parametrize("name", ["split1", "split2", "jpeg"])
def test_the_edge_answers_as_the_model_does_in_one_process(server, model, name):
    reply = ask(server, request(model, name, label=2))
    assert (reply.status, reply.frame) == (Status.ANSWERED, 2) and reply.work_ms > 0
    assert model.task.answer(reply.body, (1, 1)) == model.run(picture(2), name)


def test_many_vehicles_each_get_their_own_answer(bundles, model):
    labels = [0, 1, 2] * 8
    messages = [request(model, label=label) for label in labels]
    with serving(bundles / "old", workers=2) as server, ThreadPoolExecutor(12) as vehicles:
        replies = list(vehicles.map(lambda message: ask(server, message), messages))
    assert [model.task.answer(reply.body, (1, 1)).label for reply in replies] == labels
    assert server.stats().answered == len(labels)


def test_work_that_cannot_meet_its_deadline_is_skipped(server, model):
    assert ask(server, request(model, time_left_ms=0)).status == Status.SKIPPED
    assert (server.stats().skipped, server.stats().answered, server.stats().vehicles) == (1, 0, 1)


def test_a_tail_is_served_only_by_an_edge_that_holds_its_bundle(bundles, server, model):
    newer = request(tandem.load(bundles / "new", threads=1))
    refusal = ask(server, newer)
    assert refusal.status == Status.UNKNOWN_TAIL and f"its bundles are {model.bundle.id}" in refusal.refusal
    with serving(bundles) as both:
        assert [ask(both, each).status for each in (newer, request(model))] == [Status.ANSWERED] * 2


def test_malformed_requests_get_one_message_each_and_harm_nothing(server, model):
    faults = {
        b"": "has 0 bytes",
        b"GET / HTTP/1.1": "wire format 71",
        request(model)[:-1]: "feature bitstream",
        request(model, "jpeg")[:-9]: "not a whole baseline JPEG",
    }
    for message, fault in faults.items():
        reply = ask(server, message)
        assert reply.status == Status.MALFORMED and fault in reply.refusal
    assert ask(server, request(model)).status == Status.ANSWERED
    assert server.stats().refused == len(faults) and "JPEG" in server.stats().last_refusal


def test_a_model_that_fails_costs_one_request_and_no_worker(server, model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Model, "finish", lambda *_: 1 / 0)
        assert "model failed" in ask(server, request(model)).refusal
    assert ask(server, request(model)).status == Status.ANSWERED


def test_a_request_over_the_limit_fails_as_a_call(server, model):
    assert "larger than max" in call(server.port, request(model, payload=bytes(wire.MAX_REQUEST_BYTES))).fault


def test_a_port_in_use_is_reported(bundles, server):
    with pytest.raises(InputError, match=f"127.0.0.1:{server.port}: the port is in use"):
        EdgeServer(EdgeSettings(bundle=str(bundles / "old"), listen=f"localhost:{server.port}")).start()


def test_listening_beyond_loopback_needs_credentials(bundles):
    with pytest.raises(InputError, match="needs TLS"):
        EdgeServer(EdgeSettings(bundle=str(bundles), listen="0.0.0.0:0"))


def test_a_folder_without_bundles_is_refused(tmp_path):
    with pytest.raises(BundleError, match="is not a bundle"):
        EdgeServer(EdgeSettings(bundle=str(tmp_path)))


def test_the_command_serves_until_it_is_told_to_stop(bundles, model):
    command = [sys.executable, "-m", "tandem", "edge", "--bundle", bundles / "old", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = re.search(r"on port (\d+)", process.stdout.readline())[1]
            call(port, request(model))
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=PATIENCE_S)[0] == "Answered 1, skipped 0, refused 0.\n"
    assert process.returncode == 0
