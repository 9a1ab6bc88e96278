"""`tandem train`, from top to bottom."""

import logging
import time
import timeit
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from tandem.bundle.folder import Bundle, check_destination
from tandem.bundle.manifest import IMAGE
from tandem.core.errors import InputError
from tandem.models.bottleneck import Bottleneck
from tandem.models.detector import staged_detector
from tandem.models.hardware import best_device, keep_freed_memory
from tandem.models.staged import StagedModel
from tandem.training.checkpoint import Checkpoint
from tandem.training.detection_exam import DetectionExam
from tandem.training.detection_lesson import DetectionLesson
from tandem.training.finishing import finish
from tandem.training.fitting import fit_bottlenecks, fit_exits, new_bottlenecks
from tandem.training.frames import MIN_FRAMES, Example, examples
from tandem.training.job import Job, open_job
from tandem.training.schedule import Schedule
from tandem.training.settings import TrainSettings

_LABELLING_SHARE = 0.15  # of the time after start-up
_BOTTLENECK_SHARE = 0.25  # of the time for fitting
_FINISHING_SHARE = 0.35  # at most, unless that would leave too few validation frames
_MEASURING_SHARE = 0.6  # of the time for finishing; the search for int8 ends where this begins
_LEAST_EXIT_STEPS, _LEAST_BOTTLENECK_STEPS = 60, 10  # with fewer, a model finds nothing
_POOR_AP50 = 0.3
_EXITS, _BOTTLENECKS = "Training the exits:", "Training the bottlenecks:"

_log = logging.getLogger(__name__)


def train(
    inputs: Sequence[str],
    out: Path,
    settings: TrainSettings,
    labels: Sequence[Path] = (),
    started_s: float | None = None,
) -> Bundle:
    """Trains a detector on the inputs and saves it in `out`. The minutes count from `started_s`, a monotonic time."""
    started_s = time.monotonic() if started_s is None else started_s
    check_destination(out)
    job = open_job(inputs, settings, labels)
    checkpoint = Checkpoint(out, job.id)
    state = checkpoint.state
    schedule = Schedule(settings.minutes, started_s, state)
    if state.done:
        schedule.show("Resuming an interrupted run")
    keep_freed_memory()
    torch.manual_seed(settings.seed)
    random = np.random.default_rng([settings.seed, round(state.spent_s)])
    model = staged_detector(job.task, settings.backbone)
    checkpoint.restore({"model": model})

    labelled = _label(job, schedule, state.frames)
    state.frames = len(labelled)
    lesson = DetectionLesson([each for each in labelled if not each.validates])
    validation, frame_s = [each for each in labelled if each.validates], _frame_s(model)
    while (
        len(validation) >= 2 * MIN_FRAMES and _finishing_s(frame_s, validation) > _FINISHING_SHARE * schedule.left_s()
    ):
        validation = validation[::2]
    exam, finishing_s = DetectionExam(validation, job.truth), _finishing_s(frame_s, validation)
    schedule.resume(least_s=1.2 * finishing_s)

    bottlenecks: dict[str, Bottleneck] = {}

    def save() -> None:
        checkpoint.save(model, bottlenecks)

    model.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    exits_left = (1 - _BOTTLENECK_SHARE) * (1 - state.done.get(_EXITS, 0))
    exits_s = (schedule.left_s() - finishing_s) * exits_left / (exits_left + _BOTTLENECK_SHARE)
    fit_exits(model, lesson, schedule.phase(_EXITS, exits_s, _LEAST_EXIT_STEPS, save), random)
    bottlenecks.update(new_bottlenecks(model, lesson, random))
    if _BOTTLENECKS in state.done:
        checkpoint.restore(bottlenecks)
    fit_bottlenecks(
        model,
        bottlenecks,
        lesson,
        schedule.phase(_BOTTLENECKS, schedule.left_s() - finishing_s, _LEAST_BOTTLENECK_STEPS, save),
        random,
    )

    schedule.show("Exporting, calibrating and measuring")
    bundle = finish(
        model, bottlenecks, lesson, exam, job.camera_frame, lambda: schedule.left_s() > _MEASURING_SHARE * finishing_s
    )
    origin = {"backbone": settings.backbone, "training frames": str(len(lesson.images()))}
    bundle = bundle.changed(origin=origin if labels else {**origin, "oracle": settings.oracle})
    bundle.save(out)
    checkpoint.remove()
    best = max(bundle.profile.strategies[name].accuracy for name in model.exits)
    schedule.show(f"Saved {out}: AP50 {best:.2f} on {len(validation)} validation frames ({job.truth})")
    if best < _POOR_AP50:
        _log.warning("This model misses most objects. Train it for more --minutes, or on more drives.")
    if schedule.left_s() < 0:
        _log.warning("This machine needed %.0f s more than --minutes %g.", -schedule.left_s(), settings.minutes)
    return bundle


def _label(job: Job, schedule: Schedule, count: int) -> list[Example]:
    """As many examples as their share of the time allows, or the `count` that an interrupted run had."""
    end_s = schedule.left_s() * (1 - _LABELLING_SHARE)
    labelled: list[Example] = []
    for example in examples(job.drives, job.choices, job.task.width, job.task.height):
        labelled.append(example)
        schedule.show("Labelling:", f"{len(labelled)} of up to {count or len(job.choices)} frames")
        if len(labelled) == count or (not count and len(labelled) >= MIN_FRAMES and schedule.left_s() < end_s):
            break
    has_objects = {each.validates for each in labelled if not each.truth.ignored.all()}
    if False not in has_objects or not any(each.validates for each in labelled):
        raise InputError(
            f"The {len(labelled)} labelled frames hold too few of these to learn from: {', '.join(job.task.classes)}. "
            "Give a drive that shows them, or other --classes."
        )
    if True not in has_objects:
        _log.warning("The validation frames, from the end of each input, hold no object, so every AP50 will read 0.")
    return labelled


@torch.no_grad()
def _frame_s(model: StagedModel) -> float:
    """What one frame takes in torch on this machine's CPU."""
    image = torch.zeros(1, 3, model.task.height, model.task.width).contiguous(memory_format=torch.channels_last)
    return min(timeit.repeat(lambda: model.eval()({IMAGE: image}, model.exits), repeat=9, number=1))


def _finishing_s(frame_s: float, validation: Sequence[Example]) -> float:
    """The time to leave for `finish`: the export, and about twenty frames' work for each validation frame."""
    return 6 + frame_s * (800 + 20 * len(validation))
