"""How long a store keeps what shows people, and the deletion of it on request."""

import logging
import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from tandem.core.errors import InputError
from tandem.storage.folder import FolderStore
from tandem.storage.layout import PRIVACY, SAMPLES, UPLOADS, VEHICLE_NAME, SegmentName
from tandem.storage.store import Entry, MissingError, NoStoreError, SelfExpiring, Store, StoreError

MAX_DAYS = 36500
CLOCK_IS_SET_S = 1_735_689_600  # 2025; a computer without a battery starts long before

_LOG = logging.getLogger(__name__)
_RECORD = f"{PRIVACY}retention.json"
_TOMBSTONES = f"{PRIVACY}forgotten/"  # each says all in its key, so one listing reads them
_TOMBSTONE = re.compile(rf"{_TOMBSTONES}v1-([0-9]{{13}})-([0-9]{{13}})-({VEHICLE_NAME})?\.json")
_SWEEP = re.compile(rf"{_TOMBSTONES}(sweep-v1-[0-9]{{13}}-({VEHICLE_NAME})?\.json)")
_LAST_MS = 10**13 - 1


class NoRetentionError(InputError):
    """Nobody has said how long the store keeps video."""


class _Record(BaseModel):
    format: Literal[1] = 1
    keep_days: float = Field(gt=0, le=MAX_DAYS)


@dataclass(frozen=True, slots=True)
class Forgotten:
    """How many objects a request deleted."""

    uploads: int
    samples: int


@dataclass(frozen=True, slots=True)
class _Request:
    start_ms: int
    end_ms: int
    vehicle: str | None

    @property
    def key(self) -> str:
        return f"{_TOMBSTONES}v1-{self.start_ms:013}-{self.end_ms:013}-{self.vehicle or ''}.json"

    def covers(self, name: SegmentName) -> bool:
        return self.vehicle in (None, name.vehicle) and name.start_ms <= self.end_ms and name.end_ms >= self.start_ms


@dataclass(frozen=True, slots=True)
class Requests:
    """The requests to forget that have been made so far."""

    spans: list[_Request]
    sweeps: dict[str, str | None]  # those for all times, each with its vehicle: they empty a spool, whatever its clock

    def __call__(self, name: SegmentName) -> bool:
        """Whether a segment has been forgotten, going by its times."""
        return any(request.covers(name) for request in self.spans)


def keep_days(store: Store, asked: float = 0) -> float:
    """Records `asked` as the days that video is kept, or with 0 reads them; InputError if nobody ever said.

    Recording them is what makes a folder store.
    """
    remedy = "Say how many days it keeps video, with --keep-days N or keep_days:=N."
    if not 0 <= asked <= MAX_DAYS:
        raise InputError(f"keep_days is {asked:g}. Give a number of days above 0, and at most {MAX_DAYS}.")
    if not asked:
        try:
            return _Record.model_validate_json(store.get(_RECORD)).keep_days
        except NoStoreError as error:
            raise NoRetentionError(str(error)) from error
        except MissingError as error:
            raise NoRetentionError(f"The store {store.url} has no retention period. {remedy}") from error
        except ValidationError as error:
            raise InputError(f"{_RECORD} in the store {store.url} is damaged, or too new. {remedy}") from error
    if isinstance(store, FolderStore):
        store.create()
    store.put(_RECORD, _Record(keep_days=asked).model_dump_json().encode())
    if isinstance(store, SelfExpiring):
        try:
            store.expire_after((UPLOADS, SAMPLES), math.ceil(asked))
        except StoreError as error:
            _LOG.warning("%s Old video is deleted only while `tandem cloud` or its vehicle runs.", error)
    return asked


def is_expired(name: SegmentName, stored_s: float, days: float, now_s: float) -> bool:
    """Whether it was recorded more than `days` ago. Where the vehicle's clock was wrong, the store's counts."""
    known_s = [time_s for time_s in (name.end_ms / 1e3, stored_s) if time_s >= CLOCK_IS_SET_S]
    return bool(known_s) and now_s - min(known_s) > days * 86400


def expire(store: Store, now_s: float) -> int:
    """Deletes the uploads and samples that are too old, or that came after they were forgotten. Returns how many."""
    days, is_forgotten = keep_days(store), forgotten(store)
    found = list(pictures(store))
    # An upload comes before its samples, so they never outlive it.
    due = {name for name, entry in found if is_expired(name, entry.stored_s, days, now_s) or is_forgotten(name)}
    keys = [entry.key for name, entry in found if name in due]
    store.delete(keys)
    return len(keys)


def forget(store: Store, vehicle: str | None, start_ms: int = 0, end_ms: int = _LAST_MS) -> Forgotten:
    """Deletes every segment of a vehicle, or of all, that touches those times, and its samples.

    A tombstone does the same to those that come later. It ends now at the latest, so that the vehicle can record again.
    """
    if vehicle is not None and not re.fullmatch(VEHICLE_NAME, vehicle):
        raise InputError(f"{vehicle!r} can't be a vehicle's name. `tandem fleet status` lists them.")
    if end_ms < max(0, start_ms):
        raise InputError("The time to forget ends before it starts. Swap the two.")
    request = _Request(max(0, start_ms), min(end_ms, _LAST_MS), vehicle)
    now_ms = math.ceil(time.time() * 1e3)
    if request.start_ms <= now_ms:
        _bury(store, _Request(request.start_ms, min(request.end_ms, now_ms), vehicle))
    if (request.start_ms, request.end_ms) == (0, _LAST_MS):
        store.put(f"{_TOMBSTONES}sweep-v1-{now_ms:013}-{vehicle or ''}.json", b"{}")
    found = [(name, entry.key) for name, entry in pictures(store, vehicle) if request.covers(name)]
    for name in {name for name, _ in found if name.start_ms > now_ms}:  # by a clock that runs ahead
        _bury(store, _Request(name.start_ms, name.end_ms, name.vehicle))
    store.delete(key for _, key in found)
    uploads = sum(key.startswith(UPLOADS) for _, key in found)
    return Forgotten(uploads, len(found) - uploads)


def forgotten(store: Store) -> Requests:
    """A test of whether a segment has been forgotten, by the requests made so far."""
    requests = Requests([], {})
    for entry in store.entries(_TOMBSTONES):
        if found := _TOMBSTONE.fullmatch(entry.key):
            requests.spans.append(_Request(int(found[1]), int(found[2]), found[3]))
        elif found := _SWEEP.fullmatch(entry.key):
            requests.sweeps[found[1]] = found[2]
        elif re.match(r"(sweep-)?v[0-9]+-", entry.key.removeprefix(_TOMBSTONES)):
            raise InputError(f"{entry.key} in the store {store.url} has a format that is too new. Upgrade Tandem.")
    return requests


def pictures(
    store: Store, vehicle: str | None = None, prefixes: tuple[str, ...] = (UPLOADS, SAMPLES)
) -> Iterator[tuple[SegmentName, Entry]]:
    """The objects that are named after a segment: under each prefix, each vehicle's oldest first."""
    for prefix in prefixes:
        for entry in store.entries(f"{prefix}{vehicle}/" if vehicle else prefix):
            if (name := SegmentName.of(entry.key)) is not None:
                yield name, entry


def _bury(store: Store, request: _Request) -> None:
    store.put(request.key, b"{}")
