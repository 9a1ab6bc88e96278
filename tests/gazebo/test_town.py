import math
import os
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml

from tandem.core.errors import InputError
from tandem.gazebo.connection import TOPICS, Message
from tandem.gazebo.route import RING_RADIUS_M, SHUTTLE_LANE_M, turn_rate
from tandem.gazebo.server import conda_environment, on_loopback
from tandem.gazebo.settings import WorldSettings
from tandem.gazebo.traffic import road_users
from tandem.gazebo.truth import true_box
from tandem.gazebo.world import write_world
from tandem.launching.description import find_launch_file, read_launch_file

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(("off_m", "off_yaw"), [(3, 0), (-3, 0), (0, 0.6)])
def test_steering_returns_to_the_lane(off_m, off_yaw):
    lane_m = RING_RADIUS_M + SHUTTLE_LANE_M
    x_m, y_m, yaw = lane_m + off_m, 0.0, math.pi / 2 + off_yaw
    for _ in range(1500):  # more than a lap
        yaw += 0.05 * turn_rate(x_m, y_m, yaw, 5.0)
        x_m, y_m = x_m + 0.25 * math.cos(yaw), y_m + 0.25 * math.sin(yaw)
    assert math.hypot(x_m, y_m) == pytest.approx(lane_m, abs=0.1)


def test_road_users_face_the_way_they_move_and_keep_out_of_the_shuttles_lane():
    for user in road_users():
        (*here, yaw), (*there, _) = user.pose(7.0), user.pose(7.01)
        velocity = abs(user.speed_mps) * np.array([math.cos(yaw), math.sin(yaw)])
        assert np.subtract(there, here) / 0.01 == pytest.approx(velocity, abs=0.02)
        assert abs(user.offset_m - SHUTTLE_LANE_M) > 3


def test_a_box_takes_in_its_last_pixel_and_a_speck_does_not_count():
    assert true_box((600, 100, 639, 129)) == ((600, 100, 40, 30), True)
    assert not any(true_box(each)[1] for each in ((10, 10, 40, 15), (10, 10, 11, 90)))


def test_fields_that_protobuf_leaves_out_are_zero():
    box = {"label": 3, "box": {"min_corner": {}, "max_corner": {"x": 9.0, "y": 5.0}}}
    message = Message("boxes", {"header": {"stamp": {"sec": "2"}}, "annotated_box": [box]}, b"")
    assert (message.stamp_ns, message.boxes()) == (2 * 10**9, [(3, [0, 0, 9, 5])])


def test_transport_stays_on_loopback():
    assert on_loopback({"GZ_IP": "192.0.2.1", "GZ_RELAY": "192.0.2.2"}) == {"GZ_IP": "127.0.0.1"}


def test_a_missing_install_says_how_to_make_it(tmp_path):
    with pytest.raises(InputError, match="make gazebo"):
        conda_environment(str(tmp_path), {})
    with pytest.raises(InputError, match="make gazebo"):
        write_world(WorldSettings(folder=str(tmp_path)), tmp_path)


@pytest.mark.skipif(not (ROOT / ".gazebo/furniture").exists(), reason="`make meshes` fetches the meshes")
def test_world_names_no_file_but_its_own(tmp_path):
    world = ElementTree.parse(write_world(WorldSettings(folder=str(ROOT / ".gazebo"), light="dusk"), tmp_path))
    for tag in ("uri", "albedo_map", "emissive_map"):
        named = {each.text for each in world.iter(tag)}
        assert named and named <= {each.name for each in tmp_path.iterdir()}


def test_both_bridges_carry_the_same_topics():
    entries = yaml.safe_load((ROOT / "config/gazebo_bridge.yaml").read_text())
    theirs = {(each["gz_topic_name"], each["gz_type_name"]) for each in entries if each["direction"] == "GZ_TO_ROS"}
    assert theirs == {(topic, f"gz.msgs.{name}") for topic, _, name in TOPICS.values()}


def test_a_sourced_ros_brings_its_own_bridge(tmp_path, monkeypatch):
    for file in ("share/ament_index/resource_index/packages/ros_gz_bridge", "lib/ros_gz_bridge/bridge_node"):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).touch()
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    monkeypatch.delenv("ROS_DISTRO", raising=False)

    def bridges():
        nodes = read_launch_file(find_launch_file("gazebo"), {}, os.environ)
        return [each for each in nodes if "bridge" in each.name]

    assert [each.name for each in bridges()] == ["gazebo_bridge"]
    monkeypatch.setenv("ROS_DISTRO", "jazzy")
    assert [(each.name, each.environment["GZ_IP"]) for each in bridges()] == [("bridge_node", "127.0.0.1")]
