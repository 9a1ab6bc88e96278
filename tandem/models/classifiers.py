"""VGG-16 and AlexNet for 32x32 pictures, with the early exits and the splits of Rauch, Becvar, Mach and Gazda."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tandem.bundle.manifest import IMAGE, TaskSpec
from tandem.models.folding import fold_norms
from tandem.models.staged import Block, StagedModel

INPUT = "input"  # the picture as the first convolution reads it, in float32
POOL = (0, 0)
_EXIT_SIDE = 4  # an early exit pools its features to this many cells each way


@dataclass(frozen=True)
class Layout:
    """A chain of convolutions and pools, and then three linear layers."""

    layers: tuple[tuple[int, int], ...]  # a convolution's channels and kernel, or POOL; the last pool is left out
    pool: Callable[[], nn.Module]
    early_exits: tuple[str, ...]  # the layer that each reads
    uncut: tuple[str, ...]  # layers with no split after them
    exit_width: int
    linear_width: int
    dropout: float


def _threes(*stages: tuple[int, ...]) -> tuple[tuple[int, int], ...]:
    return tuple(layer for stage in stages for layer in (POOL, *((channels, 3) for channels in stage)))[1:]


LAYOUTS = {
    "vgg16": Layout(
        layers=_threes((64, 64), (128, 128), (256, 256, 256), (512, 512, 512), (512, 512, 512)),
        pool=lambda: nn.AvgPool2d(2),
        early_exits=("conv2", "conv4", "conv7"),
        uncut=("pool4",),  # the paper counts 21 splits, and its description gives 22 with this one
        exit_width=256,
        linear_width=512,
        dropout=0.0,
    ),
    "alexnet": Layout(
        layers=((64, 3), POOL, (192, 5), POOL, (384, 3), (256, 3), (256, 3)),
        pool=lambda: nn.MaxPool2d(3, 2, 1),
        early_exits=("conv3",),
        uncut=(),
        exit_width=256,
        linear_width=2048,
        dropout=0.5,
    ),
}


class _Normalise(nn.Module):
    def forward(self, image: Tensor) -> Tensor:
        return (image - 120) / 64


def new_classifier(layout: Layout, task: TaskSpec) -> StagedModel:
    """An untrained network. Its blocks are `input`, `conv1`, `pool1`, `exit1` and so on, in the order they run."""
    blocks = {INPUT: Block(_Normalise(), (IMAGE,))}
    last, channels, side = INPUT, 3, task.width

    def add(kind: str, *modules: nn.Module) -> str:
        name = f"{kind}{1 + sum(each.startswith(kind) for each in blocks)}"
        blocks[name] = Block(nn.Sequential(*modules), (last,))
        return name

    def head(features: int, *widths: int, dropout: float = 0.0) -> list[nn.Module]:
        layers: list[nn.Module] = [nn.Flatten()]
        for width in widths:
            layers += [nn.Linear(features, width, bias=False), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(dropout)]
            features = width
        return [*layers, nn.Linear(features, len(task.classes))]

    for outputs, kernel in layout.layers:
        if (outputs, kernel) == POOL:
            last, side = add("pool", layout.pool()), side // 2
        else:
            convolution = nn.Conv2d(channels, outputs, kernel, padding=kernel // 2, bias=False)
            last, channels = add("conv", convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)), outputs
        if last in layout.early_exits:
            add("exit", nn.AvgPool2d(side // _EXIT_SIDE), *head(channels * _EXIT_SIDE**2, layout.exit_width))
    widths = (layout.linear_width, layout.linear_width)
    add("exit", layout.pool(), *head(channels * (side // 2) ** 2, *widths, dropout=layout.dropout))
    exits = [name for name in blocks if name.startswith("exit")]
    return StagedModel(task, blocks, exits, [name for name in blocks if name not in (*exits, *layout.uncut)])


def exits_after(model: StagedModel, split: str) -> list[str]:
    """The exits that can finish from a split of such a chain."""
    order = list(model.blocks)
    return [name for name in model.exits if order.index(name) > order.index(split)]


@torch.no_grad()
def freeze(model: StagedModel) -> None:
    """Ends the network's training, and folds its norms so that it runs faster."""
    image = torch.zeros(1, 3, model.task.height, model.task.width, device=next(model.parameters()).device)
    tensors = model.eval()({IMAGE: image}, model.exits)
    for name, block in model.blocks.items():
        fold_norms(block, tensors[model.reads[name][0]])
    model.eval().requires_grad_(requires_grad=False).to(memory_format=torch.channels_last)
