"""Trains a classifier of the fleet study, and writes its profiles and its bundle."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import TaskSpec
from tandem.core.errors import BundleError
from tandem.models.autoencoders import Autoencoders
from tandem.models.classifiers import Layout, exits_after, freeze, new_classifier
from tandem.models.hardware import best_device
from tandem.models.staged import StagedModel
from tandem.runtime.model import Model
from tandem.studies import profiling
from tandem.studies.cifar import SIDE, Cifar
from tandem.studies.cutting import cut
from tandem.studies.measured import SUFFIX
from tandem.studies.measured_network import MeasuredNetwork
from tandem.studies.sitting import latents_of, logits_of
from tandem.training.autoencoder_fitting import fit_autoencoders
from tandem.training.classification_lesson import ClassificationLesson
from tandem.training.fitting import Effort, Progress, fit_exits
from tandem.training.measuring_engine import measuring_engine
from tandem.training.schedule import Show, unseen

_EFFORT = {"cpu": Effort(batch=32), "cuda": Effort(pace=2.0, batch=512)}
_EXITS_SHARE = 0.35  # of the training; the autoencoders get the rest
_TABLE_PICTURES = 256
_LEAST_AGREEMENT = 0.95

Budget = Callable[[float], Progress]  # gives the steps for a share of all the training


@dataclass(frozen=True)
class Trained:
    """A network with the autoencoders of each split."""

    model: StagedModel
    banks: dict[str, Autoencoders]
    origin: dict[str, str]


def by_the_clock(minutes: float) -> Budget:
    """Shares out that time. A phase's first step loads its kernels, and isn't counted."""

    def steps(share: float) -> Iterator[float]:
        yield 0.0
        start_s = time.monotonic()
        while (done := (time.monotonic() - start_s) / (60 * minutes * share)) < 1:
            yield done

    return steps


def train(layout: Layout, cifar: Cifar, budget: Budget, seed: int, show: Show = unseen) -> Trained:
    """The exits together, and then each split's autoencoders."""
    torch.manual_seed(seed)
    device, random, classes = best_device(), np.random.default_rng(seed), cifar.classes
    task = TaskSpec(kind="classify", classes=classes, class_ids=tuple(range(len(classes))), width=SIDE, height=SIDE)
    model = new_classifier(layout, task).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    lesson = ClassificationLesson(cifar.training.images, cifar.training.labels, device)

    def shown(activity: str, share: float) -> Iterator[float]:
        for step, done in enumerate(budget(share)):
            show(activity, f"{done:.0%}, step {step}")
            yield done

    examples = fit_exits(model, lesson, shown("Training the exits", _EXITS_SHARE), random, _EFFORT[device.type])
    freeze(model)
    # Early features are the hardest to compress, and the only ones that a slow vehicle reaches.
    shares = np.linspace(1, 0, len(model.splits)) ** 2 + 0.2
    banks, steps = {}, {}
    for split, share in zip(model.splits, shares / shares.sum() * (1 - _EXITS_SHARE), strict=True):
        progress = shown(f"Training the autoencoders at {split}", share)
        banks[split], steps[split] = fit_autoencoders(model, split, exits_after(model, split), lesson, progress, random)
    origin = {
        "pictures": f"{len(cifar.training.labels)} for training, from {cifar.source}",
        "epochs": f"{examples / len(cifar.training.labels):.1f}",
        "autoencoder_steps": ", ".join(f"{split} {count}" for split, count in steps.items()),
        "trained_on": torch.cuda.get_device_name(device) if device.type == "cuda" else "a CPU",
        "seed": str(seed),
    }
    return Trained(model, banks, origin)


def measure(trained: Trained, cifar: Cifar, show: Show = unseen) -> tuple[Bundle, MeasuredNetwork]:
    """The bundle, whose own profile is the validation one, and the record for the study."""
    model, banks = trained.model, trained.banks
    show("Classifying the validation and test pictures with every strategy", "")
    validation, test = (
        profiling.Sat(
            each,
            logits_of(model, banks, each.images),
            latents_of(model, banks, each.images[: profiling.CODED_PICTURES]),
        )
        for each in (cifar.validation, cifar.test)
    )
    latents = latents_of(model, banks, cifar.training.images[:_TABLE_PICTURES])
    show("Exporting the graphs and fitting the entropy tables", "")
    engine = measuring_engine()
    bundle, layers = cut(model, banks, latents, cifar.training.images[0], engine)
    show("Calibrating", "")
    bundle = bundle.changed(calibration=profiling.calibration_of(validation), origin=trained.origin)
    running = Model(bundle, engine=engine)
    show("Timing the steps", "")
    step_ms = profiling.step_times(running, cifar.validation.images[0])
    show("Counting bytes", "")
    sizes = profiling.payload_sizes(running, validation)
    profile = profiling.profile_of(running, validation, sizes, step_ms)
    test_profile = profiling.profile_of(running, test, profiling.payload_sizes(running, test), step_ms)
    show("Checking the bundle against torch", "")
    bundle = bundle.with_profile(profile)
    return bundle, MeasuredNetwork(
        manifest=bundle.manifest,
        validation=profile,
        test=test_profile,
        splits=tuple(name for name in model.blocks if name in (*model.splits, *model.exits)),
        layers=layers,
        bytes_deviation={name: round(float(np.std(each)), 1) for name, each in sizes.items()},
        agreement=round(profiling.agreement(running, validation), 4),
    )


def destinations(folder: Path, name: str) -> tuple[Path, Path]:
    """Where a network's profiles and its bundle go."""
    return folder / f"{name}{SUFFIX}", folder / f"{name}.bundle"


def save(bundle: Bundle, network: MeasuredNetwork, folder: Path, name: str) -> None:
    """Writes the profiles, and then the bundle if it answers as they say."""
    profiles_path, bundle_path = destinations(folder, name)
    network.save(profiles_path)
    if network.agreement < _LEAST_AGREEMENT:
        raise BundleError(
            f"The exported {name} gives torch's answer only {network.agreement:.0%} of the time, so only its profiles "
            "were written. Try more --minutes, or another TANDEM_RUNTIME."
        )
    bundle.save(bundle_path)
