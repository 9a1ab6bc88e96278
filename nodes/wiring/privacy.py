"""The `privacy` topic, on which true suspends whatever takes pictures off the vehicle."""

import hashlib
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool

from tandem.core.files import replace_durably

from .node import TandemNode

_LOOK_EVERY_S = 0.2
_DISCOVERY_S = 1.0
_SILENT_LATCH_S = 5.0  # a latched publisher that has said nothing by then has nothing to say


class Privacy:
    """Calls back at each change, and at once if privacy was on when the namespace's nodes last ran."""

    def __init__(self, node: TandemNode, state_folder: str | Path, on_change: Callable[[bool], None]) -> None:
        self._node = node
        self._on_change = on_change
        self._topic = node.topic("privacy")
        # The file's being there is all that counts, so no damage to it ends privacy.
        name = hashlib.sha256(self._topic.encode()).hexdigest()[:16]
        self._flag = Path(state_folder).expanduser() / f"privacy-{name}.on"
        self.is_on = os.path.isfile(self._flag)
        self._known_at_s = time.monotonic() + _DISCOVERY_S
        self._has_heard = False
        self._kinds: set[tuple[Any, Any]] = set()
        self._subscribe(ReliabilityPolicy.RELIABLE, DurabilityPolicy.VOLATILE)
        node.every(_LOOK_EVERY_S, self._match_publishers)
        if self.is_on:
            node.get_logger().warning(f"Privacy is still on. Publish false on {self._topic} to end it.")
            on_change(True)

    @property
    def is_known(self) -> bool:
        """False for a moment after the start, while a latched message may still be on its way."""
        return self._has_heard or time.monotonic() >= self._known_at_s

    def _match_publishers(self) -> None:
        """No one subscription hears a best-effort publisher, never misses a reliable one, and gets a latched past."""
        for publisher in self._node.get_publishers_info_by_topic(self._topic):
            self._subscribe(publisher.qos_profile.reliability, publisher.qos_profile.durability)

    def _subscribe(self, reliability: Any, durability: Any) -> None:
        if (reliability, durability) not in self._kinds:
            self._kinds.add((reliability, durability))
            qos = QoSProfile(depth=1, reliability=reliability, durability=durability)
            self._node.create_subscription(Bool, self._topic, self._receive, qos)
            if durability == DurabilityPolicy.TRANSIENT_LOCAL:
                self._known_at_s = time.monotonic() + _SILENT_LATCH_S

    def _receive(self, message: Bool) -> None:
        self._has_heard = True
        if message.data == self.is_on:
            return
        self.is_on = bool(message.data)
        self._on_change(self.is_on)
        try:
            if self.is_on:
                replace_durably(self._flag, b"")
            else:
                self._flag.unlink(missing_ok=True)
        except OSError as error:
            self._node.get_logger().error(f"A restart will forget this change: {self._flag}: {error.strerror}.")
        self._node.get_logger().info(f"Privacy is {'on' if self.is_on else 'off'}.")
