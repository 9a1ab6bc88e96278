"""The ways in which detectors give their boxes: how each is recognised, and the nodes that read it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from tandem.core.frame import Array
from tandem.importing.exported import Exported
from tandem.importing.names import COCO, COCO_BY_ID, with_background
from tandem.importing.nodes import Nodes
from tandem.runtime.detect import MAX_BOXES

Family = Literal["yolo", "detr", "torchvision"]
Size = tuple[int, int]  # width, height
_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
_KNOWN = (
    "Tandem reads yolov8 [1, 4 + classes, boxes], yolov5 [1, boxes, 5 + classes], rows [1, boxes, 6], "
    "DETR's logits and pred_boxes, and torchvision's boxes, labels and scores."
)


@dataclass(frozen=True)
class Layout:
    """How one model's outputs are read."""

    name: str
    classes: tuple[str, ...]  # by the model's own numbers
    read: Callable[[Nodes], tuple[str, str]]  # scores [boxes, classes] and corners [boxes, 4], in the input's pixels
    boxes: int
    same_object_iou: float = 1.0  # its makers' default; 1 where the model leaves no duplicates
    sure_score: float = 0.5  # as an oracle


def family_of(model: Exported) -> Family:
    """Whose conventions the model follows, by its outputs' names and number."""
    outputs = model.model.graph.output
    if {"logits", "pred_boxes"} <= {each.name for each in outputs}:
        return "detr"
    ranks = sorted(len(each.type.tensor_type.shape.dim) for each in outputs)
    return "torchvision" if ranks == [1, 1, 2] else "yolo"


def layout_of(model: Exported, outputs: dict[str, Array], classes: tuple[str, ...], size: Size, asked: str) -> Layout:
    """The layout of the outputs that the model gave for a picture; InputError unless exactly one fits."""
    family = family_of(model)
    if family == "yolo":
        return _yolo(model, outputs, classes, size, asked)
    return _detr(model, outputs, classes, size) if family == "detr" else _torchvision(model, outputs, classes)


def _yolo(model: Exported, outputs: dict[str, Array], classes: tuple[str, ...], size: Size, asked: str) -> Layout:
    refusal, count = partial(model.refusal, outputs=outputs), len(classes)
    (name, tensor), *others = outputs.items()
    if tensor.ndim != 3 or len(tensor) != 1 or any(each.ndim != 5 for _, each in others):  # old YOLOv5 adds its grids
        raise refusal("its outputs are of no known kind", _KNOWN)
    kind = _yolo_kind(model, outputs, count, size, asked)
    table = tensor[0].T if kind == "yolov8" else tensor[0]
    scores, labels = (table[:, 4], table[:, 5]) if kind == "rows" else (table[:, 4:], np.zeros(1))
    if not ((scores >= 0) & (scores <= 1)).all() or not np.isin(labels[labels >= 0], range(count)).all():
        raise refusal(
            f"read as {kind}, it gives no scores from 0 to 1 for {count} classes", f"Check --classes. {_KNOWN}"
        )
    if 0 < np.abs(table[:, :4]).max(initial=0) <= 2:
        raise refusal("its boxes are shares of the picture", "Export it so that it gives them in pixels.")

    def read(add: Nodes) -> tuple[str, str]:
        if kind == "rows":
            table = _fixed(add, name, 6)
            scores = add("Mul", add.columns(table, 4, 5), _one_hot(add, add.columns(table, 5, 6), count))
            return scores, add.columns(table, 0, 4)
        table = add("Gather", add.floats(name), 0, axis=0)
        if kind == "yolov8":
            table = add("Transpose", table)
            scores = add.columns(table, 4, 4 + count)
        else:
            scores = add("Mul", add.columns(table, 5, 5 + count), add.columns(table, 4, 5))
        return _best_only(add, scores, count), _corners(add, table)

    if kind == "rows":
        return Layout(kind, classes, read, MAX_BOXES)
    return Layout(kind, classes, read, len(table), same_object_iou=0.7 if kind == "yolov8" else 0.45)


def _yolo_kind(model: Exported, outputs: dict[str, Array], count: int, size: Size, asked: str) -> str:
    refusal, (rows, columns) = partial(model.refusal, outputs=outputs), next(iter(outputs.values())).shape[1:]
    fits = {"yolov8": rows == 4 + count, "yolov5": columns == 5 + count, "rows": columns == 6}
    fitting = [each for each in fits if fits[each] and asked in ("", each)]
    cells = {sum(-(-size[0] // each) * -(-size[1] // each) for each in strides) for strides in _STRIDES}
    if not asked and rows / 3 in cells:  # YOLOv5 has three anchors in each cell
        fitting = [each for each in fitting if each == "yolov5"]
    elif not asked and "rows" in fitting and model.metadata.get("author") == "Ultralytics":
        fitting = ["rows"]
    if not fitting:
        raise refusal(f"its output doesn't fit {count} classes", f"Check --classes and --layout. {_KNOWN}")
    if len(fitting) > 1:
        raise refusal(f"its output could be {' or '.join(fitting)}", "Say which with --layout.")
    (kind,) = fitting
    if kind == "yolov5" and not asked and rows in cells:
        raise refusal(
            "it has one box for each cell, like YOLOX and YOLOv6",
            "If it takes RGB from 0 to 1 and gives boxes in pixels, add --layout yolov5.",
        )
    return kind


def _detr(model: Exported, outputs: dict[str, Array], classes: tuple[str, ...], size: Size) -> Layout:
    logits = outputs["logits"]
    if logits.ndim != 3 or outputs["pred_boxes"].shape != (1, logits.shape[1], 4):
        raise model.refusal("its outputs are of no known kind", _KNOWN, outputs)
    if classes == COCO and logits.shape[2] >= len(COCO_BY_ID):
        classes = COCO_BY_ID
    count = len(classes)
    if logits.shape[2] not in (count, count + 1):
        raise model.refusal(f"its logits don't fit {count} classes", "Check --classes.", outputs)
    has_background = logits.shape[2] > count

    def read(add: Nodes) -> tuple[str, str]:
        scores, boxes = (add("Gather", add.floats(name), 0, axis=0) for name in ("logits", "pred_boxes"))
        corners = add("Mul", _corners(add, boxes), np.array(size * 2, float))
        if has_background:
            return _best_only(add, add.columns(add("Softmax", scores, axis=1), 0, count), count), corners
        return add("Sigmoid", scores), corners

    return Layout("detr", classes, read, logits.shape[1], sure_score=0.9 if has_background else 0.5)


def _torchvision(model: Exported, outputs: dict[str, Array], classes: tuple[str, ...]) -> Layout:
    names = {(each.shape[1:], each.dtype.kind): name for name, each in outputs.items()}
    boxes, scores, labels = (names.get(key, "") for key in (((4,), "f"), ((), "f"), ((), "i")))
    if not (boxes and scores and labels):
        raise model.refusal("its outputs are of no known kind", _KNOWN, outputs)
    classes = with_background(classes)
    if (last := outputs[labels].max(initial=0)) >= len(classes):
        raise model.refusal(
            f"it gives class {last}, and there are {len(classes) - 1} names", "Check --classes.", outputs
        )

    def read(add: Nodes) -> tuple[str, str]:
        chosen = _one_hot(add, _fixed(add, labels, 1), len(classes))
        return add("Mul", _fixed(add, scores, 1), chosen), _fixed(add, boxes, 4)

    return Layout("torchvision", classes, read, MAX_BOXES, sure_score=0.8)


def _fixed(add: Nodes, tensor: str, columns: int) -> str:
    """MAX_BOXES rows from any number, the best first, since an exit's shape is fixed."""
    # OpenVINO has garbled the rows when they were joined by Concat while their number was still open.
    padded = add("Pad", add("Reshape", add.floats(tensor), [-1, columns]), [0, 0, MAX_BOXES, 0])
    return add("Reshape", add("Slice", padded, [0], [MAX_BOXES], [0]), [MAX_BOXES, columns])


def _best_only(add: Nodes, scores: str, count: int) -> str:
    return add("Mul", scores, _one_hot(add, add.floats(add("ArgMax", scores, axis=1)), count))


def _one_hot(add: Nodes, labels: str, count: int) -> str:
    return add.floats(add("Equal", labels, np.arange(count, dtype=float)))


def _corners(add: Nodes, table: str) -> str:
    centres, halves = add.columns(table, 0, 2), add("Mul", add.columns(table, 2, 4), 0.5)
    return add("Concat", add("Sub", centres, halves), add("Add", centres, halves), axis=1)
