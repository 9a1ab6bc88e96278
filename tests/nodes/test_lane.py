import json
import socket

import av
import numpy as np
import pytest
from sensor_msgs.msg import Joy

from tandem.lane.environment import Highway
from tandem.lane.episodes import drive
from tandem.lane.task import Action
from tandem.launching.description import find_launch_file, read_launch_file
from tandem.launching.processes import NodeFailedError
from tests.lane.small_policy import write_small_policy

SEED, DELAY_MS = 900_001, 60


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_without_the_simulator_the_launch_says_what_to_install(bench, tmp_path):
    (tmp_path / "gymnasium.py").write_text("raise ModuleNotFoundError(name='gymnasium')")
    bench.environment["PYTHONPATH"] = str(tmp_path)
    launch = bench.launch("lane", without=["lane_edge", "lane_inference"])
    with pytest.raises(NodeFailedError):
        bench.until(lambda: not launch.watch())
    assert "This needs gymnasium. Run `pip install" in bench.log and "Traceback" not in bench.log


def test_the_edges_actions_drive_the_car_as_late_as_they_came_and_the_launch_ends(bench, tmp_path):
    write_small_policy(tmp_path / "policy")
    heard = bench.listen(Joy, "/tandem/action")
    files = {"bundle": tmp_path / "policy", "score": tmp_path / "score.json", "video": tmp_path / "drive.mp4"}
    options = {"strategy": "split1-r4", "deadline_ms": 5000, "delay_ms": DELAY_MS, "real_time": "false"}
    launch = bench.launch("lane", listen=f"127.0.0.1:{free_port()}", seed=SEED, episodes=1, **files, **options)
    bench.until(lambda: not launch.watch())

    [trip] = json.loads(files["score"].read_text())["episodes"]
    from_edge = [each for each in trip["actions"] if each["answered_by"] == "edge"]
    assert len(from_edge) > trip["decisions"] / 2, bench.log
    assert all(0 < each["bytes_sent"] < 400 and each["delay_ms"] > DELAY_MS for each in from_edge)
    assert heard and all(each.buttons.index(1) == np.argmax(each.axes) for each in heard)

    highway, taken, reward = Highway(), {each["decision"]: each for each in trip["actions"]}, 0
    highway.reset(seed=SEED)
    for decision in range(trip["decisions"]):
        came = taken.get(decision, {"action": None, "delay_ms": 0})
        reward += highway.step(came["action"], came["delay_ms"])[1]
    assert (trip["reward"], trip["crashed"]) == (pytest.approx(reward), highway.vehicle.crashed)
    assert reward != pytest.approx(sum(drive(highway, lambda _: Action.KEEP, SEED).rewards))

    assert f"In all: reward {trip['reward']:.1f}, crashes {trip['crashed']:d} of 1" in bench.log
    assert "Traceback" not in bench.log
    with av.open(str(files["video"])) as video:
        assert 0 <= 5 * trip["decisions"] - video.streams.video[0].frames < 5


@pytest.mark.parametrize(("given", "address"), [({}, "127.0.0.1:7751"), ({"edge": "127.0.0.1:9"}, "127.0.0.1:9")])
def test_an_edge_is_started_unless_one_is_named(given, address):
    nodes = {each.name: each.command for each in read_launch_file(find_launch_file("lane"), given, {})}
    assert f'edge:="{address}"' in nodes["lane_inference"]
    assert ("lane_edge" in nodes) == (not given)
    assert f"followers:={len(nodes) - 1}" in nodes["highway"]
