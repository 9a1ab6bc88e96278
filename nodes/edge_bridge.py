"""Runs the edge server, and shows its load on `/diagnostics`."""

from dataclasses import asdict

from diagnostic_msgs.msg import DiagnosticStatus

from tandem.edge.server import EdgeServer
from tandem.edge.settings import EdgeSettings

from .wiring.diagnostics import Diagnosis, publish_diagnostics
from .wiring.node import TandemNode, run

_LOG_PERIOD_S = 0.5


class EdgeBridge(TandemNode):
    """Vehicles call the server over gRPC; no frame passes through ROS here."""

    def __init__(self) -> None:
        super().__init__("edge_bridge", EdgeSettings)
        self._server = EdgeServer(self.settings(EdgeSettings))
        self._server.start()
        self._stats = self._server.stats()
        publish_diagnostics(self, self._diagnose)
        self._said = ""
        self.every(_LOG_PERIOD_S, self._log_models)

    def close(self) -> None:
        """Frees the port."""
        self._server.stop()

    def _log_models(self) -> None:
        if (serving := self._server.describe()) != self._said:
            self._said = serving
            self.get_logger().info(serving)

    def _diagnose(self) -> Diagnosis:
        before, self._stats = self._stats, self._server.stats()
        values = asdict(self._stats) | {"port": self._server.port, "bundles": ", ".join(self._server.bundle_ids)}
        if self._stats.release_fault:
            return Diagnosis(DiagnosticStatus.WARN, f"can't follow the releases: {self._stats.release_fault}", values)
        if self._stats.pretrained.startswith("failed"):
            return Diagnosis(DiagnosticStatus.WARN, f"the pretrained model {self._stats.pretrained}", values)
        if self._stats.policy_fault:
            return Diagnosis(
                DiagnosticStatus.WARN, f"can't keep the fleet policy up: {self._stats.policy_fault}", values
            )
        if self._stats.refused > before.refused:
            return Diagnosis(DiagnosticStatus.WARN, f"refusing requests: {self._stats.last_refusal}", values)
        if self._stats.load > 1:
            return Diagnosis(DiagnosticStatus.WARN, "overloaded: vehicles ask for more work than it can do", values)
        if self._stats.skipped > before.skipped:
            return Diagnosis(DiagnosticStatus.WARN, "skipping requests that would miss their deadline", values)
        return Diagnosis(DiagnosticStatus.OK, "ok", values)


def main() -> None:
    """Runs the node."""
    run(EdgeBridge)
