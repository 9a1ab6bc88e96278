"""A store of many segments, from 200 vehicles, a tenth of them labelled. It is a folder that counts S3's requests."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from unittest import mock

import numpy as np

from benchmarks.scale.drive import uploader
from benchmarks.scale.measuring import Section, Trial
from tandem.cloud.chores import Chores
from tandem.cloud.ledger import Ledger
from tandem.cloud.listing import PAGE
from tandem.cloud.samples import Picture, Sample, draw, list_samples, write_sample
from tandem.cloud.settings import CloudSettings
from tandem.core.answers import Detections
from tandem.core.frame import Frame
from tandem.link import fleet
from tandem.scoring.truth import truth_from_oracle
from tandem.storage.folder import FolderStore
from tandem.storage.layout import SegmentName
from tandem.storage.retention import keep_days
from tandem.storage.store import Entry, Pace
from tandem.updates.following import Follower

VEHICLES, WAITING, ROUNDS = 200, 100, 100


class CountingStore(FolderStore):
    """A request for each call, and for each further page of keys."""

    requests = 0

    def put(self, key: str, content: bytes, pace: Pace | None = None) -> None:
        """Counts."""
        CountingStore.requests += 1
        super().put(key, content, pace)

    def get(self, key: str, start: int = 0, count: int | None = None) -> bytes:
        """Counts."""
        CountingStore.requests += 1
        return super().get(key, start, count)

    def entries(self, prefix: str) -> Iterator[Entry]:
        """Counts each page when it is reached."""
        CountingStore.requests += 1
        for number, each in enumerate(FolderStore(self._root).entries(prefix)):
            CountingStore.requests += number > 0 and number % PAGE == 0
            yield each

    def delete(self, keys: Iterable[str]) -> None:
        """Counts."""
        super().delete(keys := list(keys))
        CountingStore.requests += -(-len(keys) // PAGE)


def prepare(trial: Trial) -> None:
    """The uploads are empty files. The ledger has seen all but the last few."""
    keep_days(store := FolderStore(trial.folder / "store"), 30)
    fleet.init(trial.folder / "fleet")
    fleet.enrol(trial.folder / "fleet", "v0")
    first_ms = round(time.time() - 86_400) * 1000
    starts_ms = (first_ms + 10_000 * (number // VEHICLES) for number in range(trial.size))
    names = [SegmentName(at, at + 10_000, f"v{number % VEHICLES}", "0" * 8) for number, at in enumerate(starts_ms)]
    cars = Detections(np.tile(np.float32([1, 1, 30, 20]), (10, 1)), np.ones(10), np.ones(10, int), ("N/A", "car"))
    picture = Picture.of("", Frame(0, np.zeros((24, 32, 3), np.uint8)), truth_from_oracle(cars, (32, 24)), False)
    content = store.get(write_sample(store, names[0], 1, [picture], "model-labelled").key)
    files = dict.fromkeys((each.upload_key for each in names), b"")
    files |= {
        Sample(each, 1 + number // 60, 1, 0).key: content for number, each in enumerate(names[: trial.size // 10])
    }
    for folder in {key.rpartition("/")[0] for key in files}:
        (trial.folder / "store" / folder).mkdir(parents=True, exist_ok=True)
    for key, each in files.items():
        (trial.folder / "store" / key).write_bytes(each)
    Ledger(seen={each.upload_key for each in names[:-WAITING]}).save(store)


def start(trial: Trial) -> str:
    """Reads the ledger, and lists all uploads."""
    with _counted(trial):
        _started(trial)
    return _requests()


def idle(trial: Trial) -> str:
    """The time is that of one round."""
    chores = _started(trial)
    with _counted(trial):
        for _ in range(ROUNDS):
            chores.poll()
    trial.cpu_s /= ROUNDS
    return _requests(ROUNDS)


def upkeep(trial: Trial) -> str:
    """Looks for what has expired."""
    chores = _started(trial)
    with _counted(trial):
        chores.do()
    return _requests()


def window(trial: Trial) -> str:
    """Plans one, saves the ledger and draws the frames to replay."""
    chores = _started(trial)
    with _counted(trial):
        chores.backlog.open_window(chores.ledger)
        chores.save()
        draw(chores.store, list_samples(chores.store, chores.unwanted()), False, 600, np.random.default_rng(0))
    return _requests()


def vehicle(trial: Trial) -> str:
    """Its first looks: for the retention period, requests to forget, old uploads of its own, and a release."""
    store = CountingStore(trial.folder / "store")
    uploading, following = (
        uploader(trial, store, "v0"),
        Follower(store, trial.folder / "fleet/vehicles/v0", trial.folder),
    )
    with _counted(trial):
        uploading.step()
        following.poll()
    return _requests()


def status(trial: Trial) -> str:
    """Of the fleet."""
    return _command(trial, "fleet", "status", trial.folder / "fleet", "--store")


def export(trial: Trial) -> str:
    """Of all samples."""
    return _command(trial, "export", "--out", trial.folder / "export")


def forget(trial: Trial) -> str:
    """All of one vehicle's video."""
    return _command(trial, "fleet", "forget", trial.folder / "fleet", "--vehicle", "v0", "--all-times", "--store")


def _command(trial: Trial, *words: object) -> str:
    with mock.patch("tandem.storage.opening.FolderStore", CountingStore):
        trial.command(*words, trial.folder / "store")
    return _requests()


def _started(trial: Trial) -> Chores:
    settings = CloudSettings(store="-", credentials=str(trial.folder / "fleet/cloud"))
    chores = Chores(CountingStore(trial.folder / "store"), settings, str)
    chores.lease.take(time.sleep)
    chores.ledger = Ledger.read(chores.store)
    chores.poll()
    return chores


@contextmanager
def _counted(trial: Trial) -> Iterator[None]:
    CountingStore.requests = 0
    with trial:
        yield


def _requests(rounds: int = 1) -> str:
    return f"{CountingStore.requests / rounds:,g} requests"


SECTION = Section(
    "segments",
    (10_000, 100_000),
    (200, 400),
    prepare,
    {
        "cloud, start": start,
        "cloud, idle round": idle,
        "cloud, upkeep": upkeep,
        "cloud, a window's bookkeeping": window,
        "vehicle": vehicle,
        "`fleet status`": status,
        "`export`": export,
        "`fleet forget`": forget,
    },
)
