"""ONNX Runtime on the CPU."""

from collections.abc import Sequence

import onnxruntime as ort

from tandem.core.frame import Array
from tandem.runtime.engine import CompiledGraph, EngineStatus


class OnnxRuntimeEngine:
    """Runs wherever ONNX Runtime has a wheel."""

    name = "onnxruntime"

    def __init__(self, threads: int | None) -> None:
        self._options = ort.SessionOptions()
        self._options.intra_op_num_threads = threads or 0
        self._options.log_severity_level = 3
        # Each graph has its own threads, and idle ones that spin would starve the next graph's.
        self._options.add_session_config_entry("session.force_spinning_stop", "1")

    def compile(self, onnx: bytes) -> CompiledGraph:
        """The graph, ready to run."""
        session = ort.InferenceSession(onnx, self._options, providers=["CPUExecutionProvider"])
        names = [each.name for each in session.get_inputs()]

        def run(inputs: Sequence[Array]) -> Array:
            output: Array = session.run(None, dict(zip(names, inputs, strict=True)))[0]
            return output

        return run

    def status(self) -> EngineStatus:
        """Its release."""
        return EngineStatus(f"onnxruntime {ort.__version__} on the CPU")
