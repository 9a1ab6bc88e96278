"""The Kalman filters of many boxes, as one array.

A box's centre x, centre y, width and height each move at a constant velocity, apart from the others. So a filter is
four small ones, with a 2x2 covariance each, and no matrix needs inverting. Noise is in units of the box's own size.
"""

import numpy as np

from tandem.core.frame import Array

MEASUREMENT_DEVIATION = 0.05
FIRST_SPEED_DEVIATION = np.array([2.0, 1.0, 0.3, 0.3])  # in a second
SPEED_DRIFT = np.array([1.0, 0.5, 0.2, 0.2])  # the deviation that a speed gains in a second

# Filters are [5, boxes, 4]: value, speed, the value's variance, their covariance, and the speed's variance.


def started(xyxy: Array) -> Array:
    """A filter for each box, at rest."""
    filters = np.zeros((5, len(xyxy), 4))
    filters[0] = _centres_and_sizes(xyxy)
    unit = _unit(filters[0])
    filters[2], filters[4] = unit * MEASUREMENT_DEVIATION**2, unit * FIRST_SPEED_DEVIATION**2
    return filters


def predicted(filters: Array, step_s: float) -> Array:
    """The filters, that much later."""
    t = step_s
    carry = np.array([[1, t, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 1, 2 * t, t * t], [0, 0, 0, 1, t], [0, 0, 0, 0, 1]])
    later: Array = np.einsum("ij,jnk->ink", carry, filters)
    later[2:] += np.array([t**3 / 3, t * t / 2, t])[:, None, None] * (_unit(filters[0]) * SPEED_DRIFT**2)
    return later


def corrected(filters: Array, xyxy: Array) -> Array:
    """The filters, once each has seen its box."""
    measured = _centres_and_sizes(xyxy)
    gains = filters[2:4] / (filters[2] + _unit(measured) * MEASUREMENT_DEVIATION**2)
    changes = np.concatenate([gains * (measured - filters[0]), -gains * filters[2], -gains[1:] * filters[3]])
    return np.asarray(filters + changes)


def boxes(filters: Array) -> Array:
    """Where each filter has its box: left, top, right, bottom."""
    centres, halves = filters[0, :, :2], filters[0, :, 2:] / 2
    return np.concatenate([centres - halves, centres + halves], 1)


def _centres_and_sizes(xyxy: Array) -> Array:
    return np.concatenate([(xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2]], 1, dtype=np.float64)


def _unit(values: Array) -> Array:
    """The square of the side along which each of the four values lies."""
    return values.take((2, 3, 2, 3), 1) ** 2
