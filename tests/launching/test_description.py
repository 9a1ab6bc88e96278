import sys
from pathlib import Path

import pytest
import yaml

from tandem.core.errors import InputError
from tandem.edge.settings import EdgeSettings
from tandem.launching.description import find_launch_file, parse_arguments, read_launch_file
from tandem.launching.prefixes import node_environment
from tandem.policy.requirements import Requirements
from tandem.vehicle.settings import VehicleSettings

NODE = {"pkg": "tandem_ros", "exec": "recorder", "output": "screen"}


def parameters(node):
    rules = [word.split(":=", 1) for flag, word in zip(node.command, node.command[1:], strict=False) if flag == "-p"]
    return {name: yaml.safe_load(value) for name, value in rules}


@pytest.fixture
def read(tmp_path):
    def read(*actions, **arguments):
        path = tmp_path / "test.launch.yaml"
        path.write_text(yaml.safe_dump({"launch": list(actions)}))
        return read_launch_file(path, arguments, {})

    return read


@pytest.mark.parametrize(
    ("parameter", "given", "expected"),
    [
        ({"value": "$(var a)"}, "5", 5),
        ({"value": "$(var a)"}, "0.5", 0.5),
        ({"value": "$(var a)"}, "on", True),
        ({"value": "$(var a)"}, "", ""),
        ({"value": "$(var a)", "type": "str"}, "5", "5"),
        ({"value": "$(var a)", "type": "str"}, '$(var a): "é" #\\', '$(var a): "é" #\\'),
        ({"value": "(x) $(var b $(var a)) y"}, "1 2", "(x) 1 2 y"),
        ({"value": "5"}, "", "5"),
        ({"value": 5}, "", 5),
    ],
)
def test_parameters_are_typed_as_ros2_launch_types_them(read, parameter, given, expected):
    (node,) = read({"arg": {"name": "a"}}, {"node": NODE | {"param": [{"name": "p", **parameter}]}}, a=given)
    value = parameters(node)["p"]
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(("key", "value", "count"), [("if", "True", 1), ("if", "0", 0), ("unless", "1", 0)])
def test_a_condition_decides_whether_a_node_starts(read, key, value, count):
    assert len(read({"node": NODE | {key: value}})) == count


@pytest.mark.parametrize(
    ("action", "fault"),
    [
        ({"include": {"file": "other.launch.yaml"}}, "'include' is not supported"),
        ({"node": NODE | {"on_exit": "shutdown"}}, "'on_exit' is not supported"),
        ({"node": NODE | {"if": "$(eval 1)"}}, "not one of the substitutions"),
        ({"node": NODE | {"if": "maybe"}}, "neither true nor false"),
        ({"node": NODE | {"if": "$(var unset)"}}, "is not set"),
        ({"node": NODE | {"if": "$(var a"}}, "closing bracket"),
        ({"node": NODE | {"respawn": True}}, "put it in quotes"),
        ({"node": NODE | {"exec": "nothing"}}, "has no node 'nothing'"),
        ({"node": NODE | {"pkg": "nothing"}}, "package nothing is not installed"),
        ({"node": NODE | {"param": [{"name": "p", "value": [1]}]}}, "must be a truth value"),
        ({"node": NODE | {"param": [{"from": "/no/such.yaml"}]}}, "does not exist"),
        ({"node": {"pkg": "tandem_ros"}}, "lacks 'exec'"),
        ({"arg": {"name": "a", "default": 5}}, "put it in quotes"),
        ("node", "must be a mapping"),
    ],
)
def test_the_rest_is_refused(read, action, fault):
    with pytest.raises(InputError, match=fault):
        read(action)


@pytest.mark.parametrize("text", ["launch: !!bool x", "launch: !!int ''", "[" * 5000])
def test_yaml_that_its_reader_trips_over_is_refused(tmp_path, text):
    (path := tmp_path / "own.launch.yaml").write_text(text)
    with pytest.raises(InputError, match="can't run"):
        read_launch_file(path, {}, {})


@pytest.mark.parametrize(
    ("name", "words", "fault"),
    [
        ("vehicle", ["bundle:=b", "image_topc:=/a"], "Did you mean image_topic"),
        ("cloud.launch.yaml", [], "needs store:=VALUE"),
        ("vehicle", ["bundle=b"], "Write NAME:=VALUE"),
        ("vehicle", ["bundle:="], "Write NAME:=VALUE"),
        ("vehicle", ["preset:=zed2"], "no preset 'zed2'. Choose one of: none, zed, zed_legacy, carla_ros_bridge"),
        ("vehical", [], "one of: .*vehicle"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(name, words, fault):
    with pytest.raises(InputError, match=fault):
        read_launch_file(find_launch_file(name), parse_arguments(words), {})


@pytest.mark.parametrize(("arguments", "is_started"), [({}, False), ({"camera": "false"}, True)])
def test_the_camera_driver_starts_only_when_a_camera_is_named(arguments, is_started):
    nodes = read_launch_file(find_launch_file("vehicle"), {"bundle": "b", **arguments}, {})
    assert ("camera_driver" in [node.name for node in nodes]) == is_started


@pytest.mark.parametrize(("name", "groups"), [("vehicle", (VehicleSettings, Requirements)), ("edge", (EdgeSettings,))])
def test_launch_defaults_are_those_of_the_settings(name, groups):
    given = parameters(read_launch_file(find_launch_file(name), {"bundle": "b"}, {})[0])
    defaults = {key: field.default for group in groups for key, field in group.model_fields.items()}
    defaults |= {"bundle": "b", "image_topic": "image", "use_sim_time": False, "wait_for_privacy": False}
    assert given == {key: defaults[key] for key in given}


@pytest.mark.parametrize(
    ("arguments", "image_topic", "odom_topic", "is_simulated"),
    [
        ({"use_sim_time": "true"}, "image", "/odom", True),
        ({"preset": "zed"}, "/zed/zed_node/rgb/color/rect/image", "/odom", False),
        ({"preset": "zed_legacy"}, "/zed/zed_node/rgb/image_rect_color", "/odom", False),
        ({"preset": "carla_ros_bridge"}, "/carla/ego_vehicle/rgb_front/image", "/carla/ego_vehicle/odometry", True),
        ({"preset": "carla_ros2"}, "/carla/hero/rgb/image", "/odom", True),
        ({"preset": "carla_ros2", "image_topic": "/rear", "use_sim_time": "false"}, "/rear", "/odom", False),
    ],
)
def test_a_preset_gives_defaults_that_arguments_win_over(arguments, image_topic, odom_topic, is_simulated):
    started = read_launch_file(find_launch_file("vehicle"), {"store": "s", "camera": "c", **arguments}, {})
    nodes = {node.name: parameters(node) for node in started}
    assert nodes["split_inference"]["image_topic"] == nodes["uplink_compression"]["image_topic"] == image_topic
    assert nodes["uplink_compression"]["odom_topic"] == odom_topic
    assert {each["use_sim_time"] for each in nodes.values()} == {is_simulated}


def test_a_sourced_ros_is_hidden_from_nodes_that_run_on_the_wheels():
    sourced = {
        "AMENT_PREFIX_PATH": "/opt/ros/humble",
        "PYTHONPATH": "/opt/ros/humble/lib/python3.10/site-packages",
        "LD_LIBRARY_PATH": "/opt/ros/humble/lib:/usr/local/cuda/lib64",
    }
    on_wheels = node_environment(Path(sys.prefix), sourced)
    assert (on_wheels["PYTHONPATH"], on_wheels["LD_LIBRARY_PATH"]) == ("", "/usr/local/cuda/lib64")
    assert node_environment(Path("/workspace/install/tandem_ros"), sourced).items() >= sourced.items()
