"""A staged model's answers straight from torch, for choices that are made before any export."""

from collections.abc import Sequence

import numpy as np
import torch

from tandem.bundle.manifest import IMAGE, Calibration
from tandem.core.answers import Answer
from tandem.core.frame import Image
from tandem.models.hardware import mixed_precision
from tandem.models.staged import StagedModel
from tandem.runtime.task import task_for

_BATCH = 4


@torch.no_grad()
def answers_of(model: StagedModel, images: Sequence[Image]) -> list[Answer]:
    """The last exit's uncalibrated answers."""
    task, device, name = task_for(model.task), next(model.parameters()).device, model.exits[-1]
    answers = []
    for start in range(0, len(images), _BATCH):
        some = images[start : start + _BATCH]
        batch = torch.from_numpy(np.concatenate([task.prepare(each) for each in some])).to(device)
        with mixed_precision(device):
            trunk = model.eval()({IMAGE: batch.permute(0, 3, 1, 2).float()}, model.reads[name])
        outputs = model({key: each.float() for key, each in trunk.items()}, [name])[name]  # boxes need float32
        outputs = outputs.permute(0, 2, 3, 1) if outputs.ndim == 4 else outputs
        for image, output in zip(some, outputs.cpu().numpy(), strict=True):
            answers.append(task.answer(task.reply(output[None], Calibration()), (image.shape[1], image.shape[0])))
    return answers
