"""What both kinds of label file must fit: pixels, and the input's length and size."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tandem.core.errors import InputError
from tandem.core.frame import Array, Frame
from tandem.scoring.label_formats import (
    Box,
)
from tandem.sources.bag_camera import BagCamera
from tandem.sources.source import Source
from tandem.sources.video import Video


def corners(boxes: Sequence[Box]) -> Array:
    """A label file's boxes as left, top, right and bottom."""
    xyxy = np.array(boxes, np.float32).reshape(-1, 4)
    xyxy[:, 2:] += xyxy[:, :2]
    return xyxy


def check_units(path: Path, coordinates: Array) -> None:
    """Refuses boxes that aren't in pixels."""
    if coordinates.max() <= 2:
        raise InputError(f"The boxes in {path} look like shares of the picture. Give [x, y, width, height] in pixels.")


def count_past(source: Source, last_index: int, path: Path) -> int:
    """The source's number of frames, which must reach the labels' last unless it is cut off."""
    count = source.count()
    if count is None:
        raise InputError(f"{source.name} is a live camera, which no label file describes. Record a video first.")
    if last_index >= count and not (isinstance(source, Video | BagCamera) and source.is_cut_off):
        raise InputError(
            f"The labels {path} go up to frame {last_index}, and {source.name} ends at frame {count - 1}. "
            "Give the labels that were made for this input, with image ids that count its frames from 0."
        )
    return count


def wrong_size(path: Path, claim: str, source: Source, frame: Frame) -> InputError:
    """The error for labels that `claim` another size than the frame's."""
    return InputError(
        f"The labels {path} {claim}, and frame {frame.index} of {source.name} is "
        f"{frame.image.shape[1]}x{frame.image.shape[0]}. Give the labels that were made for this input, at this size."
    )
