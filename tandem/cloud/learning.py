"""A worker's second job: from labelled pictures to a candidate, and the gate's verdict on it."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import LARGE_TAIL, TaskSpec
from tandem.cloud.gate import judge, judged_classes
from tandem.cloud.gate_scoring import Answers
from tandem.cloud.gate_verdict import Verdict
from tandem.cloud.own_classes import Teacher, own_classes
from tandem.cloud.samples import Picture
from tandem.cloud.settings import CloudSettings
from tandem.core.errors import TandemError
from tandem.runtime.model import Model
from tandem.scoring.truth import in_classes
from tandem.storage.layout import SegmentName
from tandem.training.frames import Example, example_of
from tandem.training.job import best_size
from tandem.training.settings import ROAD_USERS

_SIZE_EXAMPLES = 200


class BadWindowError(TandemError):
    """The window's own frames can give no candidate. The message is the reason."""


@dataclass(frozen=True)
class Material:
    """All that a window learns from, and is judged on."""

    new: list[Picture]
    earlier: list[Picture]  # from earlier windows, and from the user's drives
    human: list[Picture]
    parent: Bundle | None
    rivals: list[Bundle]  # other bundles that the candidate must keep up with
    teacher: Bundle | None  # for the classes that the oracle doesn't know
    oracle_classes: tuple[str, ...]
    promoted: Bundle | None = None  # what the fleet runs, if that is one of the rivals
    refused: Bundle | None = None  # what training goes on from, if the parent has no weights
    refused_uploads: frozenset[str] = frozenset()  # the keys of those that it learnt from

    @property
    def uploads(self) -> frozenset[str]:
        """The keys of the uploads that go into the candidate, directly or by way of `refused`."""
        return self.refused_uploads | {each.drive for each in (*self.new, *self.earlier) if SegmentName.of(each.drive)}


@dataclass(frozen=True)
class Outcome:
    """A candidate, and what speaks for or against it."""

    candidate: Bundle
    verdict: Verdict
    agreement: dict[str, float | None]  # for each class that the oracle doesn't know, the AP50 against its teacher
    large_tail: str = ""  # what became of the parent's


def learn(material: Material, settings: CloudSettings) -> Outcome:
    """Trains and judges. Any error but BadWindowError would befall other windows too."""
    try:
        return _learn(material, settings)
    finally:
        gc.collect()  # compiled graphs and their threads are left in cycles, and with torch a full collection is rare


def _learn(material: Material, settings: CloudSettings) -> Outcome:
    if len({each.held_out for each in material.new}) < 2:
        raise BadWindowError("It has too little sound video to give both training and held-out frames.")
    task = task_for(material)
    classes = judged_classes(task.classes, material.rivals)
    drives: dict[str, int] = {}

    def examples(pictures: Sequence[Picture]) -> list[Example]:
        return [
            example_of(
                each.frame(),
                in_classes(each.truth, classes),
                task.width,
                task.height,
                drives.setdefault(each.drive, len(drives)),
                each.held_out,
            )
            for each in pictures
        ]

    new, earlier = examples(material.new), examples(material.earlier)
    own = own_classes(task.classes, material.oracle_classes)
    teacher = Teacher(material.teacher, own) if own and material.teacher else None
    taught = list(map(teacher.taught, [*new, *earlier])) if teacher else []
    if teacher:  # where people have labelled those classes, their boxes stand
        lacking = [own_classes(own, each.truth.boxes.classes) for each in material.earlier]
        new, earlier = (
            taught[: len(new)],
            [
                theirs if lacks else given
                for given, theirs, lacks in zip(earlier, taught[len(new) :], lacking, strict=True)
            ],
        )
    for is_held_out, use in ((False, "training"), (True, "held-out")):
        if all(in_classes(each.truth, task.classes).ignored.all() for each in new if each.validates == is_held_out):
            raise BadWindowError(f"Its {use} frames show none of these: {', '.join(task.classes)}.")

    from tandem.training.retraining import retrain  # the loop's own process never imports torch

    if material.refused:  # no vehicle has its trunk, so keeping that would save no download
        settings = settings.model_copy(update={"whole_updates": "always"})
    start = material.refused or material.parent

    def held_out(given: Sequence[Example]) -> list[Example]:
        return [teacher.unscored(each) if teacher else each for each in given if each.validates]

    frames = held_out(new), held_out(earlier), examples(material.human)
    answers: Answers = {}

    def attempt(settings: CloudSettings) -> Outcome:
        candidate = retrain(start, task, new, earlier, settings, settings.truth, training_s(material, settings))
        candidate = candidate.changed(origin=candidate.manifest.origin | {"oracle": settings.oracle})
        on_gpu = _on_gpu(candidate)
        verdict = judge(
            candidate, material.parent, material.rivals, *frames, settings, answers, material.promoted, on_gpu
        )
        agreement = teacher.agreement(candidate, taught) if teacher else {}
        return Outcome(candidate, verdict, agreement, candidate.manifest.origin.get(LARGE_TAIL, ""))

    outcome = attempt(settings)
    if settings.whole_updates == "auto" and _has_hurt_the_tail(outcome):  # or every later window might do the same
        outcome = attempt(settings.model_copy(update={"whole_updates": "never"}))
        return replace(outcome, large_tail=f"{outcome.large_tail} The gate had refused it on a new trunk.")
    return outcome


def _on_gpu(bundle: Bundle) -> Callable[..., Model] | None:
    if not any(map(bundle.manifest.heavy_graphs, bundle.manifest.strategies)):
        return None
    from tandem.models.accelerated import on_gpu

    return on_gpu()


def _has_hurt_the_tail(outcome: Outcome) -> bool:
    """Whether the candidate has a new trunk, and failed a check of a tail that is none of its own exits."""
    manifest = outcome.candidate.manifest
    large = {each.name for each in manifest.strategies if each.tail and each.tail not in manifest.exits}
    failed = {each.strategy for each in outcome.verdict.checks if each.outcome == "failed"}
    return manifest.origin.get("update") == "whole" and bool(large & failed)


def check_detector(backbone: str, classes: tuple[str, ...]) -> None:
    """A job that builds the detector which training will need, or raises what training would."""
    from tandem.training.architectures import new_detector

    ids = tuple(range(len(classes)))
    new_detector(TaskSpec(kind="detect", classes=classes, class_ids=ids, width=512, height=288), backbone)


def has_weights(bundle: Bundle | None) -> bool:
    """Whether it can be trained on."""
    return bundle is not None and bundle.manifest.weights in bundle.parts


def classes_for(parent: Bundle | None, oracle_classes: Sequence[str]) -> tuple[str, ...]:
    """A candidate's classes: its parent's, or else the road users, or else all the oracle's."""
    if parent:
        return parent.manifest.task.classes
    known = [name for name in oracle_classes if name != "N/A"]
    return tuple(dict.fromkeys([name for name in ROAD_USERS if name in known] or known))


def training_s(material: Material, settings: CloudSettings) -> float:
    """A first window may have a time of its own: vehicles wait for its bundle. A second try gets the usual time."""
    is_first = material.parent is None and not material.earlier
    return settings.first_training_s if is_first and settings.first_training_s else settings.training_s


def task_for(material: Material) -> TaskSpec:
    """That of the bundle that training goes on from. With none, one in the frames' shape."""
    parent = material.refused or material.parent
    if parent and has_weights(parent):
        return parent.manifest.task
    classes = classes_for(parent, material.oracle_classes)
    ids = parent.manifest.task.class_ids if parent else tuple(map(material.oracle_classes.index, classes))
    sizes = [each.size for each in material.new[:: max(1, len(material.new) // _SIZE_EXAMPLES)]]
    width, height = best_size([np.empty((height, width, 0), np.uint8) for width, height in sizes], [1] * len(sizes))
    return TaskSpec(kind="detect", classes=classes, class_ids=ids, width=width, height=height)
