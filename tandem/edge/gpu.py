"""Puts a bundle's heavy tails on the GPU: in torch, and in TensorRT too where that is installed."""

from __future__ import annotations

import gc
import logging
import threading
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.edge.batching import Batched
from tandem.runtime.engine import CompiledGraph, prefers_tensorrt
from tandem.runtime.model import Model

OnGpu = Callable[[Bundle, dict[bytes, Strategy]], dict[bytes, Batched]]

_LOG = logging.getLogger(__name__)
_TIMED_RUNS = 20
_BUILDING = threading.Lock()  # a builder takes gigabytes


def on_gpu(bundle: Bundle, strategies: dict[bytes, Strategy]) -> dict[bytes, Batched]:
    """The heavy tails among those, where there are torch and a GPU."""
    if not any(map(bundle.manifest.heavy_graphs, strategies.values())) or not find_spec("torch"):
        return {}
    from tandem.models import accelerated

    if (make := accelerated.on_gpu()) is None:
        return {}
    model = make(bundle, threads=1)
    batched: dict[bytes, Batched] = {key: graphs for key, each in strategies.items() if (graphs := model.batched(each))}
    if prefers_tensorrt():
        one_each = {graphs: strategies[key] for key, graphs in batched.items()}  # rates share their graphs
        both = {graphs: WithTensorRt(graphs, model, strategy) for graphs, strategy in one_each.items()}
        batched = {key: both[graphs] for key, graphs in batched.items()}
    gc.collect()
    gc.freeze()  # or each full collection would go through torch's objects, and stall every request meanwhile
    return batched


class WithTensorRt:
    """A bundle's graphs are for one frame, and so is their engine. It runs the batches for which it is the quicker.

    Torch runs the others, and all of them until the engine is built and checked, or if it fails.
    """

    def __init__(self, in_torch: Batched, model: Model, strategy: Strategy) -> None:
        self.most, self.gpu = in_torch.most, in_torch.gpu
        self._in_torch = in_torch
        self._name = strategy.name
        self._engine: CompiledGraph | None = None
        self._frame_ms = 0.0
        self.builder = threading.Thread(target=self._build, args=(model, strategy), name="tandem-tensorrt", daemon=True)
        self.builder.start()

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        """Each frame's tensor."""
        if engine := self._engine_for(len(inputs)):
            try:
                return [engine([each]) for each in inputs]
            except RuntimeError as error:
                self._give_up(error)
        return self._in_torch(inputs)

    def batch_ms(self, count: int) -> float:
        """What that many frames take on the idle device."""
        return count * self._frame_ms if self._engine_for(count) else self._in_torch.batch_ms(count)

    def _engine_for(self, count: int) -> CompiledGraph | None:
        return self._engine if count * self._frame_ms < self._in_torch.batch_ms(count) else None

    def _build(self, model: Model, strategy: Strategy) -> None:
        try:
            from tandem.runtime.tensorrt.engine import TensorRtEngine
            from tandem.runtime.tensorrt.rewriting import chained

            manifest = model.manifest
            noise = np.random.default_rng(0).integers(0, 256, (manifest.task.height, manifest.task.width, 3), np.uint8)
            example = [model.begin(model.task.example(noise)).through_codec(strategy)[0]]
            with _BUILDING:
                parts = [model.bundle.parts[manifest.graphs[name].part] for name in manifest.heavy_graphs(strategy)]
                engine = TensorRtEngine(1, "never").only_on_gpu(chained(parts), example)
            self._frame_ms = min(_run_ms(engine, example) for _ in range(_TIMED_RUNS))  # the GPU may be in use
            self._engine = engine
        except Exception as error:  # the bindings' errors share no narrower base
            if threading.main_thread().is_alive():  # else the process is ending, and has killed its builder
                self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._engine = None
        _LOG.warning("TensorRT can't run the tail of %s, so torch does: %s.", self._name, str(error).rstrip("."))


def _run_ms(engine: CompiledGraph, inputs: Sequence[Array]) -> float:
    start_s = time.perf_counter()
    engine(inputs)
    return (time.perf_counter() - start_s) * 1e3
