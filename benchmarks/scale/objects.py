"""A crowd of people who walk, all of one class, at 30 frames a second. The times are for 100 frames."""

import math

import numpy as np
from std_msgs.msg import Header

from benchmarks.scale.measuring import Section, Trial
from nodes.wiring.detection_bytes import detections_bytes
from tandem.bundle.manifest import Calibration, TaskSpec
from tandem.core.answers import Detections
from tandem.runtime.detect import STRIDE, DetectTask
from tandem.scoring.precision import ap50
from tandem.scoring.truth import Truth
from tandem.tracking.carrying import Carrier, EdgeBoxes, Shot
from tandem.tracking.sort import Sort
from tandem.tracking.tracker import Tracker

FRAMES, STEP_NS, SIZE, COLUMNS, LATE_FRAMES = 100, 10**9 // 30, (1920, 1080), 30, 2


def crowd(count: int) -> list[Detections]:
    """Each frame's boxes, the best first. Their scores waver, so their order changes."""
    random, (rows, columns) = np.random.default_rng(0), np.divmod(np.arange(count), COLUMNS)
    corners, frames = np.stack([55 * columns, 100 * rows], 1), []
    for index in range(FRAMES):
        xyxy = (
            np.hstack([corners, corners + np.array([40, 90])])
            + np.array([index, 0] * 2)
            + random.normal(5, 1, (count, 4))
        )
        found = Detections(np.float32(xyxy), np.float32(random.uniform(0.6, 0.95, count)), rows * 0, ("person",))
        frames.append(found[np.argsort(-found.scores)])
    return frames


def decode(trial: Trial) -> str:
    """From an exit's grid to the reply's bytes, and from those to boxes."""
    task = DetectTask(TaskSpec(kind="detect", classes=("person",), class_ids=(1,), width=512, height=288))
    grid = np.full((1, 288 // STRIDE, 512 // STRIDE, 5), (-9, 0, 0, math.log(2), math.log(3)), np.float32)
    rows, columns = np.divmod(np.arange(trial.size), COLUMNS)
    grid[0, 2 + 3 * rows, 2 + 2 * columns, 0] = 2
    with trial:
        for _ in range(FRAMES):
            found = task.answer(reply := task.reply(grid, Calibration()), SIZE)
    return f"{len(found)} boxes in {len(reply):,} bytes"


def track(trial: Trial) -> str:
    """With the vehicle's tracker."""
    frames, tracker = crowd(trial.size), Tracker()
    with trial:
        ids = [tracker.update(each, index * STEP_NS).track_ids for index, each in enumerate(frames)]
    return f"{len(np.unique(ids))} ids"


def sort(trial: Trial) -> str:
    """With `tandem track`'s."""
    frames, tracker = crowd(trial.size), Sort()
    with trial:
        ids = [tracker.update(each).track_ids for each in frames]
    return f"{len(np.unique(np.concatenate(ids)))} ids"


def carry(trial: Trial) -> str:
    """Every frame has a late answer from the edge."""
    frames, carrier, shown = crowd(trial.size), Carrier(), 0
    with trial:
        for index, each in enumerate(frames):
            carrier.take_late(index - LATE_FRAMES, EdgeBoxes(frames[index - LATE_FRAMES], 0.7))
            found, _ = carrier.merged(Shot(index, index * STEP_NS, index * STEP_NS / 1e9, SIZE), each, None)
            shown = max(shown, (found.scores >= 0.3).sum())
    return f"at most {shown} boxes"


def score(trial: Trial) -> str:
    """Answers that are the truth itself."""
    frames = crowd(trial.size)
    with trial:
        scores = ap50(frames, [Truth(each, np.zeros(len(each), bool)) for each in frames])
    return f"AP50 {scores['person']:.2f}"


def publish(trial: Trial) -> str:
    """The bytes that the node hands to its publisher."""
    frames, header = crowd(trial.size), Header()
    with trial:
        for each in frames:
            content = detections_bytes(each, header)
    return f"{len(content):,} bytes"


SECTION = Section(
    "objects",
    (30, 300),
    (3, 30),
    None,
    {
        "decoder and wire": decode,
        "tracker": track,
        "SORT": sort,
        "carrying": carry,
        "AP50": score,
        "ROS message": publish,
    },
)
