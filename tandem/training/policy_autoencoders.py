"""Trains the autoencoders at one split of a frozen policy, on cached features of its drives, in one of three ways."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tandem.bundle.manifest import IMAGE
from tandem.lane.experience import Experience
from tandem.models.autoencoders import Autoencoders, Design
from tandem.models.hardware import mixed_precision
from tandem.models.lane_policy import VALUES
from tandem.models.staged import StagedModel
from tandem.training.autoencoder_fitting import sensitivity
from tandem.training.dqn import DqnSettings, action_values
from tandem.training.fitting import Progress, bits_per_cell, descend

_CPU = torch.device("cpu")
_BATCH = 32
_CACHE_BATCH = 128
_START_EXAMPLES = 256
_TEMPERATURE = 0.2  # in reward; the best two actions often differ by less
_DIVERGENCE_WEIGHT = 0.15
_OVERSPENDING_WEIGHT = 2.0
_DQN_PACE = 0.2  # its errors are mostly chance


@dataclass(frozen=True)
class Cached:
    """Recorded decisions and their mirror images, as the unsplit policy computes them."""

    features: dict[str, Tensor]  # by split, in bfloat16
    values: Tensor  # [decision, action]
    actions: Tensor  # [decision, 1]: those that were taken
    targets: Tensor  # [decision, 1]: what the DQN loss says that they were worth

    def sample(self, split: str, count: int = _START_EXAMPLES) -> Tensor:
        """The features of random decisions, in float32."""
        return self.features[split][torch.randint(len(self.values), (count,))].float()


@torch.no_grad()
def cache(model: StagedModel, experience: Experience, settings: DqnSettings) -> Cached:
    """Takes 130 kB a decision. The unsplit policy is the DQN loss's target network, so the targets never change."""
    values_of, rows, last = action_values(model, bfloat16=settings.bfloat16), experience.rows, model.splits[-1]
    found: dict[str, list[Tensor]] = {name: [] for name in (*model.splits, VALUES, "actions", "targets")}
    for some in np.split(rows, range(_CACHE_BATCH, len(rows), _CACHE_BATCH)):
        batch = experience.transitions(some, settings.gamma, settings.lookahead, settings.crash_cost)
        for each in (batch, batch.mirrored()):
            with mixed_precision(_CPU):
                tensors = model({IMAGE: torch.from_numpy(each.before).float()}, [last])
            for split in model.splits:
                found[split].append(tensors[split].bfloat16())
            later = torch.from_numpy(each.discount) * values_of(each.after).amax(1)
            found[VALUES].append(model({last: tensors[last].float()}, [VALUES])[VALUES])
            found["actions"].append(torch.from_numpy(each.action)[:, None])
            found["targets"].append((torch.from_numpy(each.reward) + later)[:, None])
    *features, values, actions, targets = (torch.cat(found.pop(name)) for name in list(found))
    return Cached(dict(zip(model.splits, features, strict=True)), values, actions, targets)


def fit_by_reconstruction(
    _model: StagedModel, split: str, cached: Cached, design: Design, progress: Progress
) -> Autoencoders:
    """Autoencoders that restore the features, by their mean squared error."""
    bank = _principal_components(cached.sample(split), design)

    def loss(features: Tensor, _: Tensor) -> Tensor:
        return _squared_error(bank.decode(bank.encode(features)).unflatten(0, (len(features), -1)), features)

    return _fitted(bank, cached.features[split], loss, progress)


def fit_by_dqn_loss(model: StagedModel, split: str, cached: Cached, design: Design, progress: Progress) -> Autoencoders:
    """The paper's autoencoders, which learn from nothing but the temporal-difference errors of the split policy."""
    bank = _principal_components(cached.sample(split), design)

    def loss(features: Tensor, rows: Tensor) -> Tensor:
        values = _finished(model, split, bank.decode(bank.encode(features)), len(rows))[VALUES]
        return (values.take_along_dim(cached.actions[rows, None], 2) - cached.targets[rows, None]).square().mean()

    return _fitted(bank, cached.features[split], loss, progress, _DQN_PACE)


def fit_for_coding(model: StagedModel, split: str, cached: Cached, design: Design, progress: Progress) -> Autoencoders:
    """Tandem's autoencoders, whose rounded latents keep the unsplit policy's values within their budgets of bits."""
    sample = cached.sample(split)
    bank = Autoencoders(sample, sensitivity(model, split, [VALUES], sample), design)
    # Five values teach slowly, so the features of the last convolution, and of every other one before it, are kept too.
    hints = model.splits[model.splits.index(split) :][:0:-2] or (split,)
    variances = {name: cached.sample(name).var(0).mean() for name in hints}
    budgets = bank.bits_a_value * bank.used.sum(1)

    def loss(features: Tensor, rows: Tensor) -> Tensor:
        latents = bank.encode(features)
        tensors = _finished(model, split, bank.decode(bank.rounded(latents)), len(rows))
        given, wanted = ((each / _TEMPERATURE).log_softmax(2) for each in (tensors[VALUES], cached.values[rows, None]))
        divergence = (wanted.exp() * (wanted - given)).sum(2).mean()
        errors = [_squared_error(tensors[name], cached.features[name][rows]) / variances[name] for name in hints]
        # Moving cars are few, so most cells can be empty, which a Gaussian's estimate of the bits would not reward.
        bits = bits_per_cell((latents / bank.steps).flatten(0, 1)).unflatten(0, (len(rows), -1)).mean(0)
        overspending: Tensor = (bits / budgets - 1).relu().square().mean()
        return torch.stack(errors).mean() + _DIVERGENCE_WEIGHT * divergence + _OVERSPENDING_WEIGHT * overspending

    return _fitted(bank, cached.features[split], loss, progress)


def _principal_components(sample: Tensor, design: Design) -> Autoencoders:
    """A start that knows nothing of the task, since random gradients weigh all directions alike."""
    return Autoencoders(sample, torch.randn_like(sample), design)


def _finished(model: StagedModel, split: str, restored: Tensor, examples: int) -> dict[str, Tensor]:
    """The policy's tensors from the split on, each [example, autoencoder, ...]."""
    last = model.splits[-1]
    tensors = model({split: restored}, [last])
    with torch.autocast("cpu", enabled=False):  # actions differ by less than bfloat16 resolves
        tensors[VALUES] = model({last: tensors[last].float()}, [VALUES])[VALUES]
    return {name: tensor.unflatten(0, (examples, -1)) for name, tensor in tensors.items()}


def _squared_error(each_autoencoders: Tensor, wanted: Tensor) -> Tensor:
    return (each_autoencoders - wanted[:, None]).square().mean(dtype=torch.float32)


def _fitted(
    bank: Autoencoders, features: Tensor, loss: Callable[[Tensor, Tensor], Tensor], progress: Progress, pace: float = 1
) -> Autoencoders:
    bank.to(memory_format=torch.channels_last)

    def batch_loss() -> Tensor:
        rows = torch.randint(len(features), (_BATCH,))
        with mixed_precision(_CPU):
            batch = features[rows] if torch.is_autocast_enabled("cpu") else features[rows].float()
            return loss(batch.contiguous(memory_format=torch.channels_last), rows)

    descend({bank.encoders: 0.5 * pace, bank.decoders: 1.5 * pace, bank.log_steps: 3.0}, batch_loss, progress)
    return bank.requires_grad_(requires_grad=False)
