"""The split inference node, for a replay: it tells the player when to start, and ends with it."""

from std_msgs.msg import Empty

from .split_inference import SplitInference
from .wiring.ending import EndsWithPublisher
from .wiring.messages import LATCHED
from .wiring.node import run

_LISTENERS = {"detections": {"scorer", "bag_recorder"}, "report": {"bag_player", "bag_recorder"}}


class BagInference(SplitInference):
    """A publisher keeps nothing for a subscriber that it hasn't yet found, and only it knows whom it has."""

    def __init__(self) -> None:
        super().__init__()
        self._replay_ready = self.create_publisher(Empty, "replay_ready", LATCHED)
        self._has_told = False
        self.every(0.1, self._tell_when_ready)
        EndsWithPublisher(self, "truth")

    def _tell_when_ready(self) -> None:
        if not self._has_told and all(
            names <= {each.node_name for each in self.get_subscriptions_info_by_topic(self.topic(topic))}
            for topic, names in _LISTENERS.items()
        ):
            self._has_told = True
            self._replay_ready.publish(Empty())


def main() -> None:
    """Runs the node."""
    run(BagInference)
