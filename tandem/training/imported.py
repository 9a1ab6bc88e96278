"""Calibrates and profiles an imported detector on a drive."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import cast

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.core.answers import Answer, Detections
from tandem.core.errors import InputError
from tandem.core.frame import Array, Frame
from tandem.importing.wrapping import SURE_SCORE
from tandem.runtime.engine import open_engine
from tandem.scoring.class_names import map_classes
from tandem.scoring.truth import Truth, in_classes
from tandem.training.detection_exam import DetectionExam
from tandem.training.frames import Example, example_of
from tandem.training.measuring import measured


class _SharedClassesExam(DetectionExam):
    """Labels that mark only people don't show that a box around a car is wrong."""

    def __init__(self, examples: Sequence[Example], truth: str, shared: Collection[str]) -> None:
        super().__init__(examples, truth)
        self._shared = list(shared)

    def marks(self, answers: Sequence[Answer]) -> list[tuple[Array, Array, int]]:
        found = cast("Sequence[Detections]", answers)
        return super().marks([each[np.array([name in self._shared for name in each.names], bool)] for each in found])


def on_drive(bundle: Bundle, frames: Iterable[Frame], truth_of: Callable[[Frame], Truth], truth: str) -> Bundle:
    """The bundle with calibrated scores and a whole profile. `truth` says where the labels come from."""
    task, examples, shared = bundle.manifest.task, [], set[str]()
    for frame in frames:
        own = truth_of(frame)
        shared = shared or {names[0] for names in map_classes(own.boxes.classes, task.classes).pairs.values() if names}
        examples.append(example_of(frame, in_classes(own, task.classes), task.width, task.height, 0, validates=True))
    if all(each.truth.ignored.all() for each in examples):
        raise InputError(
            f"These {len(examples)} frames ({truth}) hold no object of the model's classes: {', '.join(task.classes)}. "
            "Give a drive and labels that show them, or no drive."
        )
    exam, before = _SharedClassesExam(examples, truth, shared), bundle.manifest
    bundle = measured(bundle, before.strategies, exam, open_engine(1), frame.image)
    origin = {key: value for key, value in before.origin.items() if key != SURE_SCORE}  # it was of the raw scores
    return bundle.changed(origin=origin)
