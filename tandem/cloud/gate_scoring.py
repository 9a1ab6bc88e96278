"""Scores bundles on one set of held-out frames, whatever their classes, sizes and strategies."""

import functools
import hashlib
import math
from collections import Counter
from collections.abc import MutableMapping, Sequence
from typing import cast

import numpy as np

from tandem.bundle.manifest import Calibration, Manifest, content_id
from tandem.cloud.gate_settings import GateSettings
from tandem.cloud.gate_verdict import ALL, SMALL_PEOPLE
from tandem.core.answers import Detections
from tandem.core.strategy import Strategy
from tandem.runtime.model import Model
from tandem.scoring.class_names import map_classes
from tandem.scoring.precision import RIGHT, ap50, match, truth_counts
from tandem.scoring.truth import REFERENCE_AREA_PX, Truth, in_classes
from tandem.training.frames import Example

_REPEAT_WORTH = 0.25  # an object that is where it was in the frame before is little new evidence

Answers = MutableMapping[tuple[str, bytes], Detections]  # by a strategy's fingerprint and a picture's digest


def fingerprint(manifest: Manifest, strategy: Strategy) -> str:
    """The same for two strategies that give the same answers."""
    if strategy.kind == "local":
        steps, rest = (
            manifest.vehicle_steps(strategy),
            manifest.calibration.get(strategy.name, Calibration()).model_dump(),
        )
    else:
        steps, rest = manifest.sending_steps(strategy), {"tail": manifest.tail_id(strategy).hex()}
    parts = [manifest.graphs[step].part for step in steps if step in manifest.graphs]
    return content_id([manifest.task.model_dump(), parts, rest])


class HeldOut:
    """Frames, with their truth in `classes`. A subject is ALL, SMALL_PEOPLE or a class."""

    def __init__(
        self, examples: Sequence[Example], classes: tuple[str, ...], settings: GateSettings, answers: Answers
    ) -> None:
        ordered = sorted(examples, key=lambda each: (each.drive, each.frame.stamp_ns, each.frame.index))
        count = min(len(ordered), settings.judged_frames)
        ordered = [ordered[number * len(ordered) // count] for number in range(count)]
        self._examples, self._classes, self._settings, self._answers = ordered, classes, settings, answers
        self._images = [each.frame.image for each in ordered]
        self._digests = [hashlib.sha256(each.tobytes() + repr(each.shape).encode()).digest() for each in self._images]
        self._truths = [in_classes(each.truth, classes) for each in ordered]
        people = map_classes(["person"], classes).pairs["person"]
        self._small = [
            _only_small(truth, people, settings.small_person_px * math.sqrt(image[..., 0].size / REFERENCE_AREA_PX))
            for truth, image in zip(self._truths, self._images, strict=True)
        ]
        self._counts = truth_counts(self._truths)
        self.objects = {ALL: sum(self._counts.values()), **self._counts}
        if people:
            self.objects[SMALL_PEOPLE] = sum(truth_counts(self._small).values())

    @functools.cached_property
    def fewer(self) -> "HeldOut":
        """Those of the frames that a CPU has time to run a heavy tail on."""
        fewer = self._settings.model_copy(update={"judged_frames": self._settings.cpu_tail_frames})
        return HeldOut(self._examples, self._classes, fewer, self._answers)

    @functools.cached_property
    def distinct_objects(self) -> dict[str, float]:
        """For each subject, the number of objects, in which those of the frame before count for less."""
        by_class = _distinct(self._truths)
        return {ALL: sum(by_class.values()), **by_class, SMALL_PEOPLE: sum(_distinct(self._small).values())}

    def scores(self, model: Model, strategies: Sequence[Strategy]) -> dict[str, dict[str, float]]:
        """By strategy's name, each subject's figure."""
        prints = {each: fingerprint(model.manifest, each) for each in strategies}
        found: dict[str, list[Detections]] = {each.name: [] for each in prints}
        for image, digest in zip(self._images, self._digests, strict=True):
            inference = model.begin(image)
            for strategy, key in prints.items():
                if (key, digest) not in self._answers:
                    self._answers[key, digest] = cast("Detections", inference.answer(strategy)[0])
                boxes = self._answers[key, digest]
                if boxes.classes != self._classes:
                    boxes = in_classes(Truth(boxes, np.zeros(len(boxes), bool)), self._classes).boxes
                found[strategy.name].append(boxes)
        return {name: self._figures(answers) for name, answers in found.items()}

    def _figures(self, answers: Sequence[Detections]) -> dict[str, float]:
        by_class = ap50(answers, self._truths)
        overall = sum(by_class[name] * count for name, count in self._counts.items()) / max(1, self.objects[ALL])
        recalled = sum(
            int((match(found[found.scores >= self._settings.recall_score], small) == RIGHT).sum())
            for found, small in zip(answers, self._small, strict=True)
            if not small.ignored.all()
        )
        return {ALL: overall, **by_class, SMALL_PEOPLE: recalled / max(1, self.objects.get(SMALL_PEOPLE, 0))}


def _only_small(truth: Truth, people: Sequence[str], height_px: float) -> Truth:
    boxes = truth.boxes
    small = np.array([name in people for name in boxes.names], bool) & (boxes.xyxy[:, 3] - boxes.xyxy[:, 1] < height_px)
    return Truth(boxes, truth.ignored | ~small, truth.regions)


def _distinct(truths: Sequence[Truth]) -> dict[str, float]:
    repeats: Counter[str] = Counter()
    for before, truth in zip(truths, truths[1:], strict=False):  # noqa: RUF007
        boxes = truth.boxes[~truth.ignored]
        repeats.update(boxes[match(boxes, before) == RIGHT].names)
    return {name: count - (1 - _REPEAT_WORTH) * repeats[name] for name, count in truth_counts(truths).items()}
