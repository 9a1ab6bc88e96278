"""The tails that an edge server holds, which change while it serves."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tandem.bundle.folder import MANIFEST, Bundle
from tandem.bundle.manifest import HEAVY_FLOPS, content_id
from tandem.core.errors import BundleError
from tandem.core.memory import mapped_apart, return_freed_memory
from tandem.core.strategy import Strategy
from tandem.edge.batching import Batched
from tandem.edge.gpu import OnGpu
from tandem.edge.waiting import WorkTime
from tandem.runtime.engine import open_engine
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
    """All that is needed to finish a strategy's requests."""

    models: Sequence[Model]  # one for each worker
    strategy: Strategy
    codec_id: str  # tails with the same one read the same stream
    has_memory: bool
    is_heavy: bool
    batched: Batched | None  # its graphs on the GPU, if they are there; then no worker runs it
    work: WorkTime


class Tails:
    """Each worker has its own compiled graphs, so that none waits for another. Readers take no lock."""

    def __init__(self, own: Sequence[Bundle], workers: int, threads: int, on_gpu: OnGpu) -> None:
        """Compiles and warms up the tails of the server's own bundles, which it drops only if they are revoked."""
        self._own = own
        self._on_gpu = on_gpu
        self._engines = [open_engine(threads) for _ in range(workers)]
        self._broken: dict[tuple[str, int], str] = {}  # why, for a bundle and the number of its promotion
        self.by_id: dict[bytes, Tail] = {}
        self.bundles: dict[str, Bundle] = {}
        for bundle in own:
            self._add(bundle)

    @property
    def bundle_ids(self) -> tuple[str, ...]:
        """Those that are served."""
        return tuple(self.bundles)

    def serve(self, releases: Sequence[Update], revoked: Collection[str]) -> None:
        """Adds the tails of those releases, and then drops those of earlier and of revoked bundles.

        BundleError at the end, for as long as one of the releases doesn't work here. For one thread at a time.
        """
        kept, faults = {each.id: each for each in self._own if each.id not in revoked}, []
        for bundle in kept.values():
            if bundle.id not in self.bundles:  # its revocation was undone
                self._add(bundle)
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
            self.bundles = kept
            return_freed_memory()
        if faults:
            raise BundleError(" ".join(faults))

    @mapped_apart()
    def _add(self, bundle: Bundle, check: Callable[[Model], None] | None = None) -> None:
        new = {tail_id: each for tail_id, each in _offered(bundle).items() if tail_id not in self.by_id}
        if new:
            batched = self._on_gpu(bundle, new)
            models = [Model(bundle, engine=engine) for engine in self._engines]
            on_cpu = [each for tail_id, each in new.items() if tail_id not in batched]
            step_ms = [_warm_up(model, on_cpu) for model in models][-1]
            if check is not None:
                check(models[0])
            self.by_id = self.by_id | {key: _tail(models, each, batched.get(key), step_ms) for key, each in new.items()}
        self.bundles = self.bundles | {bundle.id: bundle}


def _offered(bundle: Bundle) -> dict[bytes, Strategy]:
    return {bundle.manifest.tail_id(each): each for each in bundle.manifest.strategies if each.kind != "local"}


def _warm_up(model: Model, strategies: Sequence[Strategy]) -> dict[str, float]:
    """The ms of each step. Of the rates that share their graphs, one is run."""
    for each in strategies:
        assert each.codec is not None
        model.coder(each.codec)
    task, one_each = model.manifest.task, {tuple(model.manifest.edge_steps(each)[1:]): each for each in strategies}
    black = np.zeros((task.height, task.width, task.channels), np.uint8)
    return measure_steps(model, one_each.values(), black, edge=True, rounds=1)


def _tail(models: Sequence[Model], strategy: Strategy, batched: Batched | None, step_ms: dict[str, float]) -> Tail:
    assert strategy.codec is not None
    manifest = models[0].manifest
    steps, codec = manifest.edge_steps(strategy), manifest.codecs[strategy.codec].model_dump(mode="json")
    return Tail(
        models,
        strategy,
        codec_id=content_id([strategy.codec, codec, manifest.task.width, manifest.task.height, manifest.task.channels]),
        has_memory=manifest.has_memory(strategy),
        is_heavy=sum(manifest.graphs[each].flops for each in steps if each in manifest.graphs) >= HEAVY_FLOPS,
        batched=batched,
        work=WorkTime(sum(step_ms.get(each, 0.0) for each in steps)),
    )
