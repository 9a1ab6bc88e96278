"""COCO's average precision at an IoU of 0.5.

COCO's own tools can't ignore a single box, nor a region for every class, so the matching is done here. A test holds
it to faster-coco-eval.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tandem.core.answers import Detections
from tandem.core.frame import Array
from tandem.scoring.truth import Truth

Groups = Mapping[str, Sequence[str]]

ROAD_GROUPS: Groups = {"vehicles": ("car", "truck", "bus"), "people": ("person",)}
RIGHT, WRONG, IGNORED = 1, 0, -1
MIN_IOU = 0.5
SAME_OBJECT_IOU = 0.7  # above MIN_IOU, which a car in front of a van can reach
MAX_BOXES_SCORED = 100  # for each frame and class, as in COCO
_RECALLS = np.linspace(0, 1, 101)


def match(found: Detections, truth: Truth) -> Array:
    """RIGHT, WRONG or IGNORED for each box, as int8. Classes are compared by name; better scores choose first."""
    outcomes = np.empty(len(found), np.int8)
    for name in set(found.names):
        mine, theirs = _best_first(found, [name]), _best_first(truth.boxes, [name])
        outcomes[mine] = _outcomes(found.xyxy[mine], truth.boxes.xyxy[theirs], truth.ignored[theirs], truth.regions)
    return outcomes


def ap50(answers: Sequence[Detections], truths: Sequence[Truth], groups: Groups | None = None) -> dict[str, float]:
    """The AP50 of each class that has any truth, or with `groups` of each such group, its classes taken as one."""
    precisions = {}
    for name, classes in (_each_class(truths) if groups is None else groups).items():
        scores, outcomes, count = [], [], 0
        for found, truth in zip(answers, truths, strict=True):
            mine = _distinct(found, _best_first(found, classes))[:MAX_BOXES_SCORED]
            theirs = _objects(truth, classes)
            scores.append(found.scores[mine])
            outcomes.append(_outcomes(found.xyxy[mine], truth.boxes.xyxy[theirs], truth.ignored[theirs], truth.regions))
            count += int((~truth.ignored[theirs]).sum())
        if count:
            precisions[name] = _average_precision(np.concatenate(scores), np.concatenate(outcomes), count)
    return precisions


def truth_counts(truths: Sequence[Truth], groups: Groups | None = None) -> dict[str, int]:
    """The number of boxes that count, for each class or group that `ap50` scores."""
    counts: Counter[str] = Counter()
    for name, classes in (_each_class(truths) if groups is None else groups).items():
        counts[name] = sum(int((~truth.ignored[_objects(truth, classes)]).sum()) for truth in truths)
    return dict(+counts)


def _each_class(truths: Iterable[Truth]) -> Groups:
    return {name: (name,) for name in sorted({name for each in truths for name in each.boxes[~each.ignored].names})}


def _best_first(boxes: Detections, classes: Sequence[str]) -> Array:
    chosen = np.flatnonzero(np.array([name in classes for name in boxes.classes], bool)[boxes.labels])
    return chosen[np.argsort(-boxes.scores[chosen], kind="stable")]


def _objects(truth: Truth, classes: Sequence[str]) -> Array:
    chosen = _best_first(truth.boxes, classes)
    return _distinct(truth.boxes, chosen[np.argsort(truth.ignored[chosen], kind="stable")])


def _distinct(boxes: Detections, ranked: Array) -> Array:
    """`ranked` without the boxes that repeat an earlier one under another class."""
    labels, xyxy = boxes.labels[ranked], boxes.xyxy[ranked]
    if (labels == labels[:1]).all():
        return ranked
    repeats = np.triu((_iou(xyxy, xyxy) > SAME_OBJECT_IOU) & (labels[:, None] != labels))
    kept = np.ones(len(ranked), bool)
    for row in np.flatnonzero(repeats.any(1)):
        if kept[row]:
            kept &= ~repeats[row]
    return ranked[kept]


def _outcomes(found: Array, true: Array, ignored: Array, regions: Array) -> Array:
    """The outcome of each of one class's boxes, which come best first."""
    outcomes = np.full(len(found), WRONG, np.int8)
    if len(found) and len(true):
        iou = _iou(found, true)
        # Any box that counts is preferred to any ignored one.
        merit = np.where(iou >= MIN_IOU, iou + ~ignored, 0)
        for row in np.flatnonzero(merit.any(1)):
            if merit[row, best := merit[row].argmax()] > 0:
                outcomes[row] = IGNORED if ignored[best] else RIGHT
                merit[:, best] = 0
    if len(regions):
        inside = _intersection(found, regions).max(1)
        outcomes[(outcomes == WRONG) & (inside > 0) & (inside >= MIN_IOU * _area(found))] = IGNORED
    return outcomes


def _average_precision(scores: Array, outcomes: Array, count: int) -> float:
    ranked = outcomes[np.argsort(-scores, kind="stable")]
    hits = np.cumsum(ranked[ranked != IGNORED] == RIGHT)
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0)  # the 0 serves recalls that are never reached
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[np.searchsorted(hits / count, _RECALLS)].mean())


def _area(xyxy: Array) -> Array:
    area: Array = (xyxy[:, 2] - xyxy[:, 0]).astype(np.float64) * (xyxy[:, 3] - xyxy[:, 1])
    return area


def _intersection(first: Array, second: Array) -> Array:
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    area: Array = np.maximum(sides[..., 0], 0).astype(np.float64) * np.maximum(sides[..., 1], 0)
    return area


def _iou(first: Array, second: Array) -> Array:
    shared = _intersection(first, second)
    iou: Array = shared / np.maximum(_area(first)[:, None] + _area(second) - shared, 1e-12)
    return iou
