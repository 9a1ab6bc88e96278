"""Scores `detections` against `truth`."""

from dataclasses import asdict
from pathlib import Path

from pydantic import Field
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray

from tandem.bundle.folder import Bundle
from tandem.core.errors import TandemError
from tandem.core.settings import Settings
from tandem.reports.output import check_output, write_json
from tandem.scoring.box_messages import boxes_in, truth_in
from tandem.scoring.stream import StreamScore, StreamScorer

from .wiring.ending import EndsWithPublisher
from .wiring.messages import stamp_ns
from .wiring.node import TandemNode, run

_QUEUE = 1000
_FORMAT = 1


class ScorerSettings(Settings):
    """The scorer's parameters."""

    out: str = Field(default="", description="A file for the score as JSON, written on request and at the end.")
    bundle: str = Field(
        default="", description="The vehicle's bundle. True classes that it lacks are left out, and else score 0."
    )
    min_ap50: float = Field(
        default=0.0, ge=0, le=1, description="End with status 1 if AP50 is lower. Unanswered frames count as misses."
    )
    ends_with_truth: bool = Field(default=False, description="End once the publisher of `truth` has gone.")


class Scorer(TandemNode):
    """Logs and writes the score at its end, and when the service `score` is called."""

    def __init__(self) -> None:
        super().__init__("scorer", ScorerSettings)
        self._settings = self.settings(ScorerSettings)
        bundle, out = self._settings.bundle, self._settings.out
        if out:
            check_output(Path(out), bundle)
        self._scorer = StreamScorer(Bundle.open(bundle).manifest.task.classes if bundle else None)
        self._ending = EndsWithPublisher(self, "truth") if self._settings.ends_with_truth else None
        self.create_subscription(Detection2DArray, "detections", self._take_answer, _QUEUE)
        self.create_subscription(Detection2DArray, "truth", self._take_truth, _QUEUE)
        self.create_service(Trigger, "score", self._serve)

    def close(self) -> None:
        """Gives the final score; TandemError if it is too low."""
        reached, wanted = self._report().ap50_all_frames, self._settings.min_ap50
        if reached is None and wanted:
            raise TandemError(
                f"There is no AP50 to hold to min_ap50: no box of the model's classes came on {self.topic('truth')}. "
                "In a replay, name the bag's true boxes with truth_topic."
            )
        if reached is not None and reached < wanted:
            raise TandemError(f"AP50 is {reached:.4f}, below min_ap50 of {wanted:g}.")

    def _take_answer(self, message: Detection2DArray) -> None:
        self._scorer.add_answer(stamp_ns(message.header), boxes_in(message))

    def _take_truth(self, message: Detection2DArray) -> None:
        if self._ending:
            self._ending.postpone()
        self._scorer.add_truth(stamp_ns(message.header), truth_in(message))

    def _serve(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        score = self._report()
        response.success, response.message = score.ap50 is not None, score.describe()
        return response

    def _report(self) -> StreamScore:
        score = self._scorer.score()
        self.get_logger().info(score.describe())
        if self._settings.out:
            write_json(Path(self._settings.out), {"format": _FORMAT, **asdict(score)})
        return score


def main() -> None:
    """Runs the node."""
    run(Scorer)
