"""What a vehicle with no bundle and the edge's pretrained model exchange: a JPEG, and boxes with their names."""

from __future__ import annotations

import math
import struct
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt, TypeAdapter, ValidationError

from tandem.coding.jpeg import JpegCoder
from tandem.core.answers import Detections
from tandem.core.errors import PayloadError, first_fault
from tandem.core.frame import Image
from tandem.runtime.detect import MAX_BOXES, fitted_size, resize

TAIL_ID = b"pretrn-1"  # the digit is the version of both formats
MAX_PIXELS = 768 * 432
MAX_SIDE = 2048
_QUALITY = 75
_SIZE = struct.Struct("<HH")  # width, height

_Share = Annotated[float, Field(ge=0, le=1)]
_Box = tuple[NonNegativeInt, _Share, _Share, _Share, _Share, _Share]
_Reply = tuple[tuple[str, ...], Annotated[list[_Box], Field(max_length=MAX_BOXES)]]
_REPLY: TypeAdapter[_Reply] = TypeAdapter(_Reply)


def encode_picture(image: Image) -> bytes:
    """The payload for a frame: in its own shape, and shrunk if it is large."""
    height, width = image.shape[:2]
    scale = min(1, math.sqrt(MAX_PIXELS / (width * height)), MAX_SIDE / max(width, height))
    size = fitted_size((width, height), max(1, int(width * scale)), max(1, int(height * scale)))
    return _SIZE.pack(*size) + JpegCoder(*size, _QUALITY, 1.0).encode(resize(image, size)[None])


def decode_picture(payload: bytes) -> Image:
    """The picture in a payload; PayloadError if it is malformed or too large."""
    width, height = _SIZE.unpack_from(payload.ljust(_SIZE.size, b"\0"))
    if not 0 < width * height <= MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise PayloadError(f"The picture is {width}x{height}, and may have {MAX_PIXELS} pixels, {MAX_SIDE} a side.")
    image: Image = JpegCoder(width, height, _QUALITY, 1.0).decode(payload[_SIZE.size :])[0]
    return image


def encode_boxes(found: Detections, picture_size: tuple[int, int]) -> bytes:
    """The reply: the classes' names, and each box's label, its score, and its corners as shares of the picture."""
    numbers = np.column_stack([found.scores, found.xyxy / (picture_size * 2)]).astype(float).clip(0, 1).round(4)
    boxes = [(label, *row) for label, row in zip(found.labels.tolist(), numbers.tolist(), strict=True)]
    return _REPLY.dump_json((found.classes, boxes[:MAX_BOXES]))


def decode_boxes(reply: bytes, frame_size: tuple[int, int]) -> Detections:
    """The boxes in a frame's own pixels; PayloadError if the reply is malformed."""
    try:
        classes, boxes = _REPLY.validate_json(reply)
    except ValidationError as error:
        raise PayloadError(f"The reply is not a list of boxes: {first_fault(error)}.") from error
    if any(box[0] >= len(classes) for box in boxes):
        raise PayloadError("The reply has a box of a class that it doesn't name.")
    labels = np.array([box[0] for box in boxes], np.int64)
    numbers = np.array([box[1:] for box in boxes], np.float32).reshape(-1, 5)
    xyxy = numbers[:, 1:] * np.array(frame_size * 2, np.float32)
    return Detections(xyxy, numbers[:, 0], labels, classes)[np.flatnonzero((xyxy[:, 2:] > xyxy[:, :2]).all(1))]
