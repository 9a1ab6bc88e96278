import itertools
import json
import os
import signal

import numpy as np
import pytest
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from nodes.wiring.messages import LATCHED, image_message
from tandem.bundle.folder import Bundle, digest
from tandem.link import fleet, wire
from tandem.replay.shaper import Shaper
from tandem.replay.trace import Trace
from tandem.sources.inputs import open_source
from tandem_ros.msg import FrameReport, Health, Policy
from tests.edge.serving import call, serving
from tests.vehicle.releases import Releases

NAMES, RUNG = ("one", "two", "three"), "jpeg-q30"
LINK = Trace.of_rates("steady", np.array([0.0, 1.0]), np.array([0.4e6]))


@pytest.fixture
def bundle(bundle_path, tmp_path):
    """Every strategy is perfect on the synthetic drive, so this one's profile says that only a JPEG is good."""
    real = Bundle.open(bundle_path)
    rows = {
        name: row.model_copy(update={"accuracy": 0.9 if name == RUNG else 0.4, "accuracy_by_age": ()})
        for name, row in real.profile.strategies.items()
    }
    part = real.profile.model_copy(update={"strategies": rows}).model_dump_json().encode()
    real.changed([part], profile=digest(part)).save(tmp_path / "bundle")
    return tmp_path / "bundle"


def test_three_vehicles_on_one_link_run_the_policy_that_their_edge_trained_and_signed(
    bench, bundle, drive, tmp_path, monkeypatch
):
    monkeypatch.setattr("tandem.edge.policy_process._NICENESS", 0)  # or a loaded machine would starve it
    bench.environment["TANDEM_RUNTIME"] = "onnxruntime"  # which compiles sooner
    releases, params = Releases(tmp_path), tmp_path / "parameters.yaml"
    params.write_text("/**/cloud_bridge: {ros__parameters: {update_every_s: 0.5}}")
    camera = bench.node.create_publisher(Image, "/image", 1)
    pictures = itertools.cycle([image_message(each.image, Header()) for each in open_source(drive).frames([5, 6])])
    healths = [bench.listen(Health, f"/{name}/health") for name in NAMES]
    reports = [bench.listen(FrameReport, f"/{name}/report") for name in NAMES]
    handed = bench.listen(Policy, "/one/policy", LATCHED)
    # Three alone gain too little for a policy to be shipped every time, so the edge hears from more than do drive.
    crowd = itertools.cycle([fleet.enrol(releases.home, f"other{number}") for number in range(8)])
    edge = {"credentials": releases.edge, "store": releases.url, "state_folder": str(releases.state)}

    with serving(bundle, **edge, policy_every_s=0.5) as server, Shaper(server.port, LINK, rtt_ms=20) as link:
        ways = {"edge": f"127.0.0.1:{link.port}", "store": releases.url, "image_topic": "/image", "params": params}
        wishes = {"selector": "tandem", "max_exit": "exit1", "deadline_ms": 300, "monthly_budget_gb": 1e6}
        launches = [
            bench.launch(
                "vehicle",
                without=["uplink_compression"],
                bundle=bundle,
                namespace=name,
                credentials=fleet.enrol(releases.home, name),
                state_folder=tmp_path / name,
                keep_days=1,
                **ways,
                **wishes,
            )
            for name in NAMES
        ]

        def film():
            camera.publish(next(pictures))

        def film_in_a_crowd():
            film()
            call(server.port, method=wire.PROBE, credentials=next(crowd))

        def all_get_the_edges_answers():
            seen = [len(each) for each in reports]
            for heard, start in zip(reports, seen, strict=True):
                bench.until(lambda: any("network" in each.stages for each in heard[start:]), film)  # noqa: B023

        bench.until(lambda: all(healths), film_in_a_crowd)
        assert {(each[0].selector, each[0].policy) for each in healths} == {("auto", 0)}
        assert "no fleet policy has come yet" in healths[0][0].selector_reason
        bench.until(lambda: "signed number 1" in server.describe(), film_in_a_crowd)
        bench.until(lambda: all(each[-1].selector == "tandem" and each[-1].policy for each in healths), film)
        all_get_the_edges_answers()
        assert 0.01 < json.loads(bench.until(lambda: handed)[0].content)["idle_mbps"] < 50

        os.kill(launches[0].pid("strategy_selection"), signal.SIGKILL)
        bench.node.create_publisher(Policy, "/one/policy", LATCHED).publish(Policy(number=99, content="{}"))
        bench.until(lambda: "Ignored fleet policy 99" in bench.log, film)
        all_get_the_edges_answers()
        assert healths[0][-1].selector == "tandem" and 0 < healths[0][-1].policy < 99
    assert "Traceback" not in bench.log
