"""The boxes in `vision_msgs/Detection2DArray` messages, whether rclpy or a bag gave them."""

from typing import Any

import numpy as np

from tandem.core.answers import Detections
from tandem.scoring.class_names import marks_region
from tandem.scoring.truth import Truth


def boxes_in(message: Any) -> Detections:
    """Each box under its likeliest class. One with no class, or with a number that isn't finite, is left out."""
    rows, names = [], []
    for each in message.detections:
        best = max((result.hypothesis for result in each.results), key=lambda one: one.score, default=None)
        if best is not None:
            centre, half_x, half_y = each.bbox.center.position, each.bbox.size_x / 2, each.bbox.size_y / 2
            rows.append((centre.x - half_x, centre.y - half_y, centre.x + half_x, centre.y + half_y, best.score))
            names.append(best.class_id)
    classes = tuple(sorted(set(names)))
    with np.errstate(over="ignore"):
        table = np.array(rows, np.float32).reshape(-1, 5)
    labels = np.array([classes.index(name) for name in names], np.int64)
    return Detections(table[:, :4], table[:, 4], labels, classes)[np.asarray(np.isfinite(table).all(1))]


def truth_in(message: Any) -> Truth:
    """Every box is an object, whatever its score, but for those of a class such as DontCare, which mark regions."""
    boxes = boxes_in(message)
    is_region = np.array([marks_region(name) for name in boxes.names], bool)
    objects = boxes[~is_region]
    has_no_area = np.asarray((objects.xyxy[:, 2:] <= objects.xyxy[:, :2]).any(1))
    return Truth(objects, has_no_area, boxes.xyxy[is_region])
