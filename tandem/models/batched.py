"""Graphs on a GPU: in float16, in batches, and each batch size recorded once as a CUDA graph."""

import threading
import time
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from torch import Tensor

from tandem.bundle.folder import Bundle
from tandem.core.frame import Array
from tandem.models.onnx_module import OnnxModule
from tandem.models.yielding import gpu_id

BATCH_SIZES = (1, 2, 3, 4, 6, 8, 12, 16)  # a batch is padded to the next
_WARM_UP_RUNS = 3


class BatchedGraphs:
    """Runs graphs of a bundle that each feed the next. Any thread may call it."""

    most = BATCH_SIZES[-1]

    def __init__(self, bundle: Bundle, names: Sequence[str], device: torch.device) -> None:
        """Records and times each batch size; BundleError if torch can't run a graph."""
        models = [onnx.load_from_string(bundle.parts[bundle.manifest.graphs[name].part]) for name in names]
        given = models[0].graph.input[0].type.tensor_type
        shape = [side.dim_value for side in given.shape.dim[1:]]
        is_gpu = device.type == "cuda"
        self.gpu = gpu_id() if is_gpu else ""
        self._precision = torch.float16 if is_gpu else torch.float32
        self._modules = [
            OnnxModule(each).to(device, self._precision, memory_format=torch.channels_last)  # type: ignore[call-overload]
            for each in models
        ]
        blank = np.zeros((BATCH_SIZES[-1], *shape), onnx.helper.tensor_dtype_to_np_dtype(given.elem_type))
        self._staged = torch.from_numpy(blank).pin_memory() if is_gpu else torch.from_numpy(blank)
        self._inputs = self._staged.to(device)
        self._lock = threading.Lock()
        self._stream = torch.cuda.Stream(device, priority=-1) if is_gpu else None
        self._recordings: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        self._batch_ms: dict[int, float] = {}
        if is_gpu:
            torch.backends.cudnn.benchmark = True
            self._record()

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        """The last graph's tensor for each of up to `most` frames."""
        count = len(inputs)
        with self._lock, torch.no_grad(), torch.cuda.stream(self._stream):
            np.concatenate(inputs, out=self._staged.numpy()[:count])
            self._inputs[:count].copy_(self._staged[:count], non_blocking=True)
            if self._recordings:
                recording, outputs = self._recordings[_padded(count)]
                recording.replay()
            else:
                outputs = self._compute(count)
            return list(outputs[:count, None].cpu().numpy())

    def batch_ms(self, count: int) -> float:
        """What a batch of that many frames took on the idle device."""
        return self._batch_ms.get(_padded(count), 0.0)

    def _compute(self, count: int) -> Tensor:
        tensor = self._inputs[:count].to(self._precision)
        for module in self._modules:
            tensor = module(tensor)[0]
        return tensor.float()

    @torch.no_grad()
    def _record(self) -> None:
        torch.cuda.synchronize()
        pool = torch.cuda.graph_pool_handle()  # only one size runs at a time, so they share their memory
        for size in reversed(BATCH_SIZES):
            with torch.cuda.stream(self._stream):
                for _ in range(_WARM_UP_RUNS):
                    self._compute(size)
            recording = torch.cuda.CUDAGraph()
            # Other threads may be serving another bundle meanwhile.
            with torch.cuda.graph(recording, pool, self._stream, capture_error_mode="thread_local"):
                self._recordings[size] = recording, self._compute(size)
            inputs = list(self._staged.numpy()[:size, None].copy())
            self(inputs)
            start_s = time.perf_counter()
            self(inputs)
            self._batch_ms[size] = (time.perf_counter() - start_s) * 1e3


def _padded(count: int) -> int:
    return next(size for size in BATCH_SIZES if size >= count)
