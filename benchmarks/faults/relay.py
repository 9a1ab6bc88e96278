"""Carries IP packets between two TUN devices as a cellular link would. Not every kernel has netem."""

import heapq
import itertools
import json
import os
import random
import select
import struct
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.faults.journal import Journal

STORE_PORT = 9000
_BUFFER_S = 0.2
_BODY_BYTES = 8000  # more than a handshake and a request's headers
_TCP, _FIN_OR_RESET, _SYN, _ACK = 6, 0x05, 0x02, 0x10


@dataclass(frozen=True)
class Conditions:
    """The same both ways."""

    delay_ms: float = 10
    jitter_ms: float = 0  # the most that is added; packets may overtake each other
    loss: float = 0
    kbps: float = 2000
    swallows: bool = False  # the connections that exist lose every packet from now on, as when a NAT forgets them


class Relay:
    """Takes new conditions as lines on its input. Notes when an upload's body starts, and when it is answered."""

    def __init__(self, journal: Journal, seed: int, vehicle: int, servers: int) -> None:
        self._journal, self._random, self._vehicle = journal, random.Random(seed), vehicle
        self._other = {vehicle: servers, servers: vehicle}
        self._conditions = Conditions()
        self._free_s = dict.fromkeys(self._other, 0.0)
        self._flying: list[tuple[float, int, int, bytes]] = []
        self._order = itertools.count()
        self._flows: set[frozenset[int]] = set()
        self._swallowed: set[frozenset[int]] = set()
        self._unanswered_bytes: Counter[frozenset[int]] = Counter()

    def run(self) -> None:
        """Until it is killed."""
        while True:
            wait_s = max(0, self._flying[0][0] - time.monotonic()) if self._flying else None
            for source in select.select([0, *self._other], [], [], wait_s)[0]:
                if source == 0:
                    for line in os.read(0, 1 << 16).splitlines():
                        self._conditions = Conditions(**json.loads(line))
                        self._swallowed |= self._flows if self._conditions.swallows else set()
                else:
                    self._take(source, os.read(source, 1 << 16))
            while self._flying and self._flying[0][0] <= time.monotonic():
                with suppress(OSError):  # the device is down
                    os.write(*heapq.heappop(self._flying)[2:])

    def _take(self, source: int, packet: bytes) -> None:
        if packet[0] >> 4 != 4 or packet[9] != _TCP:
            return
        segment, now_s, link = packet[4 * (packet[0] & 15) :], time.monotonic(), self._conditions
        flow = frozenset(struct.unpack_from("!HH", segment))
        self._flows.add(flow)
        if segment[13] & (_SYN | _ACK) == _SYN:  # a new connection, which may have an old one's port
            self._swallowed.discard(flow)
        if flow in self._swallowed or self._random.random() < link.loss or self._free_s[source] > now_s + _BUFFER_S:
            return
        self._free_s[source] = max(now_s, self._free_s[source]) + len(packet) / (125 * link.kbps)
        due_s = self._free_s[source] + (link.delay_ms + self._random.random() * link.jitter_ms) / 1e3
        heapq.heappush(self._flying, (due_s, next(self._order), self._other[source], packet))
        if STORE_PORT in flow:
            self._follow_upload(flow, source == self._vehicle, segment)

    def _follow_upload(self, flow: frozenset[int], is_up: bool, segment: bytes) -> None:
        count, before = len(segment) - 4 * (segment[12] >> 4), self._unanswered_bytes[flow]
        is_over = segment[13] & _FIN_OR_RESET or (count and not is_up)
        after = self._unanswered_bytes[flow] = 0 if is_over else before + count
        if (before > _BODY_BYTES) != (after > _BODY_BYTES):
            self._journal.note("upload", is_under_way=after > _BODY_BYTES)


if __name__ == "__main__":
    Relay(Journal(Path(sys.argv[1])), *map(int, sys.argv[2:])).run()
