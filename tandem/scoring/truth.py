"""What a frame really holds, by people's labels or by the oracle's."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from tandem.core.answers import Detections
from tandem.core.frame import Array

ORACLE_MIN_SCORE = 0.9  # `open_oracle` puts every oracle's scores on a scale where this means sure
ORACLE_MIN_HEIGHT_PX = 12  # in the frame scaled to REFERENCE_AREA_PX
REFERENCE_AREA_PX = 512 * 288


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    """One frame's objects, in its own pixels. Missing an ignored box or a region costs nothing."""

    boxes: Detections
    ignored: Array  # [n] bool; such a box excuses one detection of its class
    # [m, 4] left, top, right, bottom; a region excuses every detection, of any class, that lies half inside it
    regions: Array = field(default_factory=lambda: np.zeros((0, 4), np.float32))


def truth_from_oracle(found: Detections, frame_size: tuple[int, int]) -> Truth:
    """The oracle's sure boxes that a small model can see, with its others ignored. The size is (width, height)."""
    scale = math.sqrt(REFERENCE_AREA_PX / (frame_size[0] * frame_size[1]))
    heights_px = (found.xyxy[:, 3] - found.xyxy[:, 1]) * scale
    return Truth(found, ~((found.scores > np.float32(ORACLE_MIN_SCORE)) & (heights_px >= ORACLE_MIN_HEIGHT_PX)))


def in_classes(truth: Truth, classes: tuple[str, ...]) -> Truth:
    """The truth under a model's names for its classes, without the boxes that the model has no class for."""
    from tandem.scoring.class_names import map_classes  # it imports this module, by way of `precision`

    pairs = map_classes(sorted(set(truth.boxes.names)), classes).pairs
    labels = np.array([classes.index(pairs[name][0]) if pairs[name] else -1 for name in truth.boxes.names], np.int64)
    kept = labels >= 0
    return Truth(replace(truth.boxes, labels=labels, classes=classes)[kept], truth.ignored[kept], truth.regions)
