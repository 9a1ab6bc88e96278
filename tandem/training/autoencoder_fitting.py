"""Trains the autoencoders of one split on cached features. The network stays as it is."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tandem.bundle.manifest import IMAGE
from tandem.models.autoencoders import LATENT_CHANNELS, Autoencoders
from tandem.models.hardware import mixed_precision
from tandem.models.staged import StagedModel
from tandem.training.fitting import Progress, as_input, descend
from tandem.training.lesson import Lesson

_BATCH = {"cpu": 8, "cuda": 96}  # each example passes through all eight
_CACHE_BATCH = {"cpu": 32, "cuda": 1024}
_CACHE_VALUES = 1 << 30
_START_EXAMPLES = 256
_RECONSTRUCTION_WEIGHT = 0.5
_OVERSPENDING_WEIGHT = 10.0


def fit_autoencoders(
    model: StagedModel,
    split: str,
    exits: Sequence[str],
    lesson: Lesson,
    progress: Progress,
    random: np.random.Generator,
) -> tuple[Autoencoders, int]:
    """Autoencoders that restore the split's features and keep those exits' answers, and the steps that they took.

    Half of each batch is rounded, so one autoencoder serves both kinds of payload.
    """
    device = next(model.parameters()).device
    features, answers = _cached(model, split, exits, lesson, random)
    sample = features[:_START_EXAMPLES].float()
    bank = Autoencoders(sample.cpu(), sensitivity(model, split, exits, sample).cpu())
    bank.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    variance, size, count = sample.var().clamp(min=1e-9), _BATCH[device.type], len(LATENT_CHANNELS)

    def loss() -> Tensor:
        chosen = torch.randint(len(features), (size,), device=device)
        clean = features[chosen].contiguous(memory_format=torch.channels_last)
        with mixed_precision(device):
            latents = bank.encode(clean)
            restored = bank.decode(torch.cat([latents[: size // 2], bank.rounded(latents[size // 2 :])]))
            tensors = model({split: restored}, exits)
        given = torch.stack([tensors[name] for name in exits], 1).flatten(0, 1)
        divergence = lesson.divergence(given, answers[chosen].repeat_interleave(count, 0).flatten(0, 1))
        error = functional.mse_loss(restored, clean.to(restored.dtype).repeat_interleave(count, 0)) / variance
        overspending = bank.overspending(latents).relu().square().mean()
        return divergence.mean() + _RECONSTRUCTION_WEIGHT * error + _OVERSPENDING_WEIGHT * overspending

    encoders, decoders = bank.encoders, bank.decoders
    # Adam moves every weight alike, which would soon undo a projection of many inputs.
    paces = {encoders.linear: 0.5 / math.sqrt(bank.channels) / bank.stride, decoders.linear: 0.2, bank.log_steps: 2.0}
    paces |= dict.fromkeys((encoders.hidden, encoders.correction), 0.3)
    paces |= dict.fromkeys((decoders.hidden, decoders.correction), 0.7)
    steps = descend(paces, loss, progress)
    return bank.requires_grad_(requires_grad=False), steps


@torch.no_grad()
def _cached(
    model: StagedModel, split: str, exits: Sequence[str], lesson: Lesson, random: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """The split's features for an epoch of examples, or as many as fit, and their [example, exit, class] logits."""
    device, wanted = next(model.parameters()).device, len(lesson.images())
    features: list[Tensor] = []
    answers: list[Tensor] = []
    while sum(map(len, features)) < wanted and sum(each.numel() for each in features) < _CACHE_VALUES:
        with mixed_precision(device):
            tensors = model({IMAGE: as_input(lesson.batch(random, _CACHE_BATCH[device.type]).images, device)}, exits)
        features.append(tensors[split])
        answers.append(torch.stack([tensors[name] for name in exits], 1))
    return torch.cat(features), torch.cat(answers)


def sensitivity(model: StagedModel, split: str, exits: Sequence[str], features: Tensor) -> Tensor:
    """The gradients of random mixes of the logits. A loss's own would all come from the few wrong answers."""
    features = features.clone().requires_grad_()
    tensors = model({split: features}, exits)
    logits = torch.stack([tensors[name] - tensors[name].mean(1, keepdim=True) for name in exits])
    return torch.autograd.grad((logits * torch.randn_like(logits)).sum(), features)[0]
