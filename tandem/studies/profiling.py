"""A classifier's profiles: accuracy from torch's logits, and bytes and times from the bundle itself."""

import math
import platform
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from tandem.bundle.manifest import Calibration, Float32Codec, Manifest
from tandem.bundle.profile import Profile, StrategyProfile
from tandem.core.answers import Classification
from tandem.core.frame import Array, Image
from tandem.core.strategy import Strategy
from tandem.runtime.model import Model
from tandem.runtime.timing import measure_steps
from tandem.studies.cifar import Pictures
from tandem.training.calibration import fit_calibration

CODED_PICTURES = 256  # pass through the real coders
_MARKED_PICTURES = 1000  # have their correctness kept for a strategy that offloads
_CALIBRATION_PICTURES = 2000
_CHECKED_PICTURES = 3
_NEAR_TIE = 0.1  # of the logits' range; rounding alone may swap two classes that are closer


@dataclass(frozen=True)
class Sat:
    """What torch computed for held-out pictures."""

    pictures: Pictures
    logits: Mapping[str, Array]  # by strategy
    latents: Mapping[str, Array]  # by entropy-coded codec, for the first CODED_PICTURES

    def right(self, strategy: str) -> Array:
        """For each picture, whether the strategy names its class."""
        return np.asarray(self.logits[strategy].argmax(1) == self.pictures.labels)

    def log_odds(self, strategy: str, count: int | None = None) -> Array:
        """Of the likeliest class against all the others, before calibration."""
        ranked = np.sort(self.logits[strategy][:count].astype(np.float64), axis=1)
        return np.asarray(ranked[:, -1] - special.logsumexp(ranked[:, :-1], axis=1))


def calibration_of(sat: Sat) -> dict[str, Calibration]:
    """For each strategy, the mapping that makes its score the chance that it is right."""
    count = _CALIBRATION_PICTURES
    return {
        name: fit_calibration(special.expit(sat.log_odds(name, count)), sat.right(name)[:count]) for name in sat.logits
    }


def payload_sizes(model: Model, sat: Sat) -> dict[str, list[int]]:
    """The bytes that each codec writes."""
    sizes = {}
    for name, codec in model.manifest.codecs.items():
        if isinstance(codec, Float32Codec):
            sources = np.zeros((1, *codec.shape), np.float32)
        else:
            sources = sat.latents.get(name, sat.pictures.images[:CODED_PICTURES])
        sizes[name] = [len(model.coder(name).encode(each[None])) for each in sources]
    return sizes


def step_times(model: Model, image: Image) -> dict[str, float]:
    """The ms of every step, from few enough strategies to be quick."""
    chosen, covered = [], set[str]()
    for each in model.manifest.strategies:
        if not (steps := {*model.manifest.vehicle_steps(each), *model.manifest.edge_steps(each)}) <= covered:
            chosen.append(each)
            covered |= steps
    return {step: round(ms, 4) for step, ms in measure_steps(model, chosen, image, edge=True, rounds=5).items()}


def agreement(model: Model, sat: Sat) -> float:
    """How often the bundle, through the real bytes, gives torch's answer. Each picture tries every third strategy."""
    agrees = []
    for index, image in enumerate(sat.pictures.images[:_CHECKED_PICTURES]):
        inference = model.begin(image)
        for strategy in model.manifest.strategies[index::_CHECKED_PICTURES]:
            answer, logits = inference.answer(strategy)[0], sat.logits[strategy.name][index]
            assert isinstance(answer, Classification)
            agrees.append(logits.max() - logits[answer.label] <= _NEAR_TIE * np.ptp(logits))
    return float(np.mean(agrees))


def profile_of(model: Model, sat: Sat, sizes: Mapping[str, list[int]], step_ms: dict[str, float]) -> Profile:
    """The table of a calibrated model on those pictures."""
    return Profile(
        strategies={each.name: _row(model.manifest, each, sat, sizes, step_ms) for each in model.manifest.strategies},
        step_ms=step_ms,
        frames=len(sat.pictures.labels),
        truth="the data set's labels",
        device=f"{platform.machine()}, {model.engine.name}",
    )


def _row(
    manifest: Manifest, strategy: Strategy, sat: Sat, sizes: Mapping[str, list[int]], step_ms: Mapping[str, float]
) -> StrategyProfile:
    right, labels, is_local = sat.right(strategy.name), sat.pictures.labels, strategy.kind == "local"
    vehicle_steps, edge_steps = manifest.vehicle_steps(strategy), manifest.edge_steps(strategy)
    calibration = manifest.calibration[strategy.name]
    odds = sat.log_odds(strategy.name) if is_local else np.empty(0)
    return StrategyProfile(
        accuracy=round(float(right.mean()), 4),
        class_accuracy={
            manifest.task.classes[each]: round(float(right[labels == each].mean()), 3) for each in np.unique(labels)
        },
        bytes=round(float(np.mean(sizes[strategy.codec])), 1) if strategy.codec else 0,
        vehicle_flops=sum(manifest.graphs[step].flops for step in vehicle_steps if step in manifest.graphs),
        edge_flops=sum(manifest.graphs[step].flops for step in edge_steps if step in manifest.graphs),
        vehicle_ms=round(math.fsum(step_ms[step] for step in vehicle_steps), 3),
        edge_ms=round(math.fsum(step_ms[step] for step in edge_steps), 3),
        confidence=special.expit(calibration.scale * odds + calibration.bias).round(3).tolist(),
        correctness=right[: None if is_local else _MARKED_PICTURES].astype(float).tolist(),
    )
