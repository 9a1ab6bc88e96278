"""From the models' answers to the boxes that are published."""

from dataclasses import replace

from tandem.core.answers import Detections
from tandem.tracking.tracker import Tracker
from tandem.vehicle.outcome import Outcome


class Boxes:
    """One camera's. It takes the frames in their order."""

    def __init__(self) -> None:
        self._tracker = Tracker()

    def finished(self, outcome: Outcome, min_score: float) -> Outcome:
        """The outcome with its boxes from `min_score` on, and their track ids."""
        if not isinstance(found := outcome.answer, Detections):
            return outcome
        return replace(outcome, answer=self._tracker.update(found[found.scores >= min_score], outcome.frame.stamp_ns))
