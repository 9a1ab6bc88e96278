"""The edge's queues, each with workers of its own, so that slow work never stands before quick work."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tandem.edge.batching import Batcher
from tandem.edge.pretrained import PretrainedModel
from tandem.edge.settings import EdgeSettings
from tandem.edge.tails import Tail, Tails
from tandem.edge.waiting import FairQueue
from tandem.edge.worker import work
from tandem.link import pretrained

_HEAVY_NICENESS = 5  # where cores are short, light tails get them first


class Route(NamedTuple):
    """Where a request waits, and its `Job`'s times."""

    lane: str
    queue: FairQueue
    tail: Tail | None
    cost_ms: float
    expected_ms: float


class Lanes:
    """`light` and `heavy` tails on the CPU, batches on the `gpu`, and the `pretrained` model."""

    def __init__(
        self, settings: EdgeSettings, tails: Tails, model: PretrainedModel | None, count_batch: Callable[[int], None]
    ) -> None:
        self._tails = tails
        self._pretrained = model
        self._workers = settings.workers
        self._light, self._heavy = (FairQueue(settings.queue_limit, settings.workers) for _ in range(2))
        self._batcher = Batcher(settings.queue_limit, count_batch)

    def queues(self) -> dict[str, FairQueue]:
        """Each lane's queue."""
        own = {"light": self._light, "heavy": self._heavy, "gpu": self._batcher.queue}
        return own | ({"pretrained": self._pretrained.queue} if self._pretrained else {})

    def work(self) -> list[Callable[[], None]]:
        """What to run on a thread each. All return after `close`."""
        light = [partial(work, self._light, each) for each in range(self._workers)]
        heavy = [partial(work, self._heavy, each, _HEAVY_NICENESS) for each in range(self._workers)]
        return [*light, *heavy, self._batcher.serve, *([self._pretrained.serve] if self._pretrained else [])]

    def can_serve(self) -> bool:
        """Whether any model is ready."""
        return bool(self._tails.by_id or (self._pretrained and self._pretrained.is_ready))

    def route(self, tail_id: bytes) -> Route | str:
        """The way for a request, or why it can't be served."""
        if tail := self._tails.by_id.get(tail_id):
            if tail.batched is not None:
                return Route("gpu", self._batcher.queue, tail, *self._batcher.times_ms(tail.batched))
            lane, queue = ("heavy", self._heavy) if tail.is_heavy else ("light", self._light)
            return Route(lane, queue, tail, tail.work.usual_ms(), tail.work.expected_ms())
        if tail_id != pretrained.TAIL_ID:
            held = ", ".join(self._tails.bundle_ids[:8]) or "none"
            return (
                f"The edge doesn't hold the tail {tail_id.hex()}: its bundles are {held}. Give it the vehicle's bundle."
            )
        if (model := self._pretrained) is None:
            return "The edge serves no pretrained model. Set its pretrained to a model's name."
        if not model.is_ready:
            return f"The edge's pretrained model is not ready ({model.state})"
        return Route("pretrained", model.queue, None, model.work.usual_ms(), model.work.expected_ms())

    def close(self) -> None:
        """Skips all that waits."""
        if self._pretrained is not None:
            self._pretrained.close()
        for queue in self.queues().values():
            queue.close()
