"""Classes that the oracle doesn't know. Its silence would unteach them, so the bundle that brought them labels them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.core.answers import Detections
from tandem.runtime.model import Model
from tandem.scoring.class_names import map_classes
from tandem.scoring.precision import RIGHT, ap50, match
from tandem.scoring.truth import Truth, in_classes
from tandem.training.frames import Example

_SURE_SCORE, _DOUBTFUL_SCORE = 0.5, 0.15  # a bundle's scores are the share of such boxes that are right
LEAST_AGREEMENT = 0.7  # AP50 against the teacher's boxes


def own_classes(classes: Sequence[str], oracle_classes: Sequence[str]) -> tuple[str, ...]:
    """Those of a bundle's classes that no box of the oracle is ever taken for."""
    taught = {partners[0] for partners in map_classes(oracle_classes, classes).pairs.values() if partners}
    return tuple(each for each in classes if each not in taught)


class Teacher:
    """The bundle that brought the classes into the loop. It never changes, so its labels can't drift."""

    def __init__(self, bundle: Bundle, classes: tuple[str, ...]) -> None:
        self._model = Model(bundle)
        self._classes = classes

    def taught(self, example: Example) -> Example:
        """The example with this teacher's boxes too. They replace others of its classes, or of the same objects."""
        truth, found = example.truth, self._model.detect(example.frame.image)
        found = found[np.isin(found.names, self._classes) & (found.scores >= _DOUBTFUL_SCORE)]
        found = in_classes(Truth(found, np.zeros(len(found), bool)), truth.boxes.classes).boxes
        sure = found.scores >= _SURE_SCORE
        kept = match(_classless(truth.boxes), Truth(_classless(found[sure]), np.zeros(sure.sum(), bool))) != RIGHT
        kept &= ~np.isin(truth.boxes.names, self._classes)
        boxes = Detections(
            np.concatenate([truth.boxes.xyxy[kept], found.xyxy]),
            np.concatenate([truth.boxes.scores[kept], np.where(sure, np.float32(1), found.scores)]),
            np.concatenate([truth.boxes.labels[kept], found.labels]),
            truth.boxes.classes,
        )
        return replace(example, truth=Truth(boxes, np.concatenate([truth.ignored[kept], ~sure]), truth.regions))

    def unscored(self, example: Example) -> Example:
        """A taught example for the gate, where the teacher would win by agreeing with itself."""
        ignored = example.truth.ignored | np.isin(example.truth.boxes.names, self._classes)
        return replace(example, truth=replace(example.truth, ignored=ignored))

    def agreement(self, candidate: Bundle, taught: Sequence[Example]) -> dict[str, float | None]:
        """The candidate's AP50 against the teacher, for each of its classes; None for one that it never found."""
        model = Model(candidate)
        showing = [each for each in taught if set(each.truth.boxes.names) & set(self._classes)]
        answers = [model.detect(each.frame.image) for each in showing]
        found = ap50(answers, [each.truth for each in showing], {name: (name,) for name in self._classes})
        return {name: found.get(name) for name in self._classes}


def _classless(boxes: Detections) -> Detections:
    return Detections(boxes.xyxy, boxes.scores, np.zeros(len(boxes), np.int64), ("object",))
