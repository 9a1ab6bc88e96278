import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.edge.server import EdgeServer
from tandem.edge.settings import EdgeSettings
from tandem.link import pretrained
from tandem.link.wire import Reply, Request, Status
from tandem.policy.requirements import Requirements
from tandem.runtime.model import Model
from tandem.vehicle.driver import Vehicle
from tandem.vehicle.settings import VehicleSettings
from tests.edge.serving import STAND_IN, call, eventually, serving
from tests.policy.toy import picture, toy_bundle


@pytest.fixture
def weights(tmp_path, monkeypatch):
    monkeypatch.setattr("tandem.edge.pretrained._COMMAND", STAND_IN)
    monkeypatch.setattr("tandem.edge.pretrained._FIRST_RETRY_S", 0.01)
    return tmp_path / "weights"


def street():
    image = np.full((720, 1280, 3), 80, np.uint8)
    image[200:500, 600:700] = 255
    return image


def ask(server, payload, tail_id=pretrained.TAIL_ID):
    return Reply.decode(call(server.port, Request(1, 5, tail_id, 60_000, payload).encode()).response)


def test_a_vehicle_with_no_bundle_is_blind_until_the_edges_model_answers_and_again_in_privacy(weights, tmp_path):
    outcomes = []

    def shown(condition):
        eventually(lambda: vehicle.submit(Frame(0, street())) or condition(vehicle.health()))

    with serving("", pretrained=str(weights)) as server:
        edge = f"127.0.0.1:{server.port}"
        settings = VehicleSettings(edge=edge, state_folder=str(tmp_path), max_age_ms=10_000, blind_after_ms=1e6)
        with closing(Vehicle(settings, Requirements(), outcomes.append)) as vehicle:
            shown(lambda health: "not ready (loading)" in health.cause)
            assert (vehicle.health().state, outcomes) == ("blind", [])
            weights.touch()
            shown(lambda health: outcomes and health.state == "degraded")
            vehicle.set_private(True)
            assert (vehicle.health().state, vehicle.health().cause[:21]) == ("blind", "no model, and privacy")
    found = outcomes[0].answer
    assert (found.names, found.track_ids.tolist(), outcomes[0].answered_by) == (["Straßenlaterne"], [1], "edge")
    np.testing.assert_allclose(found.xyxy, [[600, 200, 700, 500]], atol=3)
    assert found.scores[0] == pytest.approx(0.5, abs=0.01)


def test_tails_are_served_while_the_model_loads_and_after_it_dies(weights, tmp_path):
    toy_bundle().save(tmp_path / "toy")
    model = Model(toy_bundle(), 1)
    strategy = model.manifest.strategy("split1")
    split = model.begin(picture(0)).encode(strategy), model.manifest.tail_id(strategy)
    with serving(tmp_path / "toy", pretrained=str(weights)) as server:
        assert (ask(server, *split).status, server.stats().pretrained) == (Status.ANSWERED, "loading")
        weights.touch()
        eventually(lambda: server.stats().pretrained == "ready")
        assert "not a whole baseline JPEG" in ask(server, pretrained.encode_picture(street())[:-9]).refusal
        assert ask(server, pretrained.encode_picture(street() | 255)).status == Status.SKIPPED
        assert ask(server, *split).status == Status.ANSWERED
        eventually(lambda: ask(server, pretrained.encode_picture(street())).status == Status.ANSWERED)


def test_an_edge_with_a_bundle_serves_no_pretrained_model_unless_told_to(tmp_path):
    toy_bundle().save(tmp_path / "toy")
    with serving(tmp_path / "toy") as server:
        assert "serves no pretrained model" in ask(server, pretrained.encode_picture(street())).refusal


@pytest.mark.parametrize(
    ("settings", "fault"), [({"pretrained": "none"}, "nothing to serve"), ({"store": "s"}, "without credentials")]
)
def test_settings_that_can_serve_nothing_are_refused(settings, fault):
    with pytest.raises(InputError, match=fault):
        EdgeServer(EdgeSettings(**settings))


def test_without_torch_the_command_says_what_to_install(tmp_path):
    for name in ("torch", "transformers"):
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError(name='torch')")
    command = [sys.executable, "-m", "tandem", "edge", "--listen", "127.0.0.1:0"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)
    assert ended.returncode == 1 and "'.[all]'" in ended.stderr and "Traceback" not in ended.stderr
