"""The tails that an edge server holds, which change while it serves."""

from __future__ import annotations

import gc
import importlib.util
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tandem.bundle.folder import MANIFEST, Bundle
from tandem.core.errors import BundleError
from tandem.core.strategy import Strategy
from tandem.edge.batching import Batched
from tandem.edge.waiting import WorkTime
from tandem.runtime.engine import Engine, open_engine
from tandem.runtime.model import Model
from tandem.runtime.timing import measure_steps
from tandem.updates.installed import Update


def open_bundles(folder: str) -> list[Bundle]:
    """The bundle in a folder, or else the bundles in its subfolders."""
    path = Path(folder).expanduser()
    inside = [] if os.path.isfile(path / MANIFEST) else sorted(each.parent for each in path.glob(f"*/{MANIFEST}"))
    return [Bundle.open(each) for each in inside or [path]]


@dataclass(frozen=True, slots=True)
class Tail:
    """All that one worker needs to finish a strategy's requests."""

    model: Model
    strategy: Strategy
    batched: Batched | None = None  # its graphs on the GPU, if they are there; then no worker runs it
    work: WorkTime = field(default_factory=WorkTime)


class Tails:
    """Each worker has its own compiled graphs, so that none waits for another. Readers take no lock."""

    def __init__(self, own: Sequence[Bundle], workers: int, threads: int) -> None:
        """Compiles and warms up the tails of the server's own bundles, which it drops only if they are revoked."""
        self._own = own
        self._engines = [open_engine(threads) for _ in range(workers)]
        self._broken: dict[tuple[str, int], str] = {}  # why, for a bundle and the number of its promotion
        self.by_id: dict[bytes, list[Tail]] = {}  # one for each worker
        self.bundle_ids: tuple[str, ...] = ()
        for bundle in own:
            self._add(bundle)

    def serve(self, releases: Sequence[Update], revoked: Collection[str]) -> None:
        """Adds the tails of those releases, and then drops those of earlier and of revoked bundles.

        BundleError at the end, for as long as one of the releases doesn't work here. For one thread at a time.
        """
        kept, faults = {each.id: each for each in self._own if each.id not in revoked}, []
        for release in releases:
            bundle, promotion = release.bundle, (release.bundle.id, release.number)
            if bundle.id not in self.bundle_ids and promotion not in self._broken:
                try:
                    self._add(bundle, release.check)
                except Exception as error:  # a broken graph may fail in any way, and must cost no other bundle
                    self._broken[promotion] = f"Refused the release {bundle.id}: {error}"
            if promotion in self._broken:
                faults.append(self._broken[promotion])
            else:
                kept[bundle.id] = bundle
        if kept.keys() != set(self.bundle_ids):
            self.by_id = {tail_id: self.by_id[tail_id] for each in kept.values() for tail_id in _offered(each)}
            self.bundle_ids = tuple(kept)
        if faults:
            raise BundleError(" ".join(faults))

    def _add(self, bundle: Bundle, check: Callable[[Model], None] | None = None) -> None:
        new = {tail_id: each for tail_id, each in _offered(bundle).items() if tail_id not in self.by_id}
        if new:
            batched = _on_gpu(bundle, new)
            on_cpu = [each for tail_id, each in new.items() if tail_id not in batched]
            models = [_warmed_up(bundle, on_cpu, engine) for engine in self._engines]
            if check is not None:
                check(models[0])
            self.by_id = self.by_id | {
                key: [Tail(model, each, batched.get(key)) for model in models] for key, each in new.items()
            }
        self.bundle_ids = tuple(dict.fromkeys((*self.bundle_ids, bundle.id)))


def _offered(bundle: Bundle) -> dict[bytes, Strategy]:
    return {bundle.manifest.tail_id(each): each for each in bundle.manifest.strategies if each.kind != "local"}


def _on_gpu(bundle: Bundle, strategies: dict[bytes, Strategy]) -> dict[bytes, Batched]:
    """The heavy tails among those, where there are torch and a GPU."""
    if not any(map(bundle.manifest.heavy_graphs, strategies.values())) or not importlib.util.find_spec("torch"):
        return {}
    from tandem.models.accelerated import AcceleratedModel
    from tandem.models.hardware import best_device

    if (device := best_device()).type == "cpu":
        return {}
    model = AcceleratedModel(bundle, device)
    batched = {tail_id: graphs for tail_id, each in strategies.items() if (graphs := model.batched(each))}
    gc.collect()
    gc.freeze()  # or each full collection would go through torch's objects, and stall every request meanwhile
    return dict(batched)


def _warmed_up(bundle: Bundle, strategies: Sequence[Strategy], engine: Engine) -> Model:
    model, task = Model(bundle, engine=engine), bundle.manifest.task
    measure_steps(model, strategies, np.zeros((task.height, task.width, 3), np.uint8), edge=True, rounds=1)
    return model
