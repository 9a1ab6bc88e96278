"""Runs the learning loop, and shows its backlog on `/diagnostics`."""

import threading
from concurrent.futures import Future

from diagnostic_msgs.msg import DiagnosticStatus

from tandem.cloud.loop import Loop
from tandem.cloud.settings import CloudSettings
from tandem.core.errors import InputError
from tandem.launching.lifetime import cannot_end

from .wiring.diagnostics import Diagnosis, publish_diagnostics
from .wiring.node import TandemNode, run

_WATCH_S = 0.2
_STOP_S = 3.0  # a call to a store that hangs isn't waited for; the loop resumes after any kill


class OracleRetraining(TandemNode):
    """Video comes through the store; no frame passes through ROS here."""

    def __init__(self) -> None:
        super().__init__("oracle_retraining", CloudSettings)
        settings = self.settings(CloudSettings)
        if settings.once and cannot_end():
            raise InputError("once is set, but this launch respawns the node. Give once:=true as an argument.")
        self._loop = Loop(settings, self.get_logger().info)
        self._ending: Future[None] = Future()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()
        self.every(_WATCH_S, self._watch)
        publish_diagnostics(self, self._diagnose)

    def close(self) -> None:
        """Ends the loop, and any labelling or training."""
        self._loop.stop()
        self._thread.join(_STOP_S)

    def _work(self) -> None:
        try:
            self._loop.run()
            self._ending.set_result(None)
        except Exception as error:
            self._ending.set_exception(error)

    def _watch(self) -> None:
        if self._ending.done():
            self.is_stopping = True
            self._ending.result()

    def _diagnose(self) -> Diagnosis:
        status, fault = self._loop.chores.status, self._loop.chores.fault
        values = {
            "backlog_segments": status.backlog.segments,
            "backlog_video_s": round(status.backlog.video_s),
            "skipped_video_s": round(status.skipped.video_s),
            "set_aside": status.set_aside,
            "spent_s": round(status.spent_s),
            "budget_s": round(status.budget_s),
            "last_window": status.windows[-1].describe() if status.windows else "",
        }
        if fault:
            return Diagnosis(DiagnosticStatus.ERROR, fault, values)
        if status.is_behind:
            return Diagnosis(DiagnosticStatus.WARN, f"behind by {status.backlog.describe()}; {status.activity}", values)
        return Diagnosis(DiagnosticStatus.OK, status.activity, values)


def main() -> None:
    """Runs the node."""
    run(OracleRetraining)
