"""Puts a bundle's graphs in int8 wherever that costs under a point of accuracy."""

from collections.abc import Callable, Sequence

import numpy as np

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import FeatureCodec
from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.runtime.engine import Engine
from tandem.runtime.model import Model
from tandem.training.assembly import Tensors
from tandem.training.lesson import Exam
from tandem.training.measuring import sit
from tandem.training.quantise import to_int8

MAX_LOSS = 0.01


def with_int8(
    bundle: Bundle, examples: Sequence[Tensors], exam: Exam, engine: Engine, has_time: Callable[[], bool]
) -> Bundle:
    """The bundle, with int8 in the network and in each bottleneck where no strategy of theirs loses MAX_LOSS."""

    def accuracies(candidate: Bundle, strategies: Sequence[Strategy]) -> Array:
        sittings = sit(Model(candidate, engine=engine), strategies, exam)
        return np.array([exam.accuracy(sitting.answers)[0] for sitting in sittings.values()])

    chosen = bundle
    for names, strategies in _groups(bundle):
        if chosen is not bundle and not has_time():
            break
        baseline = accuracies(bundle, strategies)
        if not baseline.any():  # nothing to judge by
            continue
        twins = int8_twins(bundle, sorted(names, key=lambda name: -bundle.manifest.graphs[name].flops), examples)
        # All at once is the usual case. Failing that, one by one, the dearest first.
        for attempt in (twins, *({name: twin} for name, twin in twins.items())):
            candidate = replaced(chosen, attempt)
            if (baseline - accuracies(candidate, strategies)).max() < MAX_LOSS:
                chosen = candidate
            if (chosen is candidate and attempt is twins) or not has_time():
                break
    return chosen


def int8_twins(bundle: Bundle, names: Sequence[str], examples: Sequence[Tensors]) -> dict[str, bytes]:
    """The int8 part for each of those float32 graphs."""
    twins = {}
    for name in names:
        graph = bundle.manifest.graphs[name]
        feeds = [{each: tensors[each] for each in graph.inputs} for tensors in examples]
        twins[name] = to_int8(bundle.parts[graph.part], feeds)
    return twins


def _groups(bundle: Bundle) -> list[tuple[set[str], list[Strategy]]]:
    """Graphs that are judged together, and the strategies that judge them."""
    manifest = bundle.manifest
    local = [each for each in manifest.strategies if each.kind == "local"]
    bottlenecks: dict[tuple[str, str], list[Strategy]] = {}
    for strategy in manifest.strategies:
        if isinstance(codec := manifest.codecs.get(strategy.codec or ""), FeatureCodec):
            bottlenecks.setdefault((codec.source, codec.decoder), []).append(strategy)
    network = {name for each in local for name in manifest.graphs_for(each.exit)}
    return [(network, local), *((set(pair), strategies) for pair, strategies in bottlenecks.items())]


def replaced(bundle: Bundle, twins: dict[str, bytes]) -> Bundle:
    """The bundle with those graphs in int8."""
    graphs = dict(bundle.manifest.graphs)
    for name, twin in twins.items():
        graphs[name] = graphs[name].model_copy(update={"part": digest(twin), "precision": "int8"})
    return bundle.changed(twins.values(), graphs=graphs)
