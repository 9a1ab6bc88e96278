"""A subscription to large messages that follows its publishers' type and reliability."""

from collections.abc import Callable, Mapping
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from .messages import reliability_for
from .node import TandemNode

_LOOK_EVERY_S = 0.1
_TRIAL_MESSAGES = 30


class ImageSubscription:
    """Subscribes once the topic has a publisher of one of the `types`, which go by their ROS names.

    A restarted node has the port of the one that died, and gets what is still sent there. If it subscribes in
    mid-frame, Fast DDS 2.14 frees that half frame but leaves it in the queue (`StatefulReader::processGapMsg`), and
    then spins for ever on taking it. Taken raw it is merely empty. So the first messages are, and an empty one has
    the subscription replaced.
    """

    def __init__(
        self, node: TandemNode, topic: str, types: Mapping[str, type], depth: int, receive: Callable[[Any], None]
    ) -> None:
        self.is_reliable = True
        self._node = node
        self._topic = topic
        self._types = types
        self._depth = depth
        self._receive = receive
        self._subscription: Any = None
        self._trials_left = 0
        self._match_publishers()
        node.every(_LOOK_EVERY_S, self._match_publishers)

    def _match_publishers(self) -> None:
        found = self._node.get_publishers_info_by_topic(self._topic)
        if publishers := [each for each in found if each.topic_type in self._types]:
            kind, reliability = self._types[max(each.topic_type for each in publishers)], reliability_for(publishers)
            old = self._subscription
            if old is None or (old.msg_type, old.qos_profile.reliability) != (kind, reliability):
                self._subscribe(kind, QoSProfile(depth=self._depth, reliability=reliability))

    def _subscribe(self, kind: type, qos: QoSProfile) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._node.create_subscription(kind, self._topic, self._take, qos, raw=True)
        self._trials_left, self.is_reliable = _TRIAL_MESSAGES, qos.reliability == ReliabilityPolicy.RELIABLE

    def _take(self, message: Any) -> None:
        subscription = self._subscription
        if not isinstance(message, bytes):
            self._receive(message)
        elif message:
            self._trials_left -= 1
            subscription.raw = self._trials_left > 0  # which costs a copy
            try:
                whole = deserialize_message(message, subscription.msg_type)
            except RuntimeError:  # DDS drops what is cut off, too
                return
            self._receive(whole)
        else:
            self._subscribe(subscription.msg_type, subscription.qos_profile)
