"""Gazebo's boxes as truth."""

from collections.abc import Sequence

from tandem.scoring.truth import ORACLE_MIN_HEIGHT_PX

_NARROWEST_PX = 4


def true_box(pixels: Sequence[float]) -> tuple[tuple[float, float, float, float], bool]:
    """The left, top, width and height round an object's first and last pixels, and whether it can be made out.

    Gazebo boxes whatever shows, down to one pixel of a car behind a tree.
    """
    left, top, right, bottom = pixels
    width, height = right + 1 - left, bottom + 1 - top
    return (left, top, width, height), height >= ORACLE_MIN_HEIGHT_PX and width >= _NARROWEST_PX
