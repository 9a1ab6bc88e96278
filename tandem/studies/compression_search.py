"""Algorithm 1 of Rauch and Gazda: at each split, the thinnest compression that keeps enough of the task's metric."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from tandem.bundle.manifest import Manifest, decoders
from tandem.bundle.profile import Profile
from tandem.core.errors import InputError
from tandem.core.strategy import Strategy

_C = TypeVar("_C")


class Compression(NamedTuple):
    """What the search found at one split of a bundle, for one of the edge's tails."""

    split: str
    tail: str
    unsplit: float  # the metric that is to be kept
    tried: dict[str, float]  # each strategy's metric, thinnest first, as far as the search went
    chosen: Strategy | None  # None if none keeps enough


def thinnest(candidates: Iterable[_C], metric: Callable[[_C], float], threshold: float) -> _C | None:
    """The first candidate whose metric reaches the threshold, or None. Give the thinnest first; no later one is run."""
    return next((each for each in candidates if metric(each) >= threshold), None)


def search_bundle(manifest: Manifest, profile: Profile, share: float) -> list[Compression]:
    """At each split, the measured strategy of the fewest bytes that keeps that share of the unsplit accuracy.

    A tail that no vehicle runs has no unsplit accuracy, so that of its best strategy stands in.
    """
    if not 0 < share <= 1:
        raise InputError(f"A compression can't keep a share of {share} of the accuracy. Give one above 0, up to 1.")
    if not profile.has_accuracy:
        raise InputError("The bundle's accuracy was never measured. Import it again with a drive.")
    rows = profile.strategies
    ladders: dict[tuple[str, str], list[Strategy]] = defaultdict(list)
    for each in manifest.strategies:
        if each.kind == "split" and each.codec and each.tail:
            codec = manifest.codecs[each.codec]
            ladders[next(iter(decoders(codec)), codec.source), each.tail].append(each)

    def search(split: str, tail: str) -> Compression:
        peers = [tail] if tail in rows else [each.name for each in manifest.strategies if each.tail == tail]
        unsplit = max(rows[name].accuracy for name in peers)
        ladder = sorted(ladders[split, tail], key=lambda each: rows[each.name].bytes)
        tried: dict[str, float] = {}
        chosen = thinnest(ladder, lambda each: tried.setdefault(each.name, rows[each.name].accuracy), share * unsplit)
        return Compression(split, tail, unsplit, tried, chosen)

    return [search(split, tail) for split, tail in ladders]
