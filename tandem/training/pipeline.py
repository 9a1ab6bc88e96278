"""`tandem train`, from top to bottom."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from tandem.bundle.folder import Bundle, check_destination
from tandem.core.errors import InputError
from tandem.training.architectures import lesson_for, new_detector
from tandem.training.checkpoint import Checkpoint, RunState
from tandem.training.course import BOTTLENECKS, EXITS, TRUNK_CROPS, Course
from tandem.training.frames import Example, examples
from tandem.training.graft_assembly import check_trunk
from tandem.training.grafting import grafted, open_large_for
from tandem.training.job import Job, open_job
from tandem.training.run_up import footage_for_features
from tandem.training.schedule import Schedule, Show, unseen
from tandem.training.settings import DEFAULT_ORACLE, TrainSettings
from tandem.training.weights import restore_model, restored_bottlenecks

_LABELLING_SHARE = 0.15  # of the time after start-up
_LARGE_TAIL_SHARE = 0.5  # of the minutes
_POOR_AP50 = 0.3

_log = logging.getLogger(__name__)


def train(
    inputs: Sequence[str],
    out: Path,
    settings: TrainSettings,
    labels: Sequence[Path] = (),
    started_s: float | None = None,
    show: Show = unseen,
) -> Bundle:
    """Trains a detector on the inputs and saves it in `out`. The minutes count from `started_s`, a monotonic time."""
    started_s = time.monotonic() if started_s is None else started_s
    check_destination(out)
    job = open_job(inputs, settings, labels)
    checkpoint = Checkpoint(out, job.id)
    state = checkpoint.state
    large = open_large_for(job, settings) if settings.large_tail else None
    minutes = settings.minutes * (1 - _LARGE_TAIL_SHARE if large else 1)
    schedule, resumed = Schedule(minutes, started_s, state, show), EXITS in state.done
    if resumed:
        show("Resuming an interrupted run", "")
    torch.manual_seed(settings.seed)
    random = np.random.default_rng([settings.seed, round(state.spent_s)])
    model = new_detector(job.task, settings.backbone)
    restore_model(model, checkpoint.weights)
    if large:
        check_trunk(model.reads)

    labelled = _label(job, schedule, state.frames)
    state.frames = len(labelled)
    training = [each for each in labelled if not each.validates]
    validation = [each for each in labelled if each.validates]
    course = Course(model, lesson_for(settings.backbone, training), validation, schedule, random)
    footage = footage_for_features(job, course.validation)
    schedule.resume(least_s=1.2 * course.finishing_s())
    if BOTTLENECKS in state.done:
        course.bottlenecks = restored_bottlenecks(model, checkpoint.weights)
    course.save = lambda: checkpoint.save(model, course.bottlenecks)
    course.fit_exits()
    course.fit_bottlenecks()
    bundle = course.finish(job.truth, footage=footage)

    origin = {"backbone": settings.backbone, "training frames": str(len(training))}
    origin |= {} if resumed else {TRUNK_CROPS: str(course.trunk_crops)}
    bundle = bundle.changed(origin=origin if labels else {**origin, "oracle": settings.oracle})
    if large:
        schedule = Schedule(settings.minutes, started_s, RunState(job=job.id), show)
        bundle = grafted(bundle, large, job, schedule)
    bundle.save(out)
    checkpoint.remove()
    best = max(bundle.profile.strategies[name].accuracy for name in model.exits)
    show(f"Saved {out}:", f"AP50 {best:.2f} on {bundle.profile.frames} validation frames ({job.truth})")
    if best < _POOR_AP50:
        _log.warning("This model misses most objects. Train it for more --minutes, or on more drives.")
    if overrun_s := schedule.overrun_s():
        _log.warning("This machine needed %d s more than --minutes %g.", overrun_s, settings.minutes)
    return bundle


def train_onto(
    folder: Path,
    inputs: Sequence[str],
    out: Path,
    settings: TrainSettings,
    labels: Sequence[Path],
    started_s: float,
    show: Show,
) -> Bundle:
    """Saves in `out` the bundle in `folder` with a new large tail, which gets all the minutes."""
    if not settings.large_tail:
        raise InputError(f"--onto adds a large tail. Name its model, as in --large-tail {DEFAULT_ORACLE}.")
    check_destination(out)
    bundle = Bundle.open(folder, weights=True)
    check_trunk(bundle.manifest.graphs)
    task = bundle.manifest.task
    same_task = {"classes": ",".join(task.classes), "size": f"{task.width}x{task.height}"}
    job = replace(open_job(inputs, settings.model_copy(update=same_task), labels), task=task)
    torch.manual_seed(settings.seed)
    schedule = Schedule(settings.minutes, started_s, RunState(job=job.id), show)
    bundle = grafted(bundle, open_large_for(job, settings), job, schedule)
    bundle.save(out)
    show(f"Saved {out}.", "")
    return bundle


def _label(job: Job, schedule: Schedule, count: int) -> list[Example]:
    """As many examples as their share of the time allows, or the `count` that an interrupted run had."""
    choices = job.choices[: count or None]
    seconds = math.inf if count else _LABELLING_SHARE * schedule.left_s()
    labelled: list[Example] = []
    for example in examples(job.drives, choices, job.task.width, job.task.height, seconds):
        labelled.append(example)
        schedule.show("Labelling:", f"{len(labelled)} of up to {len(choices)} frames")
    has_objects = {each.validates for each in labelled if not each.truth.ignored.all()}
    if False not in has_objects or not any(each.validates for each in labelled):
        raise InputError(
            f"The {len(labelled)} labelled frames hold too few of these to learn from: {', '.join(job.task.classes)}. "
            "Give a drive that shows them, or other --classes."
        )
    if True not in has_objects:
        _log.warning("The validation frames, from the end of each input, hold no object, so every AP50 will read 0.")
    return labelled
