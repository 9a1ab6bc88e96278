"""A network as blocks that each compute one named tensor. Cutting, export and serving need nothing more."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from torch import Tensor, nn

from tandem.bundle.manifest import TaskSpec


class Block(NamedTuple):
    """A module, and the names of the tensors that it takes."""

    module: nn.Module
    reads: tuple[str, ...]


class StagedModel(nn.Module):
    """Starts from the tensor `image`: BGR, [batch, 3, height, width], from 0 to 255.

    `exits` name the tensors that the task can read, shallowest first; the last one finishes every split.
    `splits` name the tensors where the network can be cut: the last exit needs nothing else from before them.
    """

    def __init__(
        self, task: TaskSpec, blocks: Mapping[str, Block], exits: Sequence[str], splits: Sequence[str]
    ) -> None:
        super().__init__()
        self.task = task
        self.blocks = nn.ModuleDict({name: block.module for name, block in blocks.items()})
        self.reads = {name: block.reads for name, block in blocks.items()}
        self.exits = tuple(exits)
        self.splits = tuple(splits)

    def forward(self, given: Mapping[str, Tensor], wanted: Sequence[str]) -> dict[str, Tensor]:
        """The given tensors, the wanted ones, and those between."""
        tensors = dict(given)
        for name in wanted:
            if name not in tensors:
                tensors = self.forward(tensors, self.reads[name])
                tensors[name] = self.blocks[name](*(tensors[each] for each in self.reads[name]))
        return tensors
