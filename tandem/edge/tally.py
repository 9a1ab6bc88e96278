"""What an edge server counts."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass

from tandem.link.wire import Reply, Status

_ACTIVE_S = 10.0


@dataclass(frozen=True, slots=True)
class EdgeStats:
    """Counts since the server started, and its load now."""

    answered: int
    skipped: int  # would have missed the deadline, or made way for another
    refused: int  # malformed, from a revoked vehicle, or for a model that this server doesn't hold
    keys_wanted: int
    queued: int
    load: float  # the work that the fullest lane is asked for, as a share of what it can do
    vehicles: int  # heard from in the last ten seconds
    streams: int
    last_refusal: str
    pretrained: str  # that model's state; empty if none is served
    release_fault: str  # why the store's releases can't be followed
    policy: str  # how the fleet policy stands; empty if this edge trains none
    policy_fault: str


class Tally:
    """The thread that serves calls counts them, and any may read."""

    def __init__(self) -> None:
        self.replies: Counter[Status] = Counter()
        self.revoked_calls = 0
        self.last_refusal = ""
        self._heard_s: dict[str, float] = {}  # by vehicle

    def hear(self, vehicle: str) -> None:
        """Notes a vehicle's call."""
        self._heard_s[vehicle] = time.monotonic()

    def count_reply(self, lane: str, reply: Reply) -> None:
        """Counts a request. Its lane is `none` if it was refused before it had one."""
        self.replies[reply.status] += 1
        self.last_refusal = reply.refusal or self.last_refusal

    def count_revoked(self, refusal: str) -> None:
        """Counts a revoked vehicle's call."""
        self.revoked_calls += 1
        self.last_refusal = refusal

    def count_batch(self, size: int) -> None:
        """Only the metrics keep this. The GPU's thread calls it."""

    def vehicles(self) -> int:
        """How many were heard from lately."""
        return len(self._heard_s)

    def expire(self) -> None:
        """Forgets the vehicles that have fallen silent."""
        now_s = time.monotonic()
        self._heard_s = {name: at_s for name, at_s in self._heard_s.items() if now_s < at_s + _ACTIVE_S}
