"""Trains a staged model's exits together, and then the bottlenecks at its splits."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from tandem.bundle.manifest import IMAGE
from tandem.models.bottleneck import Bottleneck
from tandem.models.hardware import mixed_precision
from tandem.models.staged import StagedModel
from tandem.models.yielding import yield_to_edge
from tandem.training.lesson import Lesson

# Yields the share of the work that is done, from 0 to 1, once for each step. A clock or a count can drive it.
Progress = Iterable[float]

_BATCH = {"cpu": 16, "cuda": 48}
_WARM_UP_STEPS = 60  # a few full-sized first steps can saturate a bottleneck's gate
_SAMPLE = 48  # examples for a statistic
_LATENT_CHANNELS = 24  # times the bottleneck's stride
_BOTTLENECK_PACE = 0.8
_TRUNK_PACE = 0.3  # pretrained layers move this much slower than new ones
_LEARNING_RATE = 3e-3
# What a bit in each cell may cost in divergence, as a share of the divergence of sending nothing. Thinnest first.
RATE_PRICES = (4e-2, 1e-2, 2.5e-3, 6e-4)


@dataclass(frozen=True)
class Effort:
    """How hard to train."""

    pace: float = 1.0  # times the learning rate
    batch: int = 0  # 0 suits the device
    steps: int = 0  # for the exits; 0 leaves it to the clock


_USUAL = Effort()


def fit_exits(
    model: StagedModel,
    lesson: Lesson,
    progress: Progress,
    random: np.random.Generator,
    effort: Effort = _USUAL,
    trunk: bool = True,
) -> int:
    """Trains all exits on the sum of their losses, in which deeper exits weigh more. Gives the examples it used.

    Without `trunk`, nothing changes in the other blocks, not even their norms' statistics.
    """
    device = next(model.parameters()).device
    size = effort.batch or _BATCH[device.type]
    features = [each for name in model.exits for each in model.reads[name] if each not in model.exits]

    def loss() -> Tensor:
        batch = lesson.batch(random, size)
        targets = tuple(each.to(device, non_blocking=True) for each in batch.targets)
        with mixed_precision(device):
            with torch.set_grad_enabled(trunk):
                tensors = model({IMAGE: as_input(batch.images, device)}, features)
            tensors = model(tensors, model.exits)
        losses = [lesson.loss(tensors[name], targets) / 2**depth for depth, name in enumerate(reversed(model.exits))]
        return torch.stack(losses).sum()

    paces = {
        block: effort.pace * (1.0 if name in model.exits else _TRUNK_PACE)
        for name, block in model.blocks.items()
        if trunk or name in model.exits
    }
    model.eval()
    for block in paces:
        block.train()
    steps = descend(paces, loss, progress)
    model.eval()
    return steps * size


def new_bottlenecks(model: StagedModel, lesson: Lesson, random: np.random.Generator) -> dict[str, Bottleneck]:
    """A bottleneck for each split, started on its features' principal components. All latents have the last's cells."""
    device = next(model.parameters()).device
    batch, tail = lesson.batch(random, _SAMPLE), model.exits[-1]
    tensors = model.eval()({IMAGE: as_input(batch.images, device).requires_grad_()}, [tail])
    loss = lesson.loss(tensors[tail], tuple(each.to(device) for each in batch.targets))
    bottlenecks = {}
    for split, gradients in zip(
        model.splits, torch.autograd.grad(loss, [tensors[each] for each in model.splits]), strict=True
    ):
        channels, stride = tensors[split].shape[1], tensors[split].shape[2] // tensors[model.splits[-1]].shape[2]
        latent_channels = min(_LATENT_CHANNELS * stride, channels * stride**2)
        bottlenecks[split] = Bottleneck(channels, latent_channels, stride, len(RATE_PRICES)).to(device)
        bottlenecks[split].start_from(tensors[split], gradients)
    return bottlenecks


def fit_bottlenecks(
    model: StagedModel,
    bottlenecks: Mapping[str, Bottleneck],
    lesson: Lesson,
    progress: Progress,
    random: np.random.Generator,
    effort: Effort = _USUAL,
    encoders: bool = True,
) -> None:
    """Trains each bottleneck, or only its decoder, to keep the last exit's answer in few bits. The model stays."""
    for each in bottlenecks.values():
        each.requires_grad_(encoders).decoder.requires_grad_()
    device, tail = next(model.parameters()).device, model.exits[-1]
    prices = torch.tensor(RATE_PRICES, device=device)
    model.eval().requires_grad_(requires_grad=False)
    with torch.no_grad():
        sample = model({IMAGE: as_input(lesson.batch(random, _SAMPLE).images, device)}, [tail])
        blank = sample[model.splits[-1]].mean((0, 2, 3), keepdim=True).expand_as(sample[model.splits[-1]])
        unit = lesson.divergence(model({model.splits[-1]: blank}, [tail])[tail], sample[tail]).mean().clamp(min=1e-6)

    def loss() -> Tensor:
        losses, images = [], lesson.batch(random, effort.batch or _BATCH[device.type]).images
        with mixed_precision(device):
            clean = model({IMAGE: as_input(images, device)}, [tail])
            for split, bottleneck in bottlenecks.items():
                rates = torch.arange(len(images), device=device) % len(bottleneck.log_steps)
                restored, levels = bottleneck(clean[split], rates)
                divergence = lesson.divergence(model({split: restored}, [tail])[tail], clean[tail]) / unit
                losses.append((divergence + prices[rates] * bits_per_cell(levels)).mean())
        return torch.stack(losses).sum()

    descend(dict.fromkeys(bottlenecks.values(), effort.pace * _BOTTLENECK_PACE), loss, progress)


def bits_per_cell(levels: Tensor) -> Tensor:
    """A smooth stand-in for the coder's bits, which rewards zeros, and cells of nothing but zeros most."""
    return (torch.log2(1 + 2 * levels.abs()).sum(1) + 2 * torch.log2(1 + 2 * levels.abs().amax(1))).mean((1, 2))


def as_input(images: Tensor, device: torch.device) -> Tensor:
    """A batch of pictures as a staged model takes them."""
    return images.to(device, non_blocking=True).permute(0, 3, 1, 2).float()


def descend(paces: Mapping[nn.Module, float], loss: Callable[[], Tensor], progress: Progress) -> int:
    """AdamW, with a short warm-up and a long linear decay. Each module moves at its own pace. Gives the steps taken."""
    groups = [{"params": [each for each in module.parameters() if each.requires_grad]} for module in paces]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    step = 0
    for step, done in enumerate(progress, 1):
        for group, pace in zip(optimiser.param_groups, paces.values(), strict=True):
            group["lr"] = _LEARNING_RATE * pace * min(step / _WARM_UP_STEPS, 1) * min((1 - done) / 0.7, 1)
        loss().backward()
        optimiser.step()
        optimiser.zero_grad()
        yield_to_edge()
    return step
