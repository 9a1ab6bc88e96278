"""The profile of a bundle that no drive has measured: its times and bytes, and no accuracy."""

import platform

import cv2
import numpy as np

from tandem.bundle.folder import Bundle
from tandem.bundle.profile import Profile, StrategyProfile
from tandem.core.frame import Array
from tandem.runtime.model import Model
from tandem.runtime.timing import measure_steps

_CONTRAST = 12  # of each octave; a JPEG of the picture is then about as large as one of a street


def with_costs(bundle: Bundle) -> Bundle:
    """The bundle with that profile, taken on a made-up picture."""
    manifest, model = bundle.manifest, Model(bundle, threads=1)
    image = _street_like(manifest.task.width, manifest.task.height)
    step_ms = measure_steps(model, manifest.strategies, image, edge=True)
    strategies = {
        each.name: StrategyProfile(
            accuracy=0,
            bytes=len(model.begin(image).encode(each)) if each.codec else 0,
            vehicle_flops=0,
            edge_flops=0,
            vehicle_ms=sum(step_ms[step] for step in manifest.vehicle_steps(each)),
            edge_ms=sum(step_ms[step] for step in manifest.edge_steps(each)),
        )
        for each in manifest.strategies
    }
    device = f"{platform.machine()}, {model.engine.name}"
    profile = Profile(strategies=strategies, step_ms=step_ms, frames=0, truth="none", device=device)
    return bundle.with_profile(profile)


def _street_like(width: int, height: int) -> Array:
    """Noise with the same contrast at every scale, as photographs have."""
    random = np.random.default_rng(0)
    octaves = (random.normal(0, _CONTRAST, (height // step + 1, width // step + 1)) for step in (3, 6, 12, 24, 48, 96))
    grey = np.sum([cv2.resize(each, (width, height)) for each in octaves], 0) + 128
    return np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, 2)
