"""How long a store keeps what shows people, and the deletion of it on request."""

import itertools
import logging
import math
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from tandem.core.errors import InputError
from tandem.storage.folder import FolderStore
from tandem.storage.layout import END_OF_TIME_MS, PRIVACY, RETENTION, SAMPLES, UPLOADS, VEHICLE_NAME, SegmentName
from tandem.storage.store import Entry, MissingError, NoStoreError, SelfExpiring, Store, StoreError

MAX_DAYS = 36500
CLOCK_IS_SET_S = 1_735_689_600  # 2025; a computer without a battery starts long before

_LOG = logging.getLogger(__name__)
_TOMBSTONES = f"{PRIVACY}forgotten/"  # each says all in its key, so one listing reads them
_TOMBSTONE = re.compile(rf"{_TOMBSTONES}v1-([0-9]{{13}})-([0-9]{{13}})-({VEHICLE_NAME})?\.json")
_SWEEP = re.compile(rf"{_TOMBSTONES}(sweep-v1-[0-9]{{13}}-({VEHICLE_NAME})?\.json)")
_MOST_FUTURE_SPANS = 16  # for a vehicle in one request, since every vehicle lists the tombstones before an upload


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

    spans: dict[str | None, list[_Request]]  # by vehicle
    sweeps: dict[str, str | None]  # those for all times, each with its vehicle: they empty a spool, whatever its clock

    def __call__(self, name: SegmentName) -> bool:
        """Whether a segment has been forgotten, going by its times."""
        return any(request.covers(name) for whose in (None, name.vehicle) for request in self.spans.get(whose, ()))


def keep_days(store: Store, asked: float = 0) -> float:
    """Records `asked` as the days that video is kept, or with 0 reads them; InputError if nobody ever said.

    Recording them is what makes a folder store.
    """
    remedy = "Say how many days it keeps video, with --keep-days N or keep_days:=N."
    if not 0 <= asked <= MAX_DAYS:
        raise InputError(f"keep_days is {asked:g}. Give a number of days above 0, and at most {MAX_DAYS}.")
    if not asked:
        try:
            return _Record.model_validate_json(store.get(RETENTION)).keep_days
        except NoStoreError as error:
            raise NoRetentionError(str(error)) from error
        except MissingError as error:
            raise NoRetentionError(f"The store {store.url} has no retention period. {remedy}") from error
        except ValidationError as error:
            raise InputError(f"{RETENTION} in the store {store.url} is damaged, or too new. {remedy}") from error
    if isinstance(store, FolderStore):
        store.create()
    store.put(RETENTION, _Record(keep_days=asked).model_dump_json().encode())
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


def expire(store: Store, now_s: float, uploads: Iterable[tuple[SegmentName, float]] | None = None) -> int:
    """Deletes the uploads and samples that are too old, or that came after they were forgotten. Returns how many.

    A caller that has listed the `uploads` gives each one's name and `stored_s`, and then only the samples are listed.
    """
    days, is_forgotten = keep_days(store), forgotten(store)
    listed = pictures(store, prefixes=(UPLOADS, SAMPLES) if uploads is None else (SAMPLES,))
    found = itertools.chain(
        ((name, name.upload_key, stored_s) for name, stored_s in uploads or ()),
        ((name, entry.key, entry.stored_s) for name, entry in listed),
    )
    due, keys = set(), []
    for name, key, stored_s in found:  # an upload comes before its samples, so they never outlive it
        if name in due or is_expired(name, stored_s, days, now_s) or is_forgotten(name):
            due.add(name)
            keys.append(key)
    store.delete(keys)
    return len(keys)


def forget(store: Store, vehicle: str | None, start_ms: int = 0, end_ms: int = END_OF_TIME_MS) -> Forgotten:
    """Deletes every segment of a vehicle, or of all, that touches those times, and its samples.

    A tombstone does the same to those that come later. It ends now at the latest, so that the vehicle can record again.
    """
    if vehicle is not None and not re.fullmatch(VEHICLE_NAME, vehicle):
        raise InputError(f"{vehicle!r} can't be a vehicle's name. `tandem fleet status` lists them.")
    if end_ms < max(0, start_ms):
        raise InputError("The time to forget ends before it starts. Swap the two.")
    request = _Request(max(0, start_ms), min(end_ms, END_OF_TIME_MS), vehicle)
    now_ms = math.ceil(time.time() * 1e3)
    if request.start_ms <= now_ms:
        _bury(store, _Request(request.start_ms, min(request.end_ms, now_ms), vehicle))
    if (request.start_ms, request.end_ms) == (0, END_OF_TIME_MS):
        store.put(f"{_TOMBSTONES}sweep-v1-{now_ms:013}-{vehicle or ''}.json", b"{}")
    found = [(name, entry.key) for name, entry in pictures(store, vehicle) if request.covers(name)]
    for span in _spans({name for name, _ in found if name.start_ms > now_ms}):  # by a clock that runs ahead
        _bury(store, span)
    store.delete(key for _, key in found)
    uploads = sum(key.startswith(UPLOADS) for _, key in found)
    return Forgotten(uploads, len(found) - uploads)


def forgotten(store: Store) -> Requests:
    """A test of whether a segment has been forgotten, by the requests made so far."""
    requests = Requests({}, {})
    for entry in store.entries(_TOMBSTONES):
        if found := _TOMBSTONE.fullmatch(entry.key):
            requests.spans.setdefault(found[3], []).append(_Request(int(found[1]), int(found[2]), found[3]))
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


def _spans(names: set[SegmentName]) -> Iterator[_Request]:
    """A few for each vehicle that cover those segments, and leave out the longest gaps between them."""
    for vehicle, its in itertools.groupby(
        sorted(names, key=lambda each: (each.vehicle, each)), lambda each: each.vehicle
    ):
        own = list(its)
        ends_ms = list(itertools.accumulate((each.end_ms for each in own), max))
        gaps = sorted(range(1, len(own)), key=lambda at: ends_ms[at - 1] - own[at].start_ms)
        for first, after in itertools.pairwise([0, *sorted(gaps[: _MOST_FUTURE_SPANS - 1]), len(own)]):
            yield _Request(own[first].start_ms, ends_ms[after - 1], vehicle)


def _bury(store: Store, request: _Request) -> None:
    store.put(request.key, b"{}")
