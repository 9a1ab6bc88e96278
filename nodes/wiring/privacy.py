"""The `privacy` topic, on which true suspends whatever takes pictures off the vehicle."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool

from tandem.vehicle.privacy import PrivacyFlag

from .node import TandemNode

_LOOK_EVERY_S = 0.2
_SILENT_LATCH_S = 5.0  # a latched publisher that has said nothing by then has nothing to say


class Privacy:
    """Calls back at each change, whichever of the vehicle's nodes heard it, and at once if privacy was left on."""

    def __init__(
        self, node: TandemNode, state_folder: str | Path, on_change: Callable[[bool], None], discovery_s: float = 1.0
    ) -> None:
        self._discovery_s = discovery_s
        self._node = node
        self._on_change = on_change
        self._topic = node.topic("privacy")
        self._flag = PrivacyFlag(state_folder)
        self.is_on = self._flag.is_on
        self._known_at_s = 0.0
        self._was_asked = False
        self._has_heard = False
        self._kinds: set[tuple[Any, Any]] = set()
        self._subscribe(ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE)
        node.every(_LOOK_EVERY_S, self._look)
        if self.is_on:
            node.get_logger().warning(f"Privacy is still on. Publish false on {self._topic} to end it.")
            on_change(True)

    @property
    def is_known(self) -> bool:
        """False while a latched message may still be on its way: for a moment from when this is first asked.

        A recorder first asks when a frame has come, which shows that discovery works, however long that took.
        """
        if self._has_heard:
            return True
        if not self._was_asked:
            self._was_asked, self._known_at_s = True, max(self._known_at_s, time.monotonic() + self._discovery_s)
        self._match_publishers()
        return time.monotonic() >= self._known_at_s

    def _look(self) -> None:
        self._flag.look()
        self._tell(self._flag.is_on)
        self._match_publishers()

    def _match_publishers(self) -> None:
        """No one subscription hears a best-effort publisher, never misses a reliable one, and gets a latched past."""
        for publisher in self._node.get_publishers_info_by_topic(self._topic):
            self._subscribe(publisher.qos_profile.reliability, publisher.qos_profile.durability)

    def _subscribe(self, reliability: Any, durability: Any) -> None:
        if (reliability, durability) not in self._kinds:
            self._kinds.add((reliability, durability))
            qos = QoSProfile(depth=1, reliability=reliability, durability=durability)
            past_until_s = 0.0
            if durability == DurabilityPolicy.TRANSIENT_LOCAL:
                past_until_s = self._known_at_s = time.monotonic() + _SILENT_LATCH_S
            self._node.create_subscription(Bool, self._topic, partial(self._receive, past_until_s), qos)

    def _receive(self, past_until_s: float, message: Bool) -> None:
        """A latched past may be older than the flag, so it can't end privacy. What is said now also comes unlatched."""
        self._has_heard = True
        try:
            if message.data:
                self._tell(True)  # before the disk is waited for
                self._flag.turn_on()
            elif time.monotonic() >= past_until_s:
                self._flag.turn_off()
        except OSError as error:
            self._node.get_logger().error(
                f"Other nodes and a restart may miss this change: {self._flag.path}: {error.strerror}."
            )
        self._tell(self._flag.is_on)

    def _tell(self, is_on: bool) -> None:
        if is_on != self.is_on:
            self.is_on = is_on
            self._on_change(is_on)
            self._node.get_logger().info(f"Privacy is {'on' if is_on else 'off'}.")
