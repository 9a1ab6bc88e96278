"""A node whose parameters come from groups of settings, and its life from start to clean stop."""

import gc
import logging
import os
import signal
from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

import rclpy
from pydantic import create_model
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter

from tandem.core.errors import InputError, TandemError, not_installed
from tandem.core.settings import Settings
from tandem.launching.lifetime import ENDS_WITH, HANG_S, START_S, end_after, end_on, stay_down

from .arguments import check_node_names, start_ros
from .discovery import new_threads_held_back
from .ending import EndsWithPublisher

_S = TypeVar("_S", bound=Settings)
_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")
_NOTICE_STOP_S = 0.2
_ALIVE_EVERY_S = 1.0


class TandemNode(Node):  # type: ignore[misc]
    """Declares one parameter for each field of its groups. InputError names one that is unknown or bad.

    Those in `changeable` can be set while it runs, and the rest are read-only.
    """

    def __init__(self, name: str, *groups: type[Settings], changeable: Collection[str] = ()) -> None:
        with new_threads_held_back():
            # Declaring from the overrides lets the settings judge them: ROS itself would refuse 50 for 50.0.
            super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.is_stopping = False
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._all_settings: type[Settings] = create_model("Parameters", __base__=groups)
        check_node_names(self.get_fully_qualified_name(), self._all_settings.model_fields)
        given = self._values()
        settings = self._all_settings.checked(self.completed(given))
        for key in given:
            self.undeclare_parameter(key)
        for key, field in self._all_settings.model_fields.items():
            is_fixed = key not in changeable
            descriptor = ParameterDescriptor(description=field.description, read_only=is_fixed, dynamic_typing=True)
            self.declare_parameter(key, getattr(settings, key), descriptor, ignore_override=True)
        self.add_on_set_parameters_callback(self._judge)

    def settings(self, group: type[_S], changes: Mapping[str, object] | None = None) -> _S:
        """One group's parameters as they are now, or as they would be with those changes."""
        values = {**self._values(), **(changes or {})}
        return group.checked({key: values[key] for key in group.model_fields})

    def topic(self, name: str) -> str:
        """The full name of a topic that a user gave."""
        try:
            return str(self.resolve_topic_name(name))
        except RuntimeError as error:
            raise InputError(f"{name!r} is not a topic name. Use letters, digits, _ and /.") from error

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """Calls back on the steady clock, which a paused or jumping `/clock` doesn't move."""
        self.create_timer(period_s, callback, clock=self._steady_clock)

    def completed(self, given: Mapping[str, object]) -> Mapping[str, object]:
        """The parameters that the node starts with. It may fill in those whose default takes work to find."""
        return given

    def change(self, changes: Mapping[str, object]) -> None:
        """Applies parameters that are being set, and are within their bounds. A TandemError refuses them."""

    def close(self) -> None:
        """Ends the node's own threads. Its publishers still work."""

    def _judge(self, parameters: list[Parameter]) -> SetParametersResult:
        if changes := {each.name: each.value for each in parameters if not each.name.startswith(_ROS_PARAMETERS)}:
            try:
                self._all_settings.checked(self._values() | changes)
                self.change(changes)
            except TandemError as error:
                return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _values(self) -> dict[str, object]:
        parameters = self.get_parameters_by_prefix("")
        return {key: each.value for key, each in parameters.items() if not key.startswith(_ROS_PARAMETERS)}


class _ToRosLog(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__(logging.WARNING)
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        self._logger.warning(self.format(record))


def run(make_node: Callable[[], TandemNode]) -> None:
    """Spins a node until it stops itself or gets SIGINT or SIGTERM. A user's mistake ends it with one line."""
    signals: list[int] = []
    # rclpy's own handlers would shut the context down under threads that are still publishing.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: signals.append(number))
    try:
        _spin(make_node, signals)
    except (TandemError, OSError) as error:
        end_on(error)
    except ModuleNotFoundError as error:
        end_on(not_installed(error))
    if not signals:
        stay_down()


def _spin(make_node: Callable[[], TandemNode], signals: list[int]) -> None:
    end_after(START_S)
    start_ros()
    node = make_node()
    gc.freeze()  # or a full collection would go through all that the start made, and hold a frame up for 40 ms
    end_after(HANG_S)
    if HANG_S in os.environ:
        node.every(_ALIVE_EVERY_S, lambda: end_after(HANG_S))
    if topic := os.environ.get(ENDS_WITH):
        EndsWithPublisher(node, topic)
    logging.getLogger().addHandler(_ToRosLog(node))
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not signals and not node.is_stopping:
            executor.spin_once(_NOTICE_STOP_S)
    finally:
        end_after(START_S)  # finishing the last frames or segment may take longer than a callback
        node.close()
        node.destroy_node()
        executor.shutdown()  # left to the collector, its parts may go in an order that prints a traceback
        rclpy.shutdown()
