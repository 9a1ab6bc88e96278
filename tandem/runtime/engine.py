"""One interface over the inference runtimes."""

import logging
import os
import platform
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Literal, Protocol

from tandem.core.errors import InputError
from tandem.core.frame import Array

# Takes a graph's inputs in order and gives a new array. Any thread may call it.
CompiledGraph = Callable[[Sequence[Array]], Array]
# When TensorRT builds an engine that it lacks: while the CPU answers, in the graph's first call, or not at all.
Building = Literal["background", "at once", "never"]

_LOG = logging.getLogger(__name__)
_CPU_RUNTIME = "openvino" if platform.machine() == "x86_64" else "onnxruntime"


@dataclass(frozen=True, slots=True)
class EngineStatus:
    """What runs the graphs now."""

    summary: str
    fault: str = ""  # why it is slower than it could be, and what to do
    unbuilt: int = 0  # graphs that wait for their engines


class Engine(Protocol):
    """Compiles ONNX graphs for this machine."""

    name: str

    def compile(self, onnx: bytes) -> CompiledGraph:
        """The graph, ready to run."""

    def status(self) -> EngineStatus:
        """What runs the graphs now. Any thread may ask."""


def open_engine(threads: int | None = None, name: str | None = None) -> Engine:
    """The engine called `name` or `$TANDEM_RUNTIME`; by default OpenVINO on x86 and ONNX Runtime elsewhere.

    A graph's results are the same from its first call to its last.
    """
    if threads is not None and threads < 1:
        raise InputError(f"threads is {threads}. Give 1 or more, or leave it out.")
    name = name or os.environ.get("TANDEM_RUNTIME") or _CPU_RUNTIME
    try:
        if name == "openvino":
            from tandem.runtime.openvino_engine import OpenVinoEngine

            return OpenVinoEngine(threads)
        if name == "onnxruntime":
            from tandem.runtime.onnxruntime_engine import OnnxRuntimeEngine

            return OnnxRuntimeEngine(threads)
    except ModuleNotFoundError as error:
        raise InputError(f"The runtime {name} is not installed. Run `pip install {name}`.") from error
    if name == "tensorrt":
        return _tensorrt(threads, "at once")
    raise InputError(
        f"There is no runtime {name!r}. Set TANDEM_RUNTIME to openvino, onnxruntime or tensorrt, or unset it."
    )


def prefers_tensorrt() -> bool:
    """Whether `$TANDEM_RUNTIME` names it, or names none and it is installed."""
    named = os.environ.get("TANDEM_RUNTIME")
    return named == "tensorrt" if named else find_spec("tensorrt") is not None


def open_vehicle_engine(threads: int, building: Building = "background") -> Engine:
    """Like `open_engine`, but TensorRT is the default where it is installed, and the CPU stands in if it fails."""
    if not prefers_tensorrt():
        return open_engine(threads)
    try:
        return _tensorrt(threads, building)
    except InputError as error:
        stand_in = _StandIn(open_engine(threads, _CPU_RUNTIME), f"{error} The CPU stands in.")
        _LOG.warning("%s", stand_in.status().fault)
        return stand_in


class _StandIn:
    def __init__(self, engine: Engine, fault: str) -> None:
        self.name = engine.name
        self._engine = engine
        self._fault = fault

    def compile(self, onnx: bytes) -> CompiledGraph:
        return self._engine.compile(onnx)

    def status(self) -> EngineStatus:
        return replace(self._engine.status(), fault=self._fault)


def _tensorrt(threads: int | None, building: Building) -> Engine:
    for package in ("onnx", "onnxruntime"):
        if find_spec(package) is None:
            raise InputError(f"TensorRT needs {package}. Run `pip install {package}`.")
    try:
        from tandem.runtime.tensorrt.engine import TensorRtEngine

        return TensorRtEngine(threads, building)
    except Exception as error:  # the bindings' errors share no narrower base
        raise InputError(
            f"TensorRT can't be used: {str(error).rstrip('.')}. Check that it and NVIDIA's driver are installed, and "
            f"that you are in the groups `video` and `render`; or set TANDEM_RUNTIME={_CPU_RUNTIME}."
        ) from error
