"""Reads a user's file of weights, and runs no code that is in it."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from tandem.core.errors import InputError


def read_weights(path: Path) -> dict[str, Tensor]:
    """A state dict, which may lie under `model` or `state_dict` in a training checkpoint."""
    advice = "Save the model's state_dict() alone, as safetensors or with torch.save."
    if not path.is_file():
        raise InputError(f"The weights {path} are not a file. {advice}")
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged pickle raises nearly anything
        raise InputError(
            f"The weights {path} are damaged, or hold Python objects, which are never loaded. {advice}"
        ) from error
    if isinstance(content, dict):
        content = content.get("model", content.get("state_dict", content))
    if not isinstance(content, dict) or not all(isinstance(each, Tensor) for each in content.values()):
        raise InputError(f"{path} holds no state dict. {advice}")
    return {str(name).removeprefix("module."): tensor for name, tensor in content.items()}
