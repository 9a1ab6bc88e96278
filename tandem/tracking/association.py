"""Decides which of a frame's boxes continues which track."""

from collections.abc import Callable

import numpy as np

from tandem.core.frame import Array

_MIN_SIDE_PX, _MAX_COORDINATE_PX = 1e-2, 1e6

# Chooses rows and columns of a matrix of merits, each at most once.
Solver = Callable[[Array], tuple[Array, Array]]


def trackable(xyxy: Array) -> Array:
    """Which boxes are finite and have an area. Any other would poison a track's filter."""
    bounded = np.where(np.abs(xyxy) <= _MAX_COORDINATE_PX, xyxy, np.nan)
    return np.asarray((bounded[:, 2:] - bounded[:, :2] >= _MIN_SIDE_PX).all(1))


def associate(
    expected: Array, expected_labels: Array, found: Array, found_labels: Array, solve: Solver, min_iou: float
) -> tuple[Array, Array]:
    """The indices of tracks and of their boxes. A pair has one class, and overlaps by `min_iou` or more."""
    near = overlaps(expected, found) * (expected_labels[:, None] == found_labels)
    tracks, boxes = solve(near)
    allowed = near[tracks, boxes] >= min_iou
    return tracks[allowed], boxes[allowed]


def overlaps(expected: Array, found: Array) -> Array:
    """The IoU of each expected box with each found one."""
    left, top, right, bottom = expected.T.astype(np.float32, order="C")[:, :, None]
    found_left, found_top, found_right, found_bottom = found.T.astype(np.float32, order="C")
    shared = np.maximum(np.minimum(right, found_right) - np.maximum(left, found_left), 0)
    shared *= np.maximum(np.minimum(bottom, found_bottom) - np.maximum(top, found_top), 0)
    areas = np.abs((right - left) * (bottom - top)) + (found_right - found_left) * (found_bottom - found_top)
    return np.asarray(shared / (areas - shared + 1e-9))


def best_first(merits: Array) -> tuple[Array, Array]:
    """A Solver that takes the best free pair, again and again. It needs no scipy, which is slow and large to load."""
    places = (merits > 0).ravel().nonzero()[0]
    rows, columns = np.divmod(places[(-merits.ravel()[places]).argsort(kind="stable")], max(merits.shape[1], 1))
    pairs: dict[int, int] = {}
    taken = set()
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return np.fromiter(pairs, np.intp), np.fromiter(pairs.values(), np.intp)
