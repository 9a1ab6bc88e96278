"""A drive of an hour, in a small picture. The model is the bundle's first exit."""

import json
import threading
import time
from concurrent import futures
from unittest import mock

import tandem
from benchmarks.scale.measuring import Section, Trial
from tandem.bundle.folder import Bundle
from tandem.cloud import labelling
from tandem.cloud.chores import Chores
from tandem.cloud.dispatch import Dispatch
from tandem.cloud.settings import CloudSettings
from tandem.cloud.window_labelling import label_window
from tandem.link import fleet
from tandem.sources.inputs import open_source
from tandem.storage.folder import FolderStore
from tandem.storage.retention import keep_days
from tandem.storage.store import Store
from tandem.training.frames import examples
from tandem.training.job import open_job
from tandem.training.settings import TrainSettings
from tandem.uplink.pacing import Link
from tandem.uplink.recording import Recording
from tandem.uplink.settings import BridgeSettings, UplinkSettings
from tandem.uplink.spool import Spool
from tandem.uplink.uploading import Uploader
from tandem.vehicle.budget import DataBudget
from tests.cloud.depot import ThreadWorkers

SIZE, CLIP_FRAMES = (160, 120), 40


def prepare(trial: Trial) -> None:
    """Writes the drive."""
    trial.write_drive(SIZE, CLIP_FRAMES, 60 * trial.size * trial.fps)


def detect(trial: Trial) -> str:
    """Its boxes are the later jobs' labels. The best is made sure, or a barely trained model would leave no truth."""
    trial.command("detect", trial.drive, *_model(trial), "--out", file := trial.folder / "boxes.json")
    boxes = json.loads(file.read_text())
    max(boxes, key=lambda box: box["score"])["score"] = 1.0
    file.write_text(json.dumps(boxes))
    return f"{60 * trial.size * trial.fps:,} frames"


def evaluate(trial: Trial) -> None:
    """On every frame."""
    trial.command("eval", trial.drive, *_model(trial), "--labels", trial.folder / "boxes.json")


def track(trial: Trial) -> None:
    """With SORT."""
    trial.command("track", trial.folder / "boxes.json", "--out", trial.folder / "tracks.txt")


def replay(trial: Trial) -> None:
    """Replay always loops over a stretch, which is here the clip."""
    run = ["--frames", CLIP_FRAMES, "--seconds", 60 * trial.size, "--selectors", "auto", "--trace", "city"]
    trial.command("replay", trial.drive, *_model(trial)[:4], "--labels", trial.folder / "boxes.json", *run)


def read_for_training(trial: Trial) -> str:
    """Keeps the frames, as training does."""
    with trial:
        job = open_job([str(trial.drive)], TrainSettings(size="128x96"), [trial.folder / "boxes.json"])
        kept = list(examples(job.drives, job.choices, job.task.width, job.task.height))
    return f"{len(kept):,} kept"


def record_and_upload(trial: Trial) -> str:
    """On the drive's own clock, into the spool, and from there at the end into a folder."""
    keep_days(store := FolderStore(trial.folder / "store"), 1)
    settings, now_s = UplinkSettings(preset="ultrafast", keep_free_mb=0, parked_after_s=0), 0.0
    with trial:
        recording = Recording(settings, Spool(trial.folder, "van"), lambda: now_s)
        counts = recording.spooler.counts
        for frame in open_source(str(trial.drive)).frames():
            now_s = frame.index / trial.fps
            recording.add_frame(frame)
            while counts.segments + counts.failed_segments < now_s // (settings.segment_s + 1 / trial.fps) - 1:
                time.sleep(0.01)
        recording.close()
        uploading = uploader(trial, store, "van")
        while uploading.step():
            pass
    return f"{uploading.counts.uploaded_segments} segments"


def uploader(trial: Trial, store: Store, vehicle: str) -> Uploader:
    """With no limit to speak of."""
    settings = BridgeSettings(store=store.url, link_kbps=1e6)
    link = Link(settings, DataBudget(trial.folder / "budget.json", 10**12), lambda: False, threading.Event())
    return Uploader(Spool(trial.folder, vehicle), store, link, 0)


def label(trial: Trial) -> str:
    """Every window, with the bundle as the oracle. Training has a fixed time for each, and is left out."""
    fleet.init(trial.folder / "fleet")
    given = {"store": str(trial.folder / "store"), "credentials": str(trial.folder / "fleet/cloud")}
    window_s = min(360, 60 * trial.size)
    settings = CloudSettings(**given, once=True, window_s=window_s, window_frames=window_s // 5, sampler="periodic")
    chores, model = Chores(FolderStore(trial.folder / "store"), settings, str), tandem.load(trial.bundle, 1)
    dispatch, samples = Dispatch(ThreadWorkers(""), futures.wait, int, settings.hang_s), []
    chores.lease.take(time.sleep)
    with mock.patch.object(labelling, "loaded", return_value=model), trial:
        chores.poll()
        while chores.backlog.fills_a_window:
            samples = label_window(chores.backlog.open_window(chores.ledger), chores, dispatch, settings)
    return f"{sum(each.training + each.held_out for each in samples)} labelled"


def _model(trial: Trial) -> list[object]:
    first = Bundle.open(trial.bundle).manifest.exits[0]
    return ["--bundle", trial.bundle, "--threads", 1, "--strategy", first]


SECTION = Section(
    "minutes of driving",
    (6, 60),
    (2, 4),
    prepare,
    {
        "`detect`": detect,
        "`eval`": evaluate,
        "`track`": track,
        "`replay`": replay,
        "`train`, reading": read_for_training,
        "uplink": record_and_upload,
        "cloud, labelling": label,
    },
)
