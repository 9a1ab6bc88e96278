"""The model's input as a JPEG."""

import struct

import cv2
import numpy as np

from tandem.core.errors import PayloadError
from tandem.core.frame import Array

_START_OF_BASELINE_FRAME = 0xFFC0


class JpegCoder:
    """Codes a [1, height, width, 3] image at `scale` times its size."""

    def __init__(self, width: int, height: int, quality: int, scale: float) -> None:
        self._size = (width, height)
        self._sent_size = (max(1, round(width * scale)), max(1, round(height * scale)))
        self._options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]

    def encode(self, tensor: Array) -> bytes:
        """A baseline JPEG with Huffman tables of its own."""
        image = tensor[0]
        if self._sent_size != self._size:
            image = cv2.resize(image, self._sent_size, interpolation=cv2.INTER_AREA)
        return cv2.imencode(".jpg", image, self._options)[1].tobytes()

    def decode(self, payload: bytes) -> Array:
        """The image at the model's size."""
        # A few bytes can declare gigabytes of pixels, so the size is checked before anything is decoded.
        if _declared_size(payload) != self._sent_size or not payload.endswith(b"\xff\xd9"):
            raise PayloadError("The payload is not a whole baseline JPEG of {}x{} pixels.".format(*self._sent_size))
        image = cv2.imdecode(np.frombuffer(payload, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        if image is None:
            raise PayloadError("The payload's JPEG can't be decoded.")
        if self._sent_size != self._size:
            image = cv2.resize(image, self._size, interpolation=cv2.INTER_CUBIC)
        return image[None]


def _declared_size(jpeg: bytes) -> tuple[int, int] | None:
    offset = 2 if jpeg.startswith(b"\xff\xd8") else len(jpeg)
    while offset + 9 <= len(jpeg):
        marker, length, _, height, width = struct.unpack_from(">HHBHH", jpeg, offset)
        if marker == _START_OF_BASELINE_FRAME:
            return width, height
        if marker not in (0xFFC4, 0xFFDB) and not 0xFFE0 <= marker <= 0xFFEF:  # tables and application data
            break
        offset += 2 + length
    return None
