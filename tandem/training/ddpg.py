"""Deep deterministic policy gradients for a team: each agent has an actor, and a critic that sees the whole team.

A team of one is plain DDPG. Tensors are [agents, batch, values], so that all agents learn in one computation.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tandem.policy.actor import HIDDEN, OBSERVED
from tandem.training.ddpg_settings import DdpgSettings

_LAST_BOUND = 3e-3  # of the last layer's first weights, so that no action starts with a lead


class Transitions(NamedTuple):
    """Some of the team's steps."""

    before: Tensor
    action: Tensor
    reward: Tensor
    after: Tensor


class Networks:
    """A perceptron and its target for each agent. Both are kept in float32, and run from copies that are quicker."""

    def __init__(self, agents: int, inputs: int, outputs: int, settings: DdpgSettings, random: torch.Generator) -> None:
        self.weights: list[Tensor] = []  # each layer's matrices, then its biases
        types = []
        for depth, (before, after) in enumerate(itertools.pairwise((inputs, *HIDDEN, outputs))):
            is_last = depth == len(HIDDEN)
            bound = _LAST_BOUND if is_last else 1 / math.sqrt(before)
            self.weights += [
                torch.empty(agents, rows, after).uniform_(-bound, bound, generator=random) for rows in (before, 1)
            ]
            # Good actions differ by less than an output in bfloat16 resolves.
            types += [torch.bfloat16 if settings.bfloat16 and not is_last else torch.float32] * 2
        self._averages = [each.clone() for each in self.weights]
        self.online = [
            each.to(kind, copy=True).requires_grad_() for each, kind in zip(self.weights, types, strict=True)
        ]
        self.target = [each.detach().clone() for each in self.online]
        for each in self.weights:
            each.grad = torch.empty_like(each)
        self._adam, self._tau = torch.optim.Adam(self.weights, settings.learning_rate, fused=True), settings.tau

    def descend(self, loss: Tensor) -> None:
        """One step of Adam, and the soft update of the targets."""
        for weight, gradient in zip(self.weights, torch.autograd.grad(loss, self.online), strict=True):
            assert weight.grad is not None
            weight.grad.copy_(gradient)
        self._adam.step()
        for weight, average, online, target in zip(self.weights, self._averages, self.online, self.target, strict=True):
            online.detach().copy_(weight)
            target.copy_(average.lerp_(weight, self._tau))


def forward(layers: Sequence[Tensor], values: Tensor) -> Tensor:
    """The outputs of `Networks.online` or `Networks.target`."""
    *hidden, (last_weight, last_bias) = zip(layers[::2], layers[1::2], strict=True)
    for weight, bias in hidden:
        values = torch.bmm(values.to(weight.dtype), weight).add_(bias).relu_()
    return torch.baddbmm(last_bias, values.float(), last_weight)


class Team:
    """An action is a one-hot vector for each of the `groups`, and then `levels` values from 0 to 1."""

    def __init__(self, agents: int, groups: Sequence[int], levels: int, settings: DdpgSettings) -> None:
        self._sizes, self._settings = [*groups, levels], settings
        self._random = torch.Generator().manual_seed(settings.seed)
        self.outputs = sum(self._sizes)
        self.actors = Networks(agents, OBSERVED, self.outputs, settings, self._random)
        self.critics = Networks(agents, agents * (OBSERVED + self.outputs), 1, settings, self._random)
        self._is_own = torch.eye(agents, dtype=torch.bool)[:, None, :, None]  # [critic, 1, agent, 1]

    def actions(self, outputs: Tensor) -> Tensor:
        """Draws from each group by Gumbel-softmax: the value is one-hot, and the gradient is the softmax's."""
        gumbel = -torch.rand(outputs.shape, generator=self._random).clamp_(min=1e-20).log_().neg_().log_()
        parts = []
        for group in (outputs + gumbel).split(self._sizes, -1)[:-1]:
            parts.append(torch.zeros_like(group).scatter_(-1, group.argmax(-1, keepdim=True), 1.0))
            if group.requires_grad:
                soft = group.softmax(-1)
                parts[-1] = parts[-1] + (soft - soft.detach())
        return torch.cat([*parts, outputs.split(self._sizes, -1)[-1].sigmoid()], -1)

    def update(self, batch: Transitions) -> None:
        """One step for every critic and every actor, and for their targets."""
        actors, critics, settings = self.actors, self.critics, self._settings
        taken = batch.action.transpose(0, 1)

        next_actions = self.actions(forward(actors.target, batch.after)).transpose(0, 1)
        worth = batch.reward + settings.gamma * _values(critics.target, batch.after, next_actions)
        critics.descend((_values(critics.online, batch.before, taken) - worth).square().mean())

        # Each critic judges its own actor's present choice, among the others' remembered ones.
        outputs = forward(actors.online, batch.before)
        actions = torch.where(self._is_own, self.actions(outputs)[:, :, None], taken)
        expected = _values(critics.online, batch.before, actions).mean()
        actors.descend(settings.logit_penalty * outputs.square().mean() - expected)


def _values(critics: Sequence[Tensor], observations: Tensor, actions: Tensor) -> Tensor:
    """`actions` is [batch, agents, values], with one more axis in front if each critic gets its own."""
    joint = (observations.transpose(0, 1).flatten(-2), actions.flatten(-2))
    return forward(
        critics, torch.cat([each.to(critics[0].dtype).expand(len(observations), -1, -1) for each in joint], -1)
    )
