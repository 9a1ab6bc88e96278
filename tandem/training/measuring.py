"""Calibrates a bundle's scores and measures its profile, on the real runtime and through the real bytes."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tandem.bundle.folder import Bundle, digest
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

_SURE = 0.5


@dataclass
class Sitting:
    """One strategy's results on each of an exam's frames."""

    answers: list[Answer] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)


def sit(model: Model, strategies: Sequence[Strategy], exam: Exam) -> dict[str, Sitting]:
    """Each strategy's answers, by its name."""
    sittings = {strategy.name: Sitting() for strategy in strategies}
    for image in exam.images():
        inference = model.begin(image)
        for strategy in strategies:
            answer, size = inference.answer(strategy)
            sittings[strategy.name].answers.append(answer)
            sittings[strategy.name].sizes.append(size)
    return sittings


def measured(
    bundle: Bundle,
    strategies: Sequence[Strategy],
    exam: Exam,
    engine: Engine,
    camera_frame: Image | None = None,
    run: Callable[..., Model] = Model,
) -> Bundle:
    """The bundle with those strategies calibrated and profiled from one sitting. The others' records stay.

    Scores are mapped to the share of such answers that are right. Times are taken on `camera_frame`, which has the
    size that a camera gives, and `engine` has one thread.
    """
    manifest, names = bundle.manifest, {each.name for each in strategies}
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
    for name, sitting in sit(model, strategies, exam).items():
        scores, right, _ = zip(*exam.marks(sitting.answers), strict=True)
        fitted = fit_calibration(np.concatenate(scores), np.concatenate(right)).model_dump(include=set(raw))
        calibration[name] = calibration.get(name, Calibration()).model_copy(update=fitted)
        answers = [calibrated(each, calibration[name]) for each in sitting.answers]
        strategy = manifest.strategy(name)
        vehicle_steps, edge_steps = manifest.vehicle_steps(strategy), manifest.edge_steps(strategy)
        accuracy, class_accuracy = exam.accuracy(answers)
        marks = exam.marks(answers)
        rows[name] = StrategyProfile(
            accuracy=accuracy,
            class_accuracy=class_accuracy,
            accuracy_by_age=((0.0, accuracy), *exam.accuracy_by_age(answers)),
            bytes=float(np.mean(sitting.sizes)),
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
    part = profile.model_dump_json().encode()
    return bundle.changed([part], profile=digest(part), calibration=calibration)


def _f1(right: int, given: int, wanted: int) -> float:
    return round(2 * right / (given + wanted), 3) if given + wanted else 1.0
