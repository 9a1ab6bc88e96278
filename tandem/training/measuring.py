"""Calibrates a bundle's scores and measures its profile, on the real runtime and through the real bytes."""

import itertools
import platform
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import Calibration
from tandem.bundle.profile import Profile, StrategyProfile
from tandem.core.answers import Answer
from tandem.core.frame import Image
from tandem.core.strategy import Strategy
from tandem.runtime.engine import Engine
from tandem.runtime.model import Model
from tandem.runtime.timing import measure_steps
from tandem.training.calibration import calibrated, fit_calibration
from tandem.training.lesson import Exam
from tandem.training.run_up import made_up_run_up

_SURE = 0.5


@dataclass
class Sitting:
    """One strategy's results on each of an exam's frames."""

    answers: list[Answer] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)  # for a codec with memory, only after real frames
    key_sizes: list[int] = field(default_factory=list)


def sit(
    model: Model, strategies: Sequence[Strategy], exam: Exam, run_ups: Iterable[Sequence[Image]] = ()
) -> dict[str, Sitting]:
    """Each strategy's answers, by its name. A codec with memory first sends each frame's run-up."""
    sittings = {strategy.name: Sitting() for strategy in strategies}
    streaming = list(filter(model.manifest.has_memory, strategies))
    has_video = any(each.kind == "pixels" for each in streaming)  # features decode the same whatever came before
    for image, run_up in zip(exam.images(), itertools.chain(run_ups, itertools.repeat(())), strict=False):
        streams = model.streams()
        for earlier in (run_up or made_up_run_up(image)) if has_video else run_up:
            inference = model.begin(earlier, streams)
            for strategy in streaming:
                inference.through_codec(strategy)
        inference = model.begin(image, streams)
        for strategy in strategies:
            answer, size = inference.answer(strategy)
            sittings[strategy.name].answers.append(answer)
            if run_up or strategy not in streaming:
                sittings[strategy.name].sizes.append(size)
        streams.restart()
        for strategy in streaming:
            sittings[strategy.name].key_sizes.append(len(inference.encode(strategy)))
    return sittings


def measured(
    bundle: Bundle,
    strategies: Sequence[Strategy],
    exam: Exam,
    engine: Engine,
    camera_frame: Image | None = None,
    run: Callable[..., Model] = Model,
    run_ups: Iterable[Sequence[Image]] = (),
    calibrates: bool = True,
) -> Bundle:
    """The bundle with those strategies calibrated and profiled from one sitting. The others' records stay.

    If it `calibrates`, scores are mapped to the share of such answers that are right. Times are taken on
    `camera_frame`, which has the size that a camera gives, and `engine` has one thread.
    """
    manifest, names = bundle.manifest, {each.name for each in strategies if calibrates}
    raw = {"scale": 1.0, "bias": 0.0}
    calibration = {
        name: each.model_copy(update=raw if name in names else {}) for name, each in manifest.calibration.items()
    }
    model = run(bundle.changed(calibration=calibration), engine=engine)
    frame = exam.images()[0] if camera_frame is None else camera_frame
    step_ms = measure_steps(model, strategies, frame, edge=True, rounds=5)
    rows = {}
    if manifest.profile:
        rows, step_ms = dict(bundle.profile.strategies), bundle.profile.step_ms | step_ms
    for name, sitting in sit(model, strategies, exam, run_ups).items():
        answers = sitting.answers
        if calibrates:
            scores, right, _ = zip(*exam.marks(answers), strict=True)
            fitted = fit_calibration(np.concatenate(scores), np.concatenate(right)).model_dump(include=set(raw))
            calibration[name] = calibration.get(name, Calibration()).model_copy(update=fitted)
            answers = [calibrated(each, calibration[name]) for each in answers]
        strategy = manifest.strategy(name)
        vehicle_steps, edge_steps = manifest.vehicle_steps(strategy), manifest.edge_steps(strategy)
        accuracy, class_accuracy = exam.accuracy(answers)
        marks = exam.marks(answers)
        key_bytes = float(np.mean(sitting.key_sizes or [0]))
        rows[name] = StrategyProfile(
            accuracy=accuracy,
            class_accuracy=class_accuracy,
            accuracy_by_age=((0.0, accuracy), *exam.accuracy_by_age(answers)),
            bytes=float(np.mean(sitting.sizes)) if sitting.sizes else key_bytes * _share_of_key(rows.get(name)),
            key_bytes=key_bytes,
            vehicle_flops=sum(graph.flops for step, graph in manifest.graphs.items() if step in vehicle_steps),
            edge_flops=sum(graph.flops for step, graph in manifest.graphs.items() if step in edge_steps),
            vehicle_ms=sum(step_ms[step] for step in vehicle_steps),
            edge_ms=sum(step_ms[step] for step in edge_steps),
            # Weighted by the scores themselves, so that a tail of faint boxes doesn't hide the sure ones.
            confidence=tuple(round(float(scores @ scores / (scores.sum() + 1e-9)), 3) for scores, _, _ in marks),
            correctness=tuple(
                _f1(int(right[scores >= _SURE].sum()), int((scores >= _SURE).sum()), count)
                for scores, right, count in marks
            ),
        )
    device = f"{platform.machine()}, {engine.name}"
    profile = Profile(strategies=rows, step_ms=step_ms, frames=len(exam.images()), truth=exam.truth, device=device)
    return bundle.changed(calibration=calibration).with_profile(profile)


def _share_of_key(earlier: StrategyProfile | None) -> float:
    """Stills can't show what a stream saves. So it saves what it did when it was last measured, or nothing."""
    return earlier.bytes / earlier.key_bytes if earlier and earlier.key_bytes else 1.0


def _f1(right: int, given: int, wanted: int) -> float:
    return round(2 * right / (given + wanted), 3) if given + wanted else 1.0
