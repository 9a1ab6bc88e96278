import json

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Bool
from vision_msgs.msg import Detection2DArray

from nodes.wiring.messages import LATCHED
from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import Calibration
from tandem.replay.shaper import free_port
from tandem.updates.parts import PARTS
from tandem_ros.msg import FrameReport, Health
from tests.edge.serving import STAND_IN, serving
from tests.vehicle.releases import Releases


@pytest.fixture
def parameters(tmp_path):
    path = tmp_path / "parameters.yaml"
    path.write_text(
        "/**/camera_driver: {ros__parameters: {loop: true, fps: 5}}\n"
        "/**/cloud_bridge: {ros__parameters: {update_every_s: 1.0}}"
    )
    return path


def recalibrated(bundle, bias):
    """Another bundle, none of whose tails the first one's edge holds."""
    return bundle.changed(calibration={each.name: Calibration(bias=bias) for each in bundle.manifest.strategies})


def test_a_release_is_swapped_in_while_frames_flow_and_a_tampered_one_is_not(
    bench, bundle_path, drive, parameters, tmp_path
):
    releases, first, address = Releases(tmp_path), Bundle.open(bundle_path), f"127.0.0.1:{free_port()}"
    split = next(each.name for each in first.manifest.strategies if each.kind == "split")
    both = {"bundle": bundle_path, "store": releases.url}
    bench.launch("record", out=tmp_path / "heard.jsonl", health="true")
    bench.launch("edge", **both, credentials=releases.edge, listen=address, poll_s=0.2, workers=1)
    wishes = {"strategy": split, "deadline_ms": 2000, "min_score": 0.05, "keep_days": 1, "link_kbps": 100_000}
    bench.launch("vehicle", **both, **wishes, credentials=releases.cart, edge=address, camera=drive, params=parameters)
    detections = bench.listen(Detection2DArray, "/tandem/detections")
    reports = bench.listen(FrameReport, "/tandem/report")
    healths = bench.listen(Health, "/tandem/health")
    diagnostics = bench.listen(DiagnosticArray, "/diagnostics")

    def gets_the_edges_answers_with(bundle_id):
        bench.until(lambda: healths and healths[-1].bundle_id == bundle_id)
        seen = len(reports) + 3  # those in flight may be the old bundle's
        bench.until(lambda: any(each.answered_by == "edge" for each in reports[seen:]))

    gets_the_edges_answers_with(first.id)
    second = releases.promote(recalibrated(first, 0.1))
    gets_the_edges_answers_with(second)

    before = set((tmp_path / "store" / PARTS).iterdir())
    releases.publisher.publish(third := recalibrated(first, 0.2), {})
    for part in set((tmp_path / "store" / PARTS).iterdir()) - before:
        part.write_bytes(part.read_bytes()[::-1])
    # As if the store had been changed just after `promote` had checked it.
    releases.publisher._decide("promote", releases.publisher.find(third.id).choice)
    bench.until(
        lambda: any(
            "not as it was signed" in status.message and status.name == "/tandem/cloud_bridge"
            for message in diagnostics
            for status in message.status
        )
    )
    gets_the_edges_answers_with(second)

    bench.node.create_publisher(Bool, "/tandem/privacy", LATCHED).publish(Bool(data=True))
    bench.until(lambda: healths[-1].cause.startswith("privacy") and reports[-1].fallback == "privacy")
    seen = len(reports) + 3
    bench.until(lambda: len(reports) > seen + 3)
    assert {(each.answered_by, each.bytes_sent) for each in reports[seen:]} == {("vehicle", 0)}

    frames = [each.frame for each in reports]
    # A loaded machine may drop frames that come faster than it computes. No other may be missing.
    assert frames == sorted(set(frames)) and frames[-1] - frames[0] + 1 - len(frames) <= healths[-1].dropped
    assert all(box.id.isdigit() for message in detections for box in message.detections)
    assert any(message.detections for message in detections) and healths[-1].bad_frames == 0
    lines = map(json.loads, (tmp_path / "heard.jsonl").read_text().splitlines()[:-1])
    assert list(dict.fromkeys(each["bundle_id"] for each in lines if each["topic"] == "health")) == [first.id, second]
    assert "Traceback" not in bench.log


def test_a_vehicle_starts_blind_borrows_the_edges_model_and_takes_its_first_release(
    bench, bundle_path, drive, parameters, tmp_path, monkeypatch
):
    monkeypatch.setattr("tandem.edge.pretrained._COMMAND", STAND_IN)
    releases, weights = Releases(tmp_path), tmp_path / "weights"
    with serving("", credentials=releases.edge, pretrained=str(weights)) as server:
        links = {"edge": f"127.0.0.1:{server.port}", "store": releases.url, "keep_days": 1, "link_kbps": 100_000}
        bench.launch("vehicle", **links, credentials=releases.cart, camera=drive, params=parameters)
        reports = bench.listen(FrameReport, "/tandem/report")
        healths = bench.listen(Health, "/tandem/health")
        bench.until(lambda: healths and "not ready (loading)" in healths[-1].cause)
        assert (healths[-1].state, reports) == (Health.BLIND, [])
        weights.touch()
        bench.until(lambda: reports and healths[-1].state == Health.DEGRADED)
        assert (reports[0].strategy, reports[0].answered_by, healths[-1].bundle_id) == ("pretrained", "edge", "")
        first = releases.promote(Bundle.open(bundle_path))
        bench.until(lambda: healths[-1].bundle_id == first and reports[-1].answered_by == "vehicle")
    assert "Traceback" not in bench.log
