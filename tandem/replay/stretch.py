"""The consecutive frames of an input that a replay loops, with their outputs and their truth."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from tandem.bundle.folder import Bundle
from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.core.strategy import Strategy
from tandem.replay.chance import FEWEST_PARTS, PART_S
from tandem.replay.devices import edge_model
from tandem.replay.recording import Shot, record
from tandem.replay.scorecard import Judge
from tandem.replay.settings import ReplaySettings
from tandem.reports.truth import truth_for
from tandem.runtime.model import Model
from tandem.scoring.class_names import map_classes
from tandem.scoring.labels import Labels
from tandem.scoring.precision import truth_counts
from tandem.scoring.truth import Truth
from tandem.sources.playback import STILLS_FPS
from tandem.sources.prefetch import prefetched
from tandem.sources.source import Source

Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]  # takes items, their number and a description

_MOST_USUAL_FRAMES = 600
_LEAST_USUAL_S = FEWEST_PARTS * PART_S + 1  # less gives no interval, and so no verdict
_CPU_FLOPS = 6e13  # about four minutes of one core
_ORACLE_FLOPS = 2e11  # for a frame


def record_stretch(
    source: Source,
    bundle: Bundle,
    strategies: Sequence[Strategy],
    labels: Labels | None,
    settings: ReplaySettings,
    progress: Progress,
) -> tuple[list[Shot], Judge, str]:
    """The shots, their judge and what its truth is. With no labels it is the oracle's that taught the bundle."""
    model = edge_model(bundle, settings.threads or None)
    fewest = math.ceil(_LEAST_USUAL_S * (source.fps or settings.fps or STILLS_FPS))
    usual = min(max(_affordable_frames(model, strategies, labels is None), fewest), _MOST_USUAL_FRAMES)
    indices, covered = _indices(source, labels, settings, usual)
    truth_of, description = truth_for(source, labels, bundle.manifest)
    truths: list[Truth | None] = []

    def judged() -> Iterator[Frame]:
        for frame in progress(prefetched(source.frames(indices)), len(indices), "Running the models"):
            truths.append(truth := truth_of(frame) if frame.index in covered else None)
            if truth is not None and not map_classes(truth.boxes.classes, bundle.manifest.task.classes).classes:
                raise InputError(
                    f"None of the truth's classes ({', '.join(truth.boxes.classes)}) is one of the bundle's "
                    f"({', '.join(bundle.manifest.task.classes)}). Give labels with the bundle's names."
                )
            yield frame

    shots = record(model, strategies, judged(), source.fps, settings.fps)
    known = [each for each in truths if each is not None]
    groups = map_classes(known[0].boxes.classes if known else (), bundle.manifest.task.classes).classes
    if not truth_counts(known, groups):
        raise InputError(
            f"The truth for frames {indices[0]} to {indices[-1]} of {source.name} has no object that the bundle knows, "
            "so there is nothing to score. Choose other frames, with start and frames."
        )
    return shots, Judge(truths, groups), description


def _affordable_frames(model: Model, strategies: Sequence[Strategy], asks_oracle: bool) -> int:
    """It goes by FLOPs and not by the clock, so that a replay gives the same each time."""
    if type(model) is not Model:  # there is a GPU
        return _MOST_USUAL_FRAMES
    measured = [model.bundle.profile.strategies[each.name] for each in strategies]
    flops = sum(each.vehicle_flops + each.edge_flops for each in measured) + _ORACLE_FLOPS * asks_oracle
    return int(_CPU_FLOPS / (flops or 1))


def _indices(source: Source, labels: Labels | None, settings: ReplaySettings, usual: int) -> tuple[range, set[int]]:
    """The stretch, which lies within what the labels cover, and those of its frames that they do."""
    if (count := source.count()) is None:
        raise InputError(f"{source.name} is a live camera, which can't be played again. Record a video or a bag first.")
    covered = [
        each for each in (labels.indices(source) if labels else range(count)) if each >= round(settings.start * count)
    ]
    if not covered:
        raise InputError(f"{source.name} has no labelled frame from {settings.start:g} of its length on. Lower start.")
    indices = range(covered[0], covered[-1] + 1)[: settings.frames or usual]
    return indices, {each for each in covered if each in indices}
