"""OpenVINO on the CPU."""

import sys
import threading
from collections.abc import Sequence

import numpy as np

from tandem.core.frame import Array
from tandem.runtime.engine import CompiledGraph, EngineStatus

# Importing OpenVINO reports usage unless this package is missing, and None makes it so.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402


class OpenVinoEngine:
    """Uses bfloat16 for float graphs on CPUs that have it, but not for a list of boxes, whose pixels it would round."""

    name = "openvino"

    def __init__(self, threads: int | None) -> None:
        self._core = ov.Core()
        # Pinning would put every process of a vehicle on the same first cores.
        self._config: dict[str, object] = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
        if threads:
            self._config["INFERENCE_NUM_THREADS"] = threads

    def compile(self, onnx: bytes) -> CompiledGraph:
        """The graph, ready to run."""
        model = self._core.read_model(onnx)
        is_list = len(model.output().get_partial_shape()) == 3
        precision = {"INFERENCE_PRECISION_HINT": "f32"} if is_list else {}
        return _Graph(self._core.compile_model(model, "CPU", self._config | precision))

    def status(self) -> EngineStatus:
        """Its release."""
        return EngineStatus(f"openvino {ov.__version__.partition('-')[0]} on the CPU")


class _Graph(threading.local):
    """Each thread gets its own request, which reads and writes the caller's arrays in place."""

    def __init__(self, compiled: ov.CompiledModel) -> None:
        self._request = compiled.create_infer_request()
        self._shape = tuple(compiled.output().shape)

    def __call__(self, inputs: Sequence[Array]) -> Array:
        output = np.empty(self._shape, np.float32)
        self._request.set_output_tensor(ov.Tensor(output, shared_memory=True))
        self._request.infer(list(inputs), share_inputs=True, share_outputs=True)
        return output
