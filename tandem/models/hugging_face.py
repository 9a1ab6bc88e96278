"""Loads a detection model of `transformers`, and runs none of the code that may come with it."""

import os
from pickle import UnpicklingError
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from tandem.core.errors import InputError


def load_detector(name: str, role: str, advice: str, **options: Any) -> tuple[Any, Any]:
    """Its image processor and its float32 model, by a name on the hub or a folder. InputError calls it by `role`."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    place = os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser can raise)
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(place, trust_remote_code=False)
        model, loading = transformers.AutoModelForObjectDetection.from_pretrained(
            place, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **options
        )
        if missing := set(loading["missing_keys"]) & set(dict(model.named_parameters())):
            raise ValueError(f"its weights lack {min(missing)}.")
    except (OSError, ValueError, RuntimeError, SafetensorError, UnpicklingError) as error:
        raise InputError(f"Can't load the {role} {name}: {str(error).strip().splitlines()[0]} {advice}") from error
    return processor, model
