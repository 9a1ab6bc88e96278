"""The tests run on Jazzy's rclpy. The lists are what its release 7.1.6 has and the humble branch lacks."""

import ast
from importlib.metadata import version
from pathlib import Path

import pytest

NODES = Path(__file__).parents[2] / "nodes"
MODULES = """clock_type destroyable event_handler experimental logging_service parameter_client parameter_event_handler
    service_introspection type_description_service type_hash"""
NAMES = """BEST_AVAILABLE DeadlineBestAvailable LivelinessLeaseDurationeBestAvailable add_post_set_parameters_callback
    add_pre_set_parameters_callback configure_introspection count_clients count_services destroy_when_not_in_use
    get_fully_qualified_node_names get_logger_level get_publisher_count list_parameters logger_name
    parameter_dict_from_yaml_file qos_profile_best_available qos_profile_default remove_done_callback
    remove_post_set_parameters_callback remove_pre_set_parameters_callback service_name topic_type_hash wait_for_node"""
KEYWORDS = {"autostart", "enable_logger_service", "incompatible_type", "matched"}


def newer_than_humble(source):
    found = []
    for each in ast.walk(ast.parse(source)):
        if isinstance(each, ast.Import | ast.ImportFrom):
            paths = [f"{getattr(each, 'module', '')}.{alias.name}".strip(".").split(".") for alias in each.names]
            found += [
                key for path in paths if path[0] == "rclpy" for key in path if key in f"{MODULES} {NAMES}".split()
            ]
        elif isinstance(each, ast.Attribute) and each.attr in NAMES.split():
            found.append(each.attr)
        elif isinstance(each, ast.Call):
            newer = KEYWORDS | ({"timeout_sec"} if getattr(each.func, "attr", "") == "call" else set())
            found += [keyword.arg for keyword in each.keywords if keyword.arg in newer]
    return found


def test_the_nodes_use_only_what_humbles_rclpy_has():
    assert version("ros-jazzy-rclpy").startswith("7.1.6"), "compare the new rclpy with Humble's, and renew the lists"
    found = {path.name: newer_than_humble(path.read_text()) for path in NODES.rglob("*.py")}
    assert "split_inference.py" in found
    assert not {name: uses for name, uses in found.items() if uses}


@pytest.mark.parametrize(
    "source",
    [
        "import rclpy.parameter_client",
        "from rclpy.clock_type import ClockType",
        "from rclpy.qos import qos_profile_default",
        "node.add_post_set_parameters_callback(apply)",
        "node.create_timer(1, tick, autostart=False)",
        "client.call(request, timeout_sec=1)",
    ],
)
def test_a_newer_use_is_noticed(source):
    assert newer_than_humble(source)
