"""A model whose heavy tails run on a GPU."""

import logging
import time

import torch

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import READ
from tandem.core.errors import BundleError
from tandem.core.strategy import Strategy
from tandem.models.batched import BatchedGraphs
from tandem.runtime.engine import Engine
from tandem.runtime.model import Model

_LOG = logging.getLogger(__name__)


class AcceleratedModel(Model):
    """The vehicle's half and the light tails stay on the CPU, and so does a tail that torch can't run."""

    def __init__(
        self, bundle: Bundle, device: torch.device, threads: int | None = None, engine: Engine | None = None
    ) -> None:
        super().__init__(bundle, threads, engine)
        self._device = device
        self._batched: dict[tuple[str, ...], BatchedGraphs | None] = {}

    def batched(self, strategy: Strategy) -> BatchedGraphs | None:
        """The edge's graphs on the device, which the rates of one codec share; None if they run on the CPU."""
        names = self.manifest.heavy_graphs(strategy)
        if names and names not in self._batched:
            try:
                self._batched[names] = BatchedGraphs(self.bundle, names, self._device)
            except BundleError as error:
                _LOG.warning("The tail of %s stays on the CPU. %s", strategy.name, error)
                self._batched[names] = None
        return self._batched.get(names)

    def finish(self, strategy: Strategy, payload: bytes, step_ms: dict[str, float] | None = None) -> bytes:
        """The reply to a payload. On the device the graphs run as one, and the last is given their time."""
        if (batched := self.batched(strategy)) is None:
            return super().finish(strategy, payload, step_ms)
        assert strategy.codec is not None
        decoding, *_, last, _ = steps = self.manifest.edge_steps(strategy)
        start_s = time.perf_counter()
        decoded = self.coder(strategy.codec).decode(payload)
        decoded_s = time.perf_counter()
        (output,) = batched([decoded])
        computed_s = time.perf_counter()
        reply = self.read(output, strategy.name)
        if step_ms is not None:
            times_s = {
                decoding: decoded_s - start_s,
                last: computed_s - decoded_s,
                READ: time.perf_counter() - computed_s,
            }
            step_ms.update({step: 1e3 * times_s.get(step, 0) for step in steps})
        return reply
