"""Shows the loop adapting when the light changes: a bundle learnt by day meets the Gazebo town at dusk.

python -m benchmarks.light [--first-steps N] [--steps N] [--out FOLDER]

It uses the built-in sample, so it needs no Gazebo. In each light the first 70% of the frames are a window, whose last
fifth is held out for the gate, and the last 25% are scored against Gazebo's truth. The windows are labelled by that
truth too, which stands in for a perfect oracle.
"""

import argparse
import time
from pathlib import Path

import cv2
import torch

from benchmarks import learning
from benchmarks.drives import HELD_OUT_FROM, TRAINED_SHARE
from benchmarks.learning import TASK
from benchmarks.markdown import print_table
from tandem import sample
from tandem.bundle.folder import Bundle
from tandem.cloud.gate import judge
from tandem.cloud.gate_settings import GateSettings
from tandem.runtime.model import Model
from tandem.scoring.labels import read_labels
from tandem.sources.inputs import open_source
from tandem.training.detection_exam import DetectionExam
from tandem.training.frames import Example
from tandem.training.retrain_settings import RetrainSettings
from tandem.training.retraining import retrain

_TRUTH = "Gazebo's truth"


def frames_in(light: str) -> tuple[list[Example], list[Example]]:
    """That light's window, and the frames that are scored."""
    source, labels = open_source(str(sample.VIDEO)), read_labels(sample.TRUTH)
    frames = source.frames(list(sample.FRAMES[light]))
    examples = [learning.example(frame, labels.truth(source, frame)) for frame in frames]
    end = round(TRAINED_SHARE * len(examples))
    held_out = round((1 - learning.GATE_SHARE) * end)
    window = examples[: held_out - sample.FPS : 2] + learning.validating(examples[held_out:end:2])
    return window, examples[round(HELD_OUT_FROM * len(examples)) :]


def ap50(bundle: Bundle, examples: list[Example]) -> str:
    """With each class weighted by its number of objects."""
    model, exam = Model(bundle, threads=1), DetectionExam(examples, _TRUTH)
    return f"{exam.accuracy([model.detect(each) for each in exam.images()])[0]:.3f}"


def main() -> None:
    """Runs the benchmark, on one thread."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first-steps", type=int, default=200, help="for the day's bundle")
    parser.add_argument("--steps", type=int, default=120, help="for the update")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="a folder to keep the two bundles in")
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    (day, day_scored), (dusk, dusk_scored) = frames_in("day"), frames_in("dusk")

    first = retrain(None, TASK, day, [], RetrainSettings(steps=options.first_steps, seed=options.seed), _TRUTH, 0)
    update = retrain(first, TASK, dusk, day, RetrainSettings(steps=options.steps, seed=options.seed), _TRUTH, 0)
    if options.out:
        first.save(options.out / "day")
        update.save(options.out / "dusk")
    new, older = ([each for each in window if each.validates] for window in (dusk, day))
    verdict = judge(update, first, [first], new, older, [], GateSettings())

    bundles = {"learnt by day": first, f"after a window at dusk ({update.manifest.origin['update']} update)": update}
    rows = [[name, ap50(each, day_scored), ap50(each, dusk_scored)] for name, each in bundles.items()]
    print_table(["Bundle", "AP50 by day", "AP50 at dusk"], rows)
    print(f"The gate: {verdict.reason()}")
    print(f"CPU time: {time.process_time():.0f} s")


if __name__ == "__main__":
    main()
