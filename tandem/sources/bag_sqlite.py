"""A bag's SQLite file."""

import sqlite3
import weakref
from array import array
from collections import defaultdict
from functools import partial
from pathlib import Path

from tandem.core.errors import InputError
from tandem.sources.bag_storage import Channel, Contents, as_rows

MAGIC = b"SQLite format 3\0"
_DAMAGE = sqlite3.Error, MemoryError, UnicodeDecodeError  # a row may claim gigabytes, and an error may quote any bytes


class SqliteFile:
    """A row names a message by its id. The file is never written to."""

    def __init__(self, path: Path) -> None:
        # A recorder that was killed leaves its newest messages in the log, which `immutable` would pass over.
        log = Path(f"{path.resolve()}-wal")
        log_bytes = log.stat().st_size if log.exists() else 0
        mode = "mode=ro" if log_bytes else "immutable=1"
        self._most_steps = min(path.stat().st_size + log_bytes, 2**31 - 1)  # a row takes five steps, and more bytes
        self._database = sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True, check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("PRAGMA writable_schema = ON")  # without which SQLite refuses a file that is cut off

    def scan(self) -> Contents:
        """The messages before any damage. SQLite keeps the bulk of a large one on pages that this doesn't read."""
        # A view, or pages that point to each other, can give rows without end.
        self._database.set_progress_handler(lambda: True, self._most_steps)
        try:
            topics = self._database.execute("SELECT id, name, type FROM topics").fetchall()
        except _DAMAGE as error:
            raise InputError(f"Its topics can't be read ({error}).") from error
        rows: dict[int, array[int]] = defaultdict(partial(array, "Q"))
        is_cut_off = False
        try:
            for topic, time_ns, number in self._database.execute("SELECT topic_id, timestamp, id FROM messages"):
                rows[topic].fromlist([max(time_ns, 0), number, 0])
        except (*_DAMAGE, TypeError, OverflowError):
            is_cut_off = True
        self._database.set_progress_handler(None, 0)
        return Contents([Channel(str(name), str(kind), as_rows(rows[key])) for key, name, kind in topics], is_cut_off)

    def read(self, first: int, second: int) -> bytes:
        """A message."""
        try:
            row = self._database.execute("SELECT data FROM messages WHERE id = ?", (first,)).fetchone()
        except _DAMAGE:
            row = None
        if row is None or not isinstance(row[0], bytes):
            raise InputError("Its place in the file is damaged.")
        return row[0]
