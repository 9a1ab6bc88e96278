"""An engine on the GPU, which has shown that it gives what ONNX Runtime gives."""

import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from tandem.core.frame import Array
from tandem.runtime.tensorrt.cuda import Gpu
from tandem.runtime.tensorrt.plans import Plan

_SHARE_OF_SPREAD = 0.03
_SHARE_OF_SIZE = 0.004  # float16 keeps 11 bits of a value, however little the values spread
_LEAST_TOLERANCE = 1e-3


class GpuGraph:
    """Any thread may call it. RuntimeError, from the constructor too, says what went wrong."""

    def __init__(self, runtime: Any, gpu: Gpu, plan: Plan) -> None:
        self._gpu = gpu
        self._lock = threading.Lock()
        self._layouts = [(each.shape, each.dtype) for each in (*plan.inputs, plan.expected)]
        self._addresses: list[int] = []
        gpu.enter()
        weakref.finalize(self, gpu.free, self._addresses)
        engine = runtime.deserialize_cuda_engine(plan.engine)
        if engine is None or (context := engine.create_execution_context()) is None:
            raise RuntimeError("its engine can't be loaded, perhaps for lack of memory")
        self._context = context  # it keeps its engine alive
        for name, example in zip(plan.names, (*plan.inputs, plan.expected), strict=True):
            if (shape := tuple(self._context.get_tensor_shape(name))) != example.shape:
                raise RuntimeError(f"its engine has the shape {shape} for {name}, and not {example.shape}")
            self._addresses.append(gpu.allocate(example.nbytes))
            self._context.set_tensor_address(name, self._addresses[-1])
        if not (excess := _excess(self(plan.inputs), plan.expected)) <= 1:  # NaN too
            raise RuntimeError(f"its results differ from ONNX Runtime's by {excess:.3g} times what is allowed")

    def __call__(self, inputs: Sequence[Array]) -> Array:
        """The graph's output."""
        arrays = [np.ascontiguousarray(each) for each in inputs]
        if [(each.shape, each.dtype) for each in arrays] != self._layouts[:-1]:
            raise RuntimeError("its inputs have changed their shape or type")
        output: Array = np.empty(*self._layouts[-1])
        with self._lock:
            self._gpu.enter()
            for array, address in zip(arrays, self._addresses, strict=False):
                self._gpu.upload(array, address)
            if not self._context.execute_async_v3(self._gpu.stream):
                raise RuntimeError("its engine failed to run")
            self._gpu.download(self._addresses[-1], output)
        if not np.isfinite(output).all():
            raise RuntimeError("its engine gave NaN or infinity")
        return output


def is_list(output: Array) -> bool:
    """Whether an output is a list of boxes, whose pixels need float32."""
    return output.ndim == 3


def _excess(found: Array, expected: Array) -> float:
    """The error as a share of what is allowed. An exit's last four channels, its boxes, have units of their own."""
    if is_list(expected):  # which may come in any order
        found, expected = np.sort(found, 1), np.sort(expected, 1)
    shares = []
    for channels in (slice(None, -4), slice(-4, None)):
        if (wanted := expected[..., channels].astype(np.float64)).size:
            allowed = max(_SHARE_OF_SPREAD * wanted.std(), _SHARE_OF_SIZE * _rms(wanted), _LEAST_TOLERANCE)
            shares.append(_rms(found[..., channels] - wanted) / allowed)
    return float(np.max(shares))


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
