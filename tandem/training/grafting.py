"""Gives a trained bundle a large tail, from top to bottom."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import LARGE_TAIL
from tandem.core.frame import Image
from tandem.core.memory import keep_freed_memory
from tandem.models.accelerated import on_gpu
from tandem.models.hardware import best_device
from tandem.runtime.detect import fitted_size, resize
from tandem.runtime.engine import open_engine
from tandem.runtime.model import Model
from tandem.training.change_fitting import with_changes
from tandem.training.detection_exam import DetectionExam
from tandem.training.frames import MIN_FRAMES, examples
from tandem.training.graft_assembly import LARGE_MODEL, trunk_of, with_large_tail
from tandem.training.graft_fitting import fit_graft
from tandem.training.job import Job
from tandem.training.large_model import BOXES, LargeModel, open_large_model
from tandem.training.measuring import measured
from tandem.training.run_up import nearby_pairs, run_ups
from tandem.training.schedule import Schedule
from tandem.training.settings import TrainSettings

_MAX_BYTES = 4_000_000_000  # of pictures
_TABLE_EXAMPLES = 200
_LEAST_STEPS = 20
_LABELLING_SHARE, _MEASURING_SHARE = 0.1, 0.2  # of the time, at most
_EXPORT_S = 35.0
_FRAME_S = {"cpu": 1.8, "cuda": 0.35}  # to measure every strategy on one frame


def open_large_for(job: Job, settings: TrainSettings) -> LargeModel:
    """The large model that the settings name; InputError if it doesn't suit the job."""
    scale = settings.large_scale or (2 if best_device().type == "cuda" else 1)
    return open_large_model(settings.large_tail, job.task, scale)


def grafted(bundle: Bundle, large: LargeModel, job: Job, schedule: Schedule) -> Bundle:
    """The bundle with a large tail, in the time that is left. All its strategies are measured on the same frames."""
    keep_freed_memory()
    device, task, total_s = best_device(), job.task, schedule.left_s()
    trunk = trunk_of(bundle, device)
    schedule.show("Reading frames for the large tail", "")
    pictures = _pictures(job, task.width * large.scale, task.height * large.scale)
    frame_s = _FRAME_S[device.type] * (large.scale**2 if device.type == "cpu" else 1)
    chosen = [each for each in job.choices if each.validates][
        : max(MIN_FRAMES, int(_MEASURING_SHARE * total_s / frame_s))
    ]
    validation = list(examples(job.drives, chosen, task.width, task.height, _LABELLING_SHARE * total_s))

    seconds = schedule.left_s() - _EXPORT_S - frame_s * len(validation)
    progress = schedule.phase("Training the large tail:", seconds, _LEAST_STEPS, lambda: None)
    graft = fit_graft(trunk, large, task, pictures, progress, device)

    schedule.show("Exporting, calibrating and measuring the large tail", "")
    engine = open_engine(1)
    bundle = with_large_tail(
        Model(bundle, engine=engine), large, graft, pictures[:: -(-len(pictures) // _TABLE_EXAMPLES)]
    )
    bundle = with_changes(Model(bundle, engine=engine), nearby_pairs(job, _TABLE_EXAMPLES))
    exam, before = DetectionExam(validation, job.truth), run_ups(job.drives, validation, task.width, task.height)
    bundle = measured(bundle, bundle.manifest.strategies, exam, engine, job.camera_frame, on_gpu() or Model, before)
    best = max(
        (each.name for each in bundle.manifest.strategies if each.kind == "split" and each.tail == BOXES),
        key=lambda name: bundle.profile.strategies[name].accuracy,
    )
    row, alone = (
        bundle.profile.strategies[best],
        bundle.profile.strategies[Model(bundle, engine=engine).default_strategy.name],
    )
    schedule.show(
        "The large tail:", f"AP50 {row.accuracy:.2f} at {row.bytes:.0f} bytes, and {alone.accuracy:.2f} without"
    )
    origin = {key: value for key, value in bundle.manifest.origin.items() if key != LARGE_TAIL}
    return bundle.changed(origin=origin | {LARGE_MODEL: Path(large.name).name})


def _pictures(job: Job, width: int, height: int) -> Sequence[Image]:
    """The job's training frames, fitted to a size. They need no labels."""
    chosen = [each for each in job.choices if not each.validates][: _MAX_BYTES // (3 * width * height)]
    return [
        resize(frame.image, fitted_size(frame.image.shape[1::-1], width, height))
        for drive, choices in itertools.groupby(sorted(chosen), lambda each: each.drive)
        for frame in job.drives[drive].source.frames([each.index for each in choices])
    ]
