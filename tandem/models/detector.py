"""The staged detector: a pretrained timm backbone cut at strides 8, 16 and 32, with an exit after each."""

import math
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from tandem.bundle.manifest import IMAGE, TaskSpec
from tandem.core.errors import InputError
from tandem.models.folding import fold_norms
from tandem.models.staged import Block, StagedModel

_WIDTH = 96  # channels of an exit
_PRIOR_SCORE = 0.01


def staged_detector(task: TaskSpec, backbone: str) -> StagedModel:
    """A detector with untrained exits. `backbone` is a timm name, or `local-dir:FOLDER`."""
    stages = _stages(backbone)
    features = torch.zeros(1, 3, 64, 64)
    channels = []
    with torch.no_grad():
        for stage in stages:
            features = stage.eval()(features)
            channels.append(features.shape[1])
    outputs = len(task.classes) + 4
    blocks = {
        "stage1": Block(stages[0], (IMAGE,)),
        "exit1": Block(Exit(channels[0], outputs, stride=2), ("stage1",)),
        "stage2": Block(stages[1], ("stage1",)),
        "exit2": Block(Exit(channels[1], outputs), ("stage2",)),
        "stage3": Block(stages[2], ("stage2",)),
        # It doesn't read stage1, so that a cut after stage2 passes one tensor.
        "exit3": Block(Exit(channels[1], outputs, coarse_channels=channels[2]), ("stage2", "stage3")),
    }
    return StagedModel(task, blocks, exits=("exit1", "exit2", "exit3"), splits=("stage1", "stage2"))


class Exit(nn.Module):
    """Works at stride 16, where it is cheap, and predicts the four stride-8 cells within each of its own."""

    def __init__(self, channels: int, outputs: int, stride: int = 1, coarse_channels: int = 0) -> None:
        super().__init__()
        self.coarse = _convolution(coarse_channels, _WIDTH, 1) if coarse_channels else None
        self.fine = _convolution(channels, _WIDTH, 3 if stride > 1 else 1, stride)
        self.mix = nn.Sequential(_convolution(_WIDTH, _WIDTH, 3), _convolution(_WIDTH, 2 * _WIDTH, 1))
        self.predict = nn.Conv2d(2 * _WIDTH, 4 * outputs, 1)
        assert self.predict.bias is not None
        nn.init.normal_(self.predict.weight, std=0.01)
        start = [math.log(_PRIOR_SCORE)] * (outputs - 4) + [0.0, 0.0, 1.0, 1.0]
        self.predict.bias.data = torch.tensor(start).repeat_interleave(4)

    def forward(self, fine: Tensor, coarse: Tensor | None = None) -> Tensor:
        """[batch, classes + 4, height / 8, width / 8], as `tandem.runtime.detect` reads it."""
        features = self.fine(fine)
        if self.coarse is not None:
            features = features + functional.interpolate(self.coarse(coarse), scale_factor=2)
        return functional.pixel_shuffle(self.predict(self.mix(features)), 2)


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


@torch.no_grad()
def _stages(backbone: str) -> list[nn.Sequential]:
    try:
        network: Any = timm.create_model(backbone, pretrained=True).eval()
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"Can't load the backbone {backbone}: {str(error).splitlines()[0]} "
            "Name a pretrained timm model, or local-dir:FOLDER."
        ) from error
    if not all(hasattr(network, name) for name in ("conv_stem", "bn1", "blocks")):
        raise InputError(f"The backbone {backbone} can't be cut into stages. Name a MobileNet or an EfficientNet.")
    # The first convolution takes over the normalisation and the order of colours, so it reads a camera's own bytes.
    mean, deviation = (torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    network.bn1.running_mean += (network.conv_stem.weight * mean / deviation).sum((1, 2, 3))
    network.conv_stem.weight.data = (network.conv_stem.weight / deviation / 255).flip(1)
    layers = [network.conv_stem, network.bn1, *network.blocks]
    if type(layers[-1][0]).__name__ == "ConvBnAct":  # it only widens the features for the classifier
        layers.pop()

    by_stride: dict[int, list[nn.Module]] = {4: [], 8: [], 16: [], 32: []}
    features = example = torch.zeros(1, 3, 64, 64)
    for layer in layers:
        features = layer(features)
        by_stride[max(4, 64 // features.shape[-1])].append(layer)
    # The layers at fine strides cost the most to train, and edges and colours are the same on every street.
    stem = nn.Sequential(*by_stride[4])
    fold_norms(stem, example)
    stem.requires_grad_(requires_grad=False)
    for layer in network.blocks.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            avoid_slow_gradients(layer)
    return [nn.Sequential(stem, *by_stride[8]), nn.Sequential(*by_stride[16]), nn.Sequential(*by_stride[32])]


def avoid_slow_gradients(depthwise: nn.Conv2d) -> None:
    """On a CPU these two gradients have no tuned kernel, and would take half of each training step."""
    if depthwise.kernel_size[0] > 3:
        depthwise.weight.requires_grad = False
    if depthwise.stride[0] > 1:
        in_float32 = torch.autocast("cpu", enabled=False)(depthwise.forward)
        depthwise.forward = lambda features: in_float32(features.float())  # type: ignore[method-assign,assignment]
