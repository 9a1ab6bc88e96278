"""A ROS 2 bag, as topics whose messages can be read in any order."""

from __future__ import annotations

import logging
import threading
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tandem.core.errors import InputError
from tandem.core.frame import Array
from tandem.sources.bag_files import bag_files, open_storage
from tandem.sources.bag_storage import Storage, unpacked
from tandem.sources.bag_types import parse

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # a message that isn't packed starts with a zero
_MOST_LISTED = 30

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Topic:
    """Its messages are numbered file by file, and by their time of recording within a file."""

    name: str
    type: str
    rows: Array  # [n, 4] int64: the file's number, and then as in `Channel.rows`

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def times_ns(self) -> Array:
        """When each message was recorded."""
        return self.rows[:, 1]


class Bag:
    """Keeps an index of its messages, and one of its files open."""

    def __init__(self, path: Path) -> None:
        """InputError unless one of its files can be read. Damage gets one warning."""
        self.name = str(path)
        self.files = tuple(each.absolute() for each in bag_files(path))
        self._lock = threading.Lock()
        self._open: dict[int, Storage] = {}
        rows: dict[tuple[str, str], list[Array]] = defaultdict(list)
        faults, unread = [], 0
        for number, file in enumerate(self.files):
            try:
                contents = self._storage(number).scan()
            except InputError as error:
                unread += 1
                faults.append(f"{file.name} can't be read. {error}")
                continue
            if contents.is_cut_off:
                faults.append(f"{file.name} is cut off, as when a recorder is killed.")
            for channel in contents.channels:
                rows[f"/{channel.topic.lstrip('/')}", channel.type].append(np.insert(channel.rows, 0, number, axis=1))
        if unread == len(self.files):
            raise InputError(f"In the bag {self.name}, {faults[0]} Copy or record it again.")
        if faults:
            _log.warning("In the bag %s, %s Using the messages that it has.", self.name, " ".join(faults))
        self.is_cut_off = bool(faults)
        self.topics = [Topic(name, kind, _in_order(parts)) for (name, kind), parts in sorted(rows.items())]

    def content(self, topic: Topic, index: int) -> bytes:
        """A message as CDR; InputError if it is damaged."""
        number, _, first, second = topic.rows[index].tolist()
        with self._lock:
            content = self._storage(number).read(first, second)
        return unpacked(content, "zstd") if content.startswith(_ZSTD_MAGIC) else content

    def message(self, topic: Topic, index: int) -> Any:
        """A message of one of the types in `bag_types`; InputError if it is damaged."""
        return parse(self.content(topic, index), topic.type)

    def find(self, name: str, *types: str) -> Topic | None:
        """The topic of that name, with or without its first slash, if it has messages of one of those types."""
        full_name = f"/{name.strip().strip('/')}"
        return next((each for each in self.topics if each.name == full_name and each.type in types and len(each)), None)

    def _storage(self, number: int) -> Storage:
        if number not in self._open:
            self._open.clear()
            self._open[number] = open_storage(self.files[number])
        return self._open[number]


def listing(topics: Iterable[Topic]) -> str:
    """Topics, with their types and counts, for a message."""
    lines = [f"{each.name} ({len(each):,} {each.type.rpartition('/')[2]})" for each in topics]
    rest = f", and {len(lines) - _MOST_LISTED} more" if len(lines) > _MOST_LISTED else ""
    return (", ".join(lines[:_MOST_LISTED]) + rest) or "none"


def _in_order(parts: list[Array]) -> Array:
    rows = np.concatenate(parts)
    return rows[np.lexsort(rows.T[::-1])]
