"""Reads what a user asked `train` for: the drives, their truth, the classes and the input's size."""

import difflib
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tandem.bundle.manifest import TaskSpec, content_id
from tandem.core.errors import InputError
from tandem.core.frame import Frame, Image
from tandem.scoring.class_names import map_classes
from tandem.scoring.labels import Labels, read_labels
from tandem.scoring.truth import REFERENCE_AREA_PX, Truth, in_classes
from tandem.sources.images import Stills
from tandem.sources.input_name import InputName
from tandem.sources.inputs import open_source
from tandem.sources.source import Source
from tandem.training.frames import Choice, Drive, choose_frames
from tandem.training.settings import ROAD_USERS, TrainSettings

_CELL = 32  # the backbone's coarsest stride
_MAX_SIDE = 2048


@dataclass(frozen=True)
class Job:
    """A request that has been checked. Every drive's truth is in the task's classes."""

    id: str  # the same for the same files and settings, whatever the minutes
    task: TaskSpec
    drives: list[Drive]
    choices: list[Choice]
    truth: str  # where the labels come from
    camera_frame: Image  # one frame at its own size


def open_job(inputs: Sequence[str], settings: TrainSettings, label_files: Sequence[Path]) -> Job:
    """The job; InputError if any of it can't be used. The inputs are checked before the oracle is loaded."""
    if not inputs or len(label_files) not in (0, len(inputs)):
        raise InputError(
            f"There are {len(inputs)} inputs and {len(label_files)} label files. "
            "Give one input or more, and either no --labels or one for each input, in the same order."
        )
    sources = [open_source(each) for each in inputs]
    labels = [read_labels(each) for each in label_files]
    indices = [_usable(source, labels[number] if labels else None, settings) for number, source in enumerate(sources)]
    images = [next(source.frames()).image for source in sources]
    width, height = _asked_size(settings.size) if settings.size else best_size(images, list(map(len, indices)))
    choices = choose_frames(sources, indices, width * height)

    truths: list[Callable[[Frame], Truth]]
    if labels:
        known, default = _classes_of(labels)
        truths = [partial(each.truth, source) for each, source in zip(labels, sources, strict=True)]
        description = "; ".join(dict.fromkeys(each.description for each in labels))
    else:
        from tandem.training.labelling import Labeller  # takes seconds

        labeller = Labeller(settings.oracle)
        known = {name: number for number, name in enumerate(labeller.oracle.classes) if name != "N/A"}
        default = [name for name in ROAD_USERS if name in known] or list(known)
        truths = [labeller.truth] * len(sources)
        description = f"model-labelled by {Path(settings.oracle).name}"
    classes = _asked_classes(settings.classes, list(known)) or tuple(default)
    task = TaskSpec(
        kind="detect", classes=classes, class_ids=tuple(map(known.__getitem__, classes)), width=width, height=height
    )
    drives = [
        Drive(source, partial(_in_classes, truth, classes)) for source, truth in zip(sources, truths, strict=True)
    ]
    names = list(map(InputName.of, inputs))
    paths = [
        path
        for source, name in zip(sources, names, strict=True)
        for path in (source.files if isinstance(source, Stills) else [name.path])
    ]
    files = [each.expanduser().stat() for each in (*paths, *label_files)]
    asked = settings.model_dump(include=set(TrainSettings.model_fields) - {"minutes"})
    job_id = content_id([[(each.st_size, each.st_mtime_ns) for each in files], [each.topic for each in names], asked])
    return Job(job_id, task, drives, choices, description, images[0])


def best_size(images: Sequence[Image], weights: Sequence[int]) -> tuple[int, int]:
    """The width and height, within the reference area, in which such pictures fit largest."""

    def fill(size: tuple[int, int]) -> float:
        scales = [min(size[0] / image.shape[1], size[1] / image.shape[0]) for image in images]
        return sum(weight * math.log(scale) for weight, scale in zip(weights, scales, strict=True))

    sizes = [(REFERENCE_AREA_PX // height // _CELL * _CELL, height) for height in range(4 * _CELL, 1153, _CELL)]
    return max(sizes, key=lambda size: (round(fill(size), 6), -size[0] * size[1]))


def _usable(source: Source, labels: Labels | None, settings: TrainSettings) -> Sequence[int]:
    count = source.count()
    if count is None:
        raise InputError(f"{source.name} is a live camera. Record a video of the route, and train on that.")
    end = round(count * settings.use_first)
    return [each for each in labels.indices(source) if each < end] if labels else range(end)


def _asked_size(text: str) -> tuple[int, int]:
    width, height = map(int, re.findall(r"\d+", text))
    if any(side % _CELL or not 2 * _CELL <= side <= _MAX_SIDE for side in (width, height)):
        raise InputError(f"The size {text} can't be used. Give multiples of {_CELL} from 64 to {_MAX_SIDE}.")
    return width, height


def _classes_of(labels: Sequence[Labels]) -> tuple[dict[str, int], list[str]]:
    """Each class's id, and the default classes. A later file's name for an earlier file's class adds none."""
    known: dict[str, int] = {}
    for each in labels:
        pairs = map_classes(each.classes, list(known)).pairs
        for name, number in zip(each.classes, each.class_ids, strict=True):
            if not pairs[name]:
                known[name] = max(known.values()) + 1 if number in known.values() else number
    by_model = all(each.description.startswith("model-labelled") for each in labels)
    return known, [name for name in ROAD_USERS if by_model and name in known] or list(known)


def _asked_classes(text: str, known: Sequence[str]) -> tuple[str, ...]:
    asked = [name.strip() for name in text.split(",") if name.strip()]
    pairs = map_classes(asked, known).pairs
    for name in asked:
        if not pairs[name]:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(known)}."
            raise InputError(f"The labels have no class {name!r}. {hint}")
    return tuple(dict.fromkeys(partner for name in asked for partner in pairs[name]))


def _in_classes(truth_of: Callable[[Frame], Truth], classes: tuple[str, ...], frame: Frame) -> Truth:
    return in_classes(truth_of(frame), classes)
