"""One interface over the inference runtimes."""

import os
import platform
from collections.abc import Callable, Sequence
from typing import Protocol

from tandem.core.errors import InputError
from tandem.core.frame import Array

# Takes a graph's inputs in order and gives a new array. Any thread may call it.
CompiledGraph = Callable[[Sequence[Array]], Array]


class Engine(Protocol):
    """Compiles ONNX graphs for this machine."""

    name: str

    def compile(self, onnx: bytes) -> CompiledGraph:
        """The graph, ready to run."""


def open_engine(threads: int | None = None, name: str | None = None) -> Engine:
    """The engine called `name` or `$TANDEM_RUNTIME`; by default OpenVINO on x86 and ONNX Runtime elsewhere."""
    if threads is not None and threads < 1:
        raise InputError(f"threads is {threads}. Give 1 or more, or leave it out.")
    default = "openvino" if platform.machine() == "x86_64" else "onnxruntime"
    name = name or os.environ.get("TANDEM_RUNTIME") or default
    try:
        if name == "openvino":
            from tandem.runtime.openvino_engine import OpenVinoEngine

            return OpenVinoEngine(threads)
        if name == "onnxruntime":
            from tandem.runtime.onnxruntime_engine import OnnxRuntimeEngine

            return OnnxRuntimeEngine(threads)
    except ModuleNotFoundError as error:
        raise InputError(f"The runtime {name} is not installed. Run `pip install {name}`.") from error
    raise InputError(f"There is no runtime {name!r}. Set TANDEM_RUNTIME to openvino or onnxruntime, or unset it.")
