"""All that the fleet study knows of a classifier: its manifest and its profiles, without its weights."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from pydantic import Field

from tandem.core.record import Record
from tandem.core.strategy import Strategy
from tandem.studies.measured import SHIPPED, SUFFIX, Measured

Payload = Literal["float32", "coded"]
PAYLOADS: tuple[Payload, ...] = ("float32", "coded")


def codec_name(split: str, autoencoder: int = 0, payload: Payload = "float32") -> str:
    """Autoencoders count from 1, the thinnest. With 0, the split's own tensor is sent."""
    return f"{split}-ae{autoencoder}-{payload}" if autoencoder else f"{split}-float32"


def jpeg_name(quality: int) -> str:
    """The codec that sends the picture as a JPEG."""
    return f"jpeg-q{quality}"


def strategy_name(codec: str, exit_name: str) -> str:
    """The strategy in which the edge finishes a codec's payload at that exit."""
    return f"{codec}-{exit_name}"


class Layer(Record):
    """What a latency regression reads of a graph, besides its FLOPs in the manifest and its time in a profile."""

    kind: Literal["input", "conv", "pool", "exit", "encoder", "decoder"]
    input_values: int
    output_values: int
    parameters: int


class MeasuredNetwork(Measured):
    """One of the paper's networks.

    A local strategy has confidence and correctness for every picture. One that offloads has correctness for the first
    pictures only, in the same order.
    """

    splits: tuple[str, ...]  # the paper's, in the order they run; at one that is an exit, the vehicle runs that exit
    layers: dict[str, Layer]  # by graph
    bytes_deviation: dict[str, float]  # by codec: the standard deviation of its payloads' sizes, on validation
    agreement: float = Field(ge=0, le=1)  # the share of tried answers in which the bundle agreed with torch

    @property
    def exits(self) -> tuple[str, ...]:
        """Shallowest first."""
        return tuple(self.manifest.exits)

    def strategy_for(self, exit_name: str, split: str, autoencoder: int = 0, payload: Payload = "float32") -> Strategy:
        """The strategy for any choice of exit, split and autoencoder. A split at or past the exit sends nothing."""
        if self.splits.index(split) >= self.splits.index(exit_name):
            return self.manifest.strategy(exit_name)
        sent = self.manifest.graphs[split].inputs[0] if split in self.exits else split
        return self.manifest.strategy(strategy_name(codec_name(sent, autoencoder, payload), exit_name))

    def sending_flops(self, strategy: Strategy) -> int:
        """The vehicle's work as the paper counts it. A profile's `vehicle_flops` adds the exit that stands in."""
        steps = self.manifest.sending_steps(strategy) or self.manifest.vehicle_steps(strategy)
        return sum(self.manifest.graphs[step].flops for step in steps if step in self.manifest.graphs)

    @classmethod
    def open(cls, name: str, folder: Path = SHIPPED) -> MeasuredNetwork:
        """`vgg16` or `alexnet`, as shipped or from a folder that `tandem study networks` wrote."""
        return cls.read(folder / f"{name}{SUFFIX}", "Run `tandem study networks`.")
