"""The tasks that are under way, as arrays of [frame, vehicle]. Times are in ms since the cell began."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tandem.cell.uplink import Request
from tandem.core.frame import Array


class Tasks(NamedTuple):
    """Views of a ledger. Flags are 0 or 1."""

    # As `Costs`, in ms.
    sends: Array
    sending_ms: Array
    vehicle_ms: Array
    edge_ms: Array
    payload_bytes: Array
    key_bytes: Array
    local_accuracy: Array
    edge_accuracy: Array
    # Known when a task arrives.
    wait_ms: Array
    counts: Array  # 0 for a vehicle that isn't in the cell
    transfer_ms: Array  # with the whole cell to itself
    limit_ms: Array  # after which its answer is late
    arrived_at: Array
    # Inf until they are known, and for what never happens.
    computed_at: Array
    passed_at: Array
    replied_at: Array
    # 0 until they are known.
    is_answered: Array
    is_replaced: Array


PLANNED = Tasks._fields.index("transfer_ms")
_UNKNOWN = slice(Tasks._fields.index("computed_at"), Tasks._fields.index("is_answered"))


class Scores(NamedTuple):
    """What became of the tasks that are settled. An interval gives each vehicle's means."""

    counts: Array
    latency_ms: Array
    vehicle_ms: Array
    accuracy: Array
    dropped: Array
    sent: Array
    from_edge: Array
    bytes: Array


class Calls(NamedTuple):
    """For each vehicle, the sums over its requests that ended in an interval."""

    ended: Array
    link_ms: Array
    queue_ms: Array


class Ledger:
    """Frames are added at the end, and forgotten from the start."""

    def __init__(self, vehicles: int) -> None:
        self.first = 0  # the frame in the first row
        self._table = np.empty((len(Tasks._fields), 0, vehicles))

    def add(self, frames: int) -> Tasks:
        """New rows, for the caller to fill in as far as `arrived_at`."""
        fields, kept, vehicles = self._table.shape
        earlier, self._table = self._table, np.empty((fields, kept + frames, vehicles))
        self._table[:, :kept] = earlier
        self._table[_UNKNOWN, kept:] = np.inf
        self._table[_UNKNOWN.stop :, kept:] = 0
        return self.rows(kept)

    def take_back(self, frames: int) -> None:
        """Undoes `add`."""
        self._table = self._table[:, :-frames]

    def rows(self, start: int = 0, stop: int | None = None) -> Tasks:
        """Some rows, or all."""
        return Tasks(*self._table[:, start:stop])

    def forget(self, frames: int) -> None:
        """Drops the first rows."""
        self.first += frames
        self._table = self._table[:, frames:]

    def requests(self, sends: Array, ready_at: Array, new: Tasks, life_ms: Array) -> list[Request]:
        """Those of the last rows, in the order in which they are ready."""
        _, kept, vehicles = self._table.shape
        places = np.flatnonzero(sends)
        places = places[ready_at.take(places).argsort(kind="stable")]
        numbers = places + (self.first + kept - len(sends)) * vehicles
        ready, *rest = (each.take(places).tolist() for each in (ready_at, new.transfer_ms, new.edge_ms, life_ms))
        return list(map(Request, ready, numbers.tolist(), (numbers % vehicles).tolist(), *rest))

    def enter(self, field: str, numbers: Sequence[int], values: Sequence[float] | float) -> None:
        """Sets a field for the tasks of those numbers, unless they are forgotten."""
        places = np.array(numbers, int) - self.first * self._table.shape[2]
        kept = places >= 0
        entries = np.asarray(values, float)
        self._table[Tasks._fields.index(field)].put(places[kept], entries[kept] if entries.ndim else entries)


def leading(rows: Array) -> int:
    """How many rows are true before the first that isn't."""
    return len(rows) if rows.all() else int(rows.argmin())
