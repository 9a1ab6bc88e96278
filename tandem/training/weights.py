"""A bundle's weights: one safetensors file, in which `model.` and each split's name begin the tensors' names."""

from collections.abc import Mapping

import safetensors.torch
from torch import Tensor, nn

from tandem.models.bottleneck import Bottleneck
from tandem.models.staged import StagedModel

Weights = Mapping[str, Tensor]


def weights_of(model: StagedModel, bottlenecks: Mapping[str, Bottleneck]) -> dict[str, Tensor]:
    """A copy, on the CPU, of everything that was trained."""
    state = nn.ModuleDict({"model": model, **bottlenecks}).state_dict()
    return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in state.items()}


def stored(weights: Weights, notes: dict[str, str] | None = None) -> bytes:
    """The file."""
    return safetensors.torch.save(dict(weights), notes)


def restore_model(model: StagedModel, weights: Weights) -> None:
    """Gives the model those weights that fit it. With another number of classes, the last layers' don't."""
    own, given = model.state_dict(), _under("model", weights)
    fitting = {name: each for name, each in given.items() if name in own and own[name].shape == each.shape}
    model.load_state_dict(fitting, strict=False)


def restored_bottlenecks(model: StagedModel, weights: Weights) -> dict[str, Bottleneck]:
    """The bottlenecks that the weights hold, on the CPU."""
    bottlenecks = {}
    for split in model.splits:
        if state := _under(split, weights):
            latent_channels, channels, stride, _ = state["encoder.linear.weight"].shape
            bottlenecks[split] = Bottleneck(channels, latent_channels, stride, len(state["log_steps"]))
            bottlenecks[split].load_state_dict(state)
    return bottlenecks


def _under(prefix: str, weights: Weights) -> dict[str, Tensor]:
    return {name.removeprefix(f"{prefix}."): each for name, each in weights.items() if name.startswith(f"{prefix}.")}
