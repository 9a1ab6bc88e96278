"""An MCAP file, read from its start, so that it needs neither its summary nor its end."""

import contextlib
import os
import struct
import weakref
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path

from tandem.core.errors import InputError
from tandem.sources.bag_storage import MAX_RECORD_BYTES, Channel, Contents, as_rows, unpacked

MAGIC = b"\x89MCAP0\r\n"
_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX = range(2, 8)
_RECORD = struct.Struct("<BQ")  # kind, length
_MESSAGE_HEAD = struct.Struct("<H4xQ8x")  # channel, time of recording
# A chunk's record holds two times, its unpacked size, a checksum, and its compression's name.
_CHUNK_SIZE_AT, _CHUNK_NAME_AT = 16, 28
_NO_CHUNK = 0

_Read = Callable[[int, int], bytes]  # (offset, size), and fewer bytes at the end


class McapFile:
    """A row names a message by its chunk's offset and its own offset in there."""

    def __init__(self, path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        self._file = partial(_read_file, descriptor, os.fstat(descriptor).st_size)
        self._chunk = lru_cache(2)(partial(_open_chunk, self._file))

    def scan(self) -> Contents:
        """A chunk is opened only if it has no index after it, or to find what a channel is."""
        found = _Findings()
        chunks: list[int] = []
        indexes: list[bytes] | None = None  # those after the newest chunk, until another kind of record comes
        is_whole = False
        for kind, at, size in _records(self._file, len(MAGIC)):
            if kind == _MESSAGE_INDEX and indexes is not None:
                indexes.append(self._file(at + _RECORD.size, size))
                continue
            if indexes is not None:
                self._list_chunk(found, chunks[-1], indexes)
            indexes = [] if kind == _CHUNK else None
            if kind == _CHUNK:
                chunks.append(at)
            elif is_whole := kind == _FOOTER:
                break
            else:
                found.take(self._file, _NO_CHUNK, kind, at, size)
        if indexes is not None:
            self._list_chunk(found, chunks[-1], [])  # some of its indexes may be missing
        for chunk in chunks:
            if found.knows_every_channel():
                break
            self._walk_chunk(found, chunk, (_SCHEMA, _CHANNEL))
        return Contents(found.channels(), not is_whole)

    def read(self, first: int, second: int) -> bytes:
        """A message. Of a compressed file, its whole chunk is unpacked."""
        read = self._file if first == _NO_CHUNK else self._chunk(first)
        kind, _, size = next(_records(read, second), (0, 0, 0))
        if kind != _MESSAGE:
            raise InputError("Its place in the file is damaged.")
        return read(second + _RECORD.size + _MESSAGE_HEAD.size, size - _MESSAGE_HEAD.size)

    def _list_chunk(self, found: "_Findings", chunk: int, indexes: list[bytes]) -> None:
        if not indexes or any(len(each) % 16 != 6 for each in indexes):
            self._walk_chunk(found, chunk, (_SCHEMA, _CHANNEL, _MESSAGE))
            return
        for index in indexes:
            rows = found.rows[int.from_bytes(index[:2], "little")]
            for time_ns, at in struct.iter_unpack("<QQ", index[6:]):
                rows.extend((time_ns, chunk, at))

    def _walk_chunk(self, found: "_Findings", chunk: int, kinds: tuple[int, ...]) -> None:
        with contextlib.suppress(InputError):
            read = self._chunk(chunk)
            for kind, at, size in _records(read, 0):
                if kind in kinds:
                    found.take(read, chunk, kind, at, size)


class _Findings:
    def __init__(self) -> None:
        self.rows: dict[int, array[int]] = defaultdict(partial(array, "Q"))
        self._types = {0: "no type"}  # by schema
        self._topics: dict[int, tuple[str, int]] = {}  # by channel: its topic and schema

    def take(self, read: _Read, chunk: int, kind: int, at: int, size: int) -> None:
        start = at + _RECORD.size
        if kind not in (_SCHEMA, _CHANNEL, _MESSAGE) or size < 8 or not read(start + size - 1, 1):
            return
        if kind == _SCHEMA:
            self._types[_number(read, start, 2)] = _text(read, start + 2)
        elif kind == _CHANNEL:
            self._topics[_number(read, start, 2)] = (_text(read, start + 4), _number(read, start + 2, 2))
        elif size >= _MESSAGE_HEAD.size:
            channel, time_ns = _MESSAGE_HEAD.unpack(read(start, _MESSAGE_HEAD.size))
            self.rows[channel].extend((time_ns, chunk, at))

    def knows_every_channel(self) -> bool:
        return all(each in self._topics and self._topics[each][1] in self._types for each in self.rows)

    def channels(self) -> list[Channel]:
        return [
            Channel(topic, self._types.get(schema, self._types[0]), as_rows(self.rows.get(number, ())))
            for number, (topic, schema) in self._topics.items()
        ]


def _records(read: _Read, at: int) -> Iterator[tuple[int, int, int]]:
    """Each record's kind, offset and length. The last may be cut off. A power cut leaves zeros, which end the run."""
    while len(head := read(at, _RECORD.size)) == _RECORD.size and head[0]:
        kind, size = _RECORD.unpack(head)
        yield kind, at, size
        at += _RECORD.size + size


def _open_chunk(file: _Read, chunk: int) -> _Read:
    name_at = chunk + _RECORD.size + _CHUNK_NAME_AT
    size_at = name_at + 4 + _number(file, name_at, 4)
    compression, start, length = _text(file, name_at), size_at + 8, _number(file, size_at, 8)
    if not compression:
        return lambda at, size: file(start + at, min(size, length - at))
    try:
        content = unpacked(file(start, length), compression, _number(file, chunk + _RECORD.size + _CHUNK_SIZE_AT, 8))
    except InputError as error:
        return partial(_refuse, str(error))  # this is cached, or each of its messages would try again
    return lambda at, size: content[at : at + size] if at >= 0 else b""


def _refuse(fault: str, *_: int) -> bytes:
    raise InputError(fault)


def _read_file(descriptor: int, end: int, at: int, size: int) -> bytes:
    size = min(size, end - at, MAX_RECORD_BYTES)
    return os.pread(descriptor, size, at) if size > 0 and at >= 0 else b""


def _number(read: _Read, at: int, size: int) -> int:
    return int.from_bytes(read(at, size), "little")


def _text(read: _Read, at: int) -> str:
    return read(at + 4, min(_number(read, at, 4), 1024)).decode(errors="replace")
