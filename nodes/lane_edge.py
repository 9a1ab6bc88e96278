"""The edge server, for `lane.launch.yaml`: it serves the shipped policy by default, and ends with the highway."""

from collections.abc import Mapping

from tandem.studies.lane.launching import lane_bundle

from .edge_bridge import EdgeBridge
from .wiring.ending import EndsWithPublisher
from .wiring.node import run

_LOOK_EVERY_S = 0.5


class LaneEdge(EdgeBridge):
    """No observation reaches it through ROS."""

    def __init__(self) -> None:
        super().__init__()
        self._ending = EndsWithPublisher(self, "image")
        self._answered = 0
        self.every(_LOOK_EVERY_S, self._notice_requests)

    def completed(self, given: Mapping[str, object]) -> Mapping[str, object]:
        """With the shipped policy, unless another is named."""
        return {**given, "bundle": lane_bundle(str(given.get("bundle", "")), str(given.get("state_folder", "")))}

    def _notice_requests(self) -> None:
        """A short drive can be over before ROS has told this node of the highway."""
        if (answered := self._server.stats().answered) > self._answered:
            self._answered = answered
            self._ending.postpone()


def main() -> None:
    """Runs the node."""
    run(LaneEdge)
