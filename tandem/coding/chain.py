"""The header that ties a payload to the one before it, for every codec with memory.

A payload's number is the CRC-32 of all that follows it, the number that it refers to included. So a number stands for
the whole stream since its key frame, and no restart of an encoder or a vehicle can give it a second meaning.
"""

import struct
import zlib

from tandem.core.errors import KeyWanted, PayloadError

_VERSION = 1
_HEADER = struct.Struct("<BII")  # version, its number, the number that it refers to
_NONE = 0  # what a key frame refers to


class Chain:
    """One end of a stream: the number of the last payload that it made or took."""

    def __init__(self) -> None:
        self._last = _NONE

    def seal(self, body: bytes) -> bytes:
        """The stream's next payload. Its first is a key frame."""
        earlier, self._last = self._last, _number_of(self._last, body)
        return _HEADER.pack(_VERSION, self._last, earlier) + body

    def open(self, payload: bytes) -> tuple[bytes, bool]:
        """The body, and whether it is a key frame's. KeyWanted unless it is, or follows the last that was accepted."""
        version, number, earlier = _HEADER.unpack_from(payload) if len(payload) >= _HEADER.size else (None, 0, 0)
        body = payload[_HEADER.size :]
        if version != _VERSION or number != _number_of(earlier, body):
            raise PayloadError(f"The payload is not a whole frame of a stream of version {_VERSION}.")
        if earlier not in (_NONE, self._last):
            raise KeyWanted("The payload refers to a frame that is not the last one decoded. Send a key frame.")
        return body, earlier == _NONE

    def accept(self, payload: bytes) -> None:
        """Moves on to a payload that was opened and decoded."""
        self._last = _HEADER.unpack_from(payload)[1]


def _number_of(earlier: int, body: bytes) -> int:
    return zlib.crc32(body, zlib.crc32(struct.pack("<I", earlier))) or _NONE + 1
