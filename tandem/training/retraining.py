"""Makes the next bundle from a parent and a window of new frames."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import safetensors.torch
import torch

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import LARGE_TAIL, TaskSpec
from tandem.core.errors import InputError
from tandem.scoring.truth import in_classes
from tandem.training.architectures import lesson_for, new_detector
from tandem.training.checkpoint import RunState
from tandem.training.course import TRUNK_CROPS, Course
from tandem.training.detection_exam import DetectionExam
from tandem.training.fitting import Effort
from tandem.training.frames import MAX_VALIDATION_FRAMES, Example
from tandem.training.graft_assembly import LARGE_MODEL
from tandem.training.retrain_settings import RetrainSettings
from tandem.training.run_up import Footage, made_up_pairs
from tandem.training.schedule import Schedule
from tandem.training.tail_upkeep import can_measure_tail, with_tail_in_step
from tandem.training.trying import answers_of
from tandem.training.weights import Weights, restore_model, restored_bottlenecks, weights_of

_YOUNG_CROPS = 16_000  # a trunk that has seen fewer gains more from any training than its exits do
_TRIAL_SHARE = 0.35  # of the exits' time, after which it is decided whether to try the trunk
_SHARES = (1.0, 0.8, 0.6, 0.4)  # of the way from the parent's weights to the trained ones
_HARMLESS_LOSS = 0.015  # of AP50 on old routes
_LOSS_WEIGHT = 5.0  # against a gain on the new window, since the gate refuses a loss whatever the gain
_BLENDING_FRAMES = 48
_TAIL_SHARE = 0.3  # of the time, for a large tail
_MOST_REPEATS = 4  # an old frame is shown at most this many times as often as a new one

_log = logging.getLogger(__name__)


def retrain(
    parent: Bundle | None,
    task: TaskSpec,
    new: Sequence[Example],
    replay: Sequence[Example],
    settings: RetrainSettings,
    truth: str,
    seconds: float,
) -> Bundle:
    """A calibrated and profiled bundle, within `seconds`. Its `origin["update"]` is first, whole or routine.

    Examples that validate are never trained on. A parent with no weights is as none, and one with other classes or
    another input size than `task` gets a whole update.
    """
    started_s, grafted = time.monotonic(), parent if parent and LARGE_MODEL in parent.manifest.origin else None
    can_measure = grafted is None or can_measure_tail(grafted)
    own_share = 1 - _TAIL_SHARE if grafted and (can_measure or settings.whole_updates == "always") else 1
    schedule = Schedule(own_share * seconds / 60, started_s, RunState(job=""))
    new, replay = (
        [replace(each, truth=in_classes(each.truth, task.classes)) for each in some] for some in (new, replay)
    )
    validation = [each for each in (*new, *replay) if each.validates]
    training = mixed(new, replay, settings.replay_share)
    if not validation or all(each.truth.ignored.all() for each in training):
        raise InputError(
            f"The window's {len(new)} frames are too few, or show none of these: {', '.join(task.classes)}. "
            "Wait for more video."
        )
    weights = _weights(parent)
    before = parent.manifest.origin if parent and weights else {}
    crops = int(before.get(TRUNK_CROPS, _YOUNG_CROPS)) if weights else 0
    backbone, young = before.get("backbone", settings.backbone), crops < _YOUNG_CROPS
    may_renew = settings.whole_updates == "auto" and can_measure
    wanted = settings.whole_updates == "always" or (may_renew and young)
    whole = wanted or parent is None or not weights or parent.manifest.task != task
    course = begin(task, backbone, weights, training, validation, schedule, settings, whole, young)
    start = weights_of(course.model, {})
    if may_renew and not course.whole:
        _fit_what_pays(course, [each for each in new if each.validates] or validation, settings)
    else:
        course.fit_exits()
    if weights and parent is not None and parent.manifest.task == task:
        _keep_old_routes(course, start, *([each for each in some if each.validates] for some in (new, replay)))
    course.fit_bottlenecks()
    bundle = course.finish(truth, parent, Footage(pairs=made_up_pairs(course.lesson.images())))

    origin = {} if course.whole else {key: value for key, value in before.items() if key != LARGE_TAIL}
    if grafted:
        schedule = Schedule(seconds / 60, started_s, RunState(job=""))
        bundle, origin[LARGE_TAIL] = with_tail_in_step(bundle, grafted, course, schedule, settings.steps)
        origin = bundle.manifest.origin | origin
    origin["backbone"] = backbone
    origin["training frames"] = str(sum(not each.validates for each in (*new, *replay)))
    origin[TRUNK_CROPS] = str(crops + course.trunk_crops)
    origin["update"] = "first" if not weights else "whole" if course.whole else "routine"
    return bundle.changed(origin=origin | ({"parent": parent.id} if parent else {}))


def mixed(new: Sequence[Example], replay: Sequence[Example], replay_share: float) -> list[Example]:
    """The training examples, with the fewer kind repeated until about that share are replayed.

    A handful of old frames gets less than that share, or they would be learnt by heart.
    """
    fresh, old = ([each for each in some if not each.validates] for some in (new, replay))
    if not fresh or not replay_share:
        return fresh or old
    count = max(len(fresh), round(len(old) * (1 - replay_share) / replay_share))
    old_count = min(round(count * replay_share / (1 - replay_share)), _MOST_REPEATS * len(old) * count // len(fresh))
    return [some[number % len(some)] for some, total in ((fresh, count), (old, old_count)) for number in range(total)]


def begin(
    task: TaskSpec,
    backbone: str,
    weights: Weights,
    training: Sequence[Example],
    validation: Sequence[Example],
    schedule: Schedule,
    settings: RetrainSettings,
    whole: bool,
    young: bool = False,
) -> Course:
    """A course that goes on from those weights, if there are any. A young model learns at a first run's pace."""
    torch.manual_seed(settings.seed)
    model = new_detector(task, backbone)
    restore_model(model, weights)
    effort = Effort(settings.pace if weights and not young else 1.0, settings.batch, settings.steps)
    validation = validation[:: max(1, -(-len(validation) // MAX_VALIDATION_FRAMES))]
    random = np.random.default_rng(settings.seed)
    course = Course(model, lesson_for(backbone, training), validation, schedule, random, effort, whole)
    course.bottlenecks = restored_bottlenecks(model, weights)
    return course


def _weights(parent: Bundle | None) -> Weights:
    if parent is None or parent.manifest.weights is None:
        return {}
    if parent.manifest.weights not in parent.parts:
        _log.warning("The bundle %s came without its weights, so training starts afresh.", parent.id)
        return {}
    return safetensors.torch.load(parent.parts[parent.manifest.weights])


def _accuracy(course: Course, examples: Sequence[Example]) -> float:
    exam = DetectionExam(examples, "")
    return exam.accuracy(answers_of(course.model, exam.images()))[0]


def _keep_old_routes(course: Course, start: Weights, new: Sequence[Example], old: Sequence[Example]) -> None:
    """If the old routes got worse, goes back part of the way to the weights at the start, where that pays.

    Weights between the two keep most of what each knows.
    """
    if not new or not old:
        return
    new, old = (some[:: -(-len(some) // _BLENDING_FRAMES)] for some in (new, old))
    end = weights_of(course.model, {})

    def go(share: float) -> None:
        between = {name: start[name].lerp(each, share) for name, each in end.items() if each.is_floating_point()}
        restore_model(course.model, end | between)

    def loss(share: float) -> float:
        go(share)
        return max(0.0, before - _accuracy(course, old))

    go(0)
    before = _accuracy(course, old)
    if loss(1) > _HARMLESS_LOSS:
        go(min(_SHARES, key=lambda share: _LOSS_WEIGHT * loss(share) - _accuracy(course, new)))


def _fit_what_pays(course: Course, window: Sequence[Example], settings: RetrainSettings) -> None:
    """Fits the exits. If they leave the window poor, it fits the trunk too, and keeps that only for a clear gain."""
    accuracy = partial(_accuracy, course)
    window = window[:: -(-len(window) // len(course.validation))]
    if all(each.truth.ignored.all() for each in window) or accuracy(window) >= settings.poor_ap50:
        course.fit_exits()
        return
    course.fit_exits(_TRIAL_SHARE, "Trying the exits alone:")
    rest = 1 - _TRIAL_SHARE if settings.steps else 1.0
    if accuracy(window) >= settings.poor_ap50:
        course.fit_exits(rest)
        return
    exits_alone, reached = weights_of(course.model, {}), accuracy(course.validation)
    course.whole = True
    course.fit_exits(rest)
    if accuracy(course.validation) < reached + settings.whole_gain:
        restore_model(course.model, exits_alone)
        course.whole, course.trunk_crops = False, 0
