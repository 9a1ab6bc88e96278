import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2DArray, Detection3DArray

pytest.importorskip("carla", reason="CARLA has no client for this Python and processor")

from nodes.wiring.messages import stamp_ns
from tandem.launching.description import find_launch_file, read_launch_file
from tandem.launching.processes import Launch
from tandem.sources.image_messages import decode_raw
from tests.carla.stand_in import street

ROOT = Path(__file__).parents[2]


def launch_on_the_stand_in(bench, folder, log, only_bridge=False, **arguments):
    (folder / "small.yaml").write_text("/**/carla_bridge: {ros__parameters: {width: 320, height: 180, fps: 10}}")
    texts = {key: str(value) for key, value in arguments.items()} | {"params": str(folder / "small.yaml")}
    bridge, *others = read_launch_file(find_launch_file("carla"), texts, bench.environment)
    bridge = replace(
        bridge,
        command=[sys.executable, str(ROOT / "tests/carla/stand_in.py"), *bridge.command[1:]],
        environment={**bridge.environment, "CARLA_LEFT_BEHIND": str(folder / "left.json")},
    )
    return Launch([bridge] if only_bridge else [bridge, *others], log)


@pytest.fixture
def log(bench, tmp_path):
    with (tmp_path / "nodes.log").open("ab") as file:
        yield file


def test_the_launch_drives_detects_places_and_scores_on_simulated_time(bench, bundle_path, tmp_path, log):
    score = tmp_path / "score.json"
    kinds = {"truth": Detection2DArray, "detections": Detection2DArray, "detections_3d": Detection3DArray}
    kinds |= {"camera_info": CameraInfo, "odometry": Odometry}
    heard = {name: bench.listen(kind, f"/car7/{name}") for name, kind in kinds.items()}
    clocks = bench.listen(Clock, "/clock")
    arguments = {"bundle": bundle_path, "score": score, "depth": "true", "namespace": "car7", "speed": 0.5}
    with launch_on_the_stand_in(bench, tmp_path, log, **arguments):
        bench.until(lambda: all(len(each) > 10 for each in (clocks, *heard.values())))

    truth, info, odometry = heard["truth"][0], heard["camera_info"][0], heard["odometry"][-1]
    assert [box.results[0].hypothesis.class_id for box in truth.detections] == ["car", "car"]
    assert (info.width, info.k[0], info.p[6], info.header.frame_id) == (320, pytest.approx(160), 90, "camera_optical")
    assert odometry.twist.twist.linear.x == pytest.approx(2) and odometry.pose.pose.position.x > 0
    ticks = {each.clock.sec * 10**9 + each.clock.nanosec for each in clocks}
    assert all(ticks & {stamp_ns(message.header) for message in each} for each in heard.values())
    assert json.loads(score.read_text())["ap50"] is not None
    assert json.loads((tmp_path / "left.json").read_text()) == street().state()
    assert "Traceback" not in bench.log


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, None], ids=["SIGTERM", "SIGHUP", "time is up"])
def test_the_bridge_leaves_the_world_as_it_was(bench, tmp_path, log, ending, request):
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup the bridge would inherit ignoring it
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, before))
    images = bench.listen(Image, "/tandem/image")
    with launch_on_the_stand_in(
        bench, tmp_path, log, only_bridge=True, bundle="b", seconds=0 if ending else 1
    ) as launch:
        if ending:
            bench.until(lambda: images)
            assert decode_raw(images[0])[95, 160].tolist() == [20, 40, 220]
            os.kill(launch.pid("carla_bridge"), ending)
        bench.until(lambda: not launch.watch())
    assert json.loads((tmp_path / "left.json").read_text()) == street().state()
