"""A finished training as a safetensors file, so that a study can resume."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from tandem.core.errors import InputError
from tandem.core.files import replace_durably
from tandem.policy.actor import HIDDEN, Actor, Scaling
from tandem.training.ddpg_experience import Training

_FORMAT = "tandem-ddpg-1"
_DEPTHS = range(len(HIDDEN) + 1)


def save_training(training: Training, path: Path) -> None:
    """Writes it whole or not at all. Ten actors take 9 MB."""
    tensors = {"rewards": training.rewards, **training.actors[0].scaling._asdict()}
    for depth in _DEPTHS:
        tensors[f"weights{depth}"] = np.stack([each.weights[depth] for each in training.actors])
        tensors[f"biases{depth}"] = np.stack([each.biases[depth] for each in training.actors])
    replace_durably(path, safetensors.numpy.save(tensors, {"format": _FORMAT}))


def load_training(path: Path) -> Training:
    """InputError if the file is damaged, or of another format."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            if (found := (file.metadata() or {}).get("format")) != _FORMAT:
                raise ValueError(f"its format is {found}, and not {_FORMAT}")
            scaling = Scaling(*map(file.get_tensor, Scaling._fields))
            weights, biases = (
                zip(*(file.get_tensor(f"{kind}{depth}") for depth in _DEPTHS), strict=True)
                for kind in ("weights", "biases")
            )
            actors = tuple(Actor(scaling, *each) for each in zip(weights, biases, strict=True))
            return Training(actors, file.get_tensor("rewards"))
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"Can't read the training {path}: {error}. Delete it, and train anew.") from error
