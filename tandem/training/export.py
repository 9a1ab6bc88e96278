"""Turns a block into an ONNX graph, and checks the graph against torch."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from tandem.core.errors import BundleError
from tandem.core.frame import Array
from tandem.runtime.engine import Engine

_OPSET = 17  # the newest that TensorRT 8.6 reads
_MAX_ERROR = 0.15  # of the tensor's size; bfloat16 alone gives up to 0.04, and a wrong graph about 1


class ChannelsLast(nn.Module):
    """A block as a bundle runs it. Channels come last, as in a camera's frames and in the runtimes' kernels."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block.eval()

    def forward(self, *inputs: Tensor) -> Tensor:
        """The block's tensor."""
        output: Tensor = self.block(*(each.permute(0, 3, 1, 2).float() if each.ndim == 4 else each for each in inputs))
        return output.permute(0, 2, 3, 1) if output.ndim == 4 else output

    @torch.no_grad()
    def compute(self, inputs: Sequence[Array]) -> Array:
        """The block's tensor by torch, from and to arrays."""
        return np.ascontiguousarray(self(*map(torch.from_numpy, inputs)).numpy())

    def flops(self, inputs: Sequence[Array]) -> int:
        """Multiplications and additions for one frame."""
        with FlopCounterMode(display=False) as counter:
            self.compute(inputs)
        return int(counter.get_total_flops())

    def onnx(self, name: str, reads: Sequence[str], inputs: Sequence[Array]) -> bytes:
        """The float32 graph for inputs of these shapes."""
        file = io.BytesIO()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the tracing exporter is deprecated, but ten times quicker
            torch.onnx.export(
                self.eval(),
                tuple(map(torch.from_numpy, inputs)),
                file,  # type: ignore[arg-type]
                input_names=list(reads),
                output_names=[name],
                opset_version=_OPSET,
                dynamo=False,
            )
        return file.getvalue()


def check_graph(name: str, engine: Engine, onnx: bytes, inputs: Sequence[Array], expected: Array) -> None:
    """Refuses a graph whose result on this machine's runtime isn't torch's."""
    error = np.linalg.norm(engine.compile(onnx)(inputs) - expected) / (np.linalg.norm(expected) + 1e-6)
    if not error <= _MAX_ERROR:
        raise BundleError(
            f"The exported graph {name} differs from torch by {error:.1%} on {engine.name}, so no bundle was written. "
            "Try another backbone, or another TANDEM_RUNTIME."
        )
