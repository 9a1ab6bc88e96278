"""The model's input without loss, with any number of channels: as it is, or as a PNG."""

import math
import struct
import zlib

import numpy as np

from tandem.core.errors import PayloadError
from tandem.core.frame import Array

_LENGTH = _CHECKSUM = 4  # bytes, around a PNG chunk's name and data
_NAME = 4


class RawCoder:
    """One byte for each value of a [1, height, width, channels] image, and no header."""

    def __init__(self, width: int, height: int, channels: int) -> None:
        self._shape = (1, height, width, channels)

    def encode(self, tensor: Array) -> bytes:
        """The values, with the channels running fastest."""
        return tensor.tobytes()

    def decode(self, payload: bytes) -> Array:
        """The image."""
        if len(payload) != math.prod(self._shape):
            raise PayloadError(f"The payload has {len(payload)} bytes, and this image has {math.prod(self._shape)}.")
        return np.frombuffer(payload, np.uint8).reshape(self._shape).copy()


class PngCoder:
    """A grey PNG of the channels side by side, each transposed, with no row filter.

    A road that runs down the image then gives long runs. OpenCV before 4.12 can't leave the filter out.
    """

    def __init__(self, width: int, height: int, channels: int) -> None:
        self._shape = (width, channels, height)
        grey = struct.pack(">IIBBBBB", channels * height, width, 8, 0, 0, 0, 0)
        self._start, self._end = b"\x89PNG\r\n\x1a\n" + _chunk(b"IHDR", grey), _chunk(b"IEND", b"")

    def encode(self, tensor: Array) -> bytes:
        """A PNG at zlib's strongest level."""
        rows = tensor[0].transpose(1, 2, 0).reshape(self._shape[0], -1)
        return self._file(zlib.compress(np.pad(rows, ((0, 0), (1, 0))).tobytes(), 9))  # a row starts with its filter

    def decode(self, payload: bytes) -> Array:
        """The image. No more is inflated than it holds."""
        width, channels, height = self._shape
        packed = payload[len(self._start) + _LENGTH + _NAME : -len(self._end) - _CHECKSUM]
        inflater, size = zlib.decompressobj(), width * (1 + channels * height)
        try:
            rows = inflater.decompress(packed, size + 1) if payload == self._file(packed) else b""
        except zlib.error as error:
            raise PayloadError("The payload's PNG can't be decoded.") from error
        if len(rows) != size or not inflater.eof or any(rows[:: size // width]):
            raise PayloadError(
                f"The payload is not a whole, unfiltered grey PNG of {channels * height}x{width} pixels."
            )
        values = np.frombuffer(rows, np.uint8).reshape(width, -1)[:, 1:].reshape(self._shape)
        return values.transpose(2, 0, 1)[None].copy()

    def _file(self, packed: bytes) -> bytes:
        return self._start + _chunk(b"IDAT", packed) + self._end


def _chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
