"""What each experiment compares, and under which conditions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

from tandem.cell.scenario import overloaded
from tandem.cell.settings import CellSettings
from tandem.studies.fleet.methods import TEAM, Method
from tandem.studies.fleet.subjects import NETWORKS, PADDED_BYTES, Payloads, Subject
from tandem.studies.measured import DETECTOR
from tandem.studies.paper_actions import Ablation, fixed_strategies

BASELINES = ("edgeml", "edge_ai", "server_only")  # the paper's
PUBLISHED = ("maddpg", *BASELINES)
PADDED = f"server_jpeg/{PADDED_BYTES}_bytes"
PAYLOADS: tuple[Payloads, ...] = ("float32", "coded", "all")
WEIGHTINGS = {"accuracy first": (0.5, 0.9), "latency first": (1.0, 0.15)}  # of latency and accuracy
RATES = (150, 165, 180, 195, 210)
LEARNING_RATES = (1e-4, 7e-4, 1e-3, 3e-3, 1e-2)
_OTHER_WEIGHTS = ((1.0, 0.15), (0.5, 0.25), (1.0, 0.9), (0.5, 0.9))
_DEADLINES_MS = (8, 11, 14, 17, 20)
_BLOCKS = (100, 150, 200, 250, 300)
_CROWDS = (5, 10, 15, 20, 30, 45)


class Comparison(NamedTuple):
    """Methods that meet the same conditions. One training of each covers them all."""

    experiment: str
    subject: Subject
    methods: Mapping[str, Method]
    conditions: Sequence[CellSettings]
    trained_in: Sequence[CellSettings] = ()  # by default the conditions
    is_headline: bool = False
    learning_rate: float = 1e-3

    @property
    def part(self) -> str:
        """The experiment that a user asks for, to get this."""
        return self.experiment.removesuffix("_doubled")


def comparisons(
    chosen: Sequence[str], subjects: Mapping[str, Subject], fleets: Sequence[int], selectors: Sequence[str]
) -> list[Comparison]:
    """Those of the chosen experiments. The user's selectors join wherever all methods meet."""
    own = {name: Method("selector", name) for name in selectors}
    every = [*_of_networks(subjects, own), *_of_vgg(subjects["vgg16"], own)]
    if {"detector", "capacity"} & set(chosen):
        every += _of_detector(subjects[DETECTOR], fleets, own)
    return [each for each in every if each.part in chosen]


def _weighted(weights: tuple[float, float], min_accuracy: float = 0.9) -> CellSettings:
    return CellSettings(latency_weight=weights[0], accuracy_weight=weights[1], min_accuracy=min_accuracy)


def _methods(fixed: Mapping[str, str], published: Ablation | None) -> dict[str, Method]:
    return {
        "tandem": Method("tandem"),
        "maddpg": Method("maddpg", published=published),
        "edgeml": Method("edgeml", published=published),
        "edge_ai": Method("edge_ai", published=published),
        **{name: Method("fixed", strategy) for name, strategy in fixed.items()},
        "auto": Method("selector", "auto"),
        "bound": Method("bound"),
    }


def _paper_methods(subject: Subject) -> dict[str, Method]:
    assert subject.network
    qualities = subject.jpeg_qualities()
    padded = Method("fixed", max(qualities, key=qualities.__getitem__), "padded")
    return _methods(fixed_strategies(subject.network), "full") | {PADDED: padded}


def _of_networks(subjects: Mapping[str, Subject], own: Mapping[str, Method]) -> Iterator[Comparison]:
    for subject in map(subjects.__getitem__, NETWORKS):
        jpegs = {f"server_jpeg/q{quality}": Method("fixed", name) for name, quality in subject.jpeg_qualities().items()}
        methods = _paper_methods(subject) | jpegs | dict(own)
        for name, weights in WEIGHTINGS.items():
            is_headline = (subject.name, name) == ("vgg16", "accuracy first")
            yield Comparison("networks", subject, methods, [_weighted(weights)], is_headline=is_headline)


def _of_vgg(vgg: Subject, own: Mapping[str, Method]) -> Iterator[Comparison]:
    methods, headline = _paper_methods(vgg) | dict(own), [_weighted(WEIGHTINGS["accuracy first"])]
    given = {
        f"{name}/{payloads}": methods[name]._replace(payloads=payloads, published=None)
        for name in ("tandem", "maddpg", "edgeml", "edge_ai", "auto", "bound")
        for payloads in PAYLOADS
    }
    given["maddpg/float32"] = methods["maddpg"]
    yield Comparison("coder", vgg, given, headline)
    ablated = {f"maddpg/{each}": Method("maddpg", published=each) for each in get_args(Ablation)}
    yield Comparison("ablation", vgg, ablated | {"server_only": methods["server_only"]}, headline)

    yield Comparison("rate", vgg, methods, [CellSettings(tasks_per_s=each, deadline_ms=1e3 / each) for each in RATES])
    relaxed = CellSettings(tasks_per_s=50, blocks=100, latency_weight=0.5, accuracy_weight=0.25)
    yield Comparison("deadline", vgg, methods, [relaxed.changed(deadline_ms=each) for each in _DEADLINES_MS])
    busy = CellSettings(tasks_per_s=180, deadline_ms=5.5)
    yield Comparison("blocks", vgg, methods, [busy.changed(blocks=each) for each in _BLOCKS])
    for weights in _OTHER_WEIGHTS:  # no learner observes them, so each has its own training
        yield Comparison("weights", vgg, methods, [_weighted(weights)])
    for rate in LEARNING_RATES:
        one = {f"maddpg/{rate:g}": methods["maddpg"]}
        yield Comparison("learning_rate", vgg, one, [_weighted((1.0, 0.9), 0.82)], learning_rate=rate)


def _of_detector(subject: Subject, fleets: Sequence[int], own: Mapping[str, Method]) -> Iterator[Comparison]:
    workload = subject.workload("validation")
    one_edge = overloaded(workload, TEAM)
    manifest, measured = workload.manifest, workload.profile.strategies
    sending = sorted(
        (each for each in manifest.strategies if each.codec), key=lambda rung: -measured[rung.name].accuracy
    )
    fixed = {
        "server_only": next((each for each in sending if each.kind == "pixels"), None),
        "server_jpeg": next((each for each in sending if manifest.codecs[each.codec or ""].kind == "jpeg"), None),
        "vehicle_only": manifest.strategy(workload.best_exit),
    }
    methods = _methods({name: rung.name for name, rung in fixed.items() if rung}, None)
    methods |= {"best_fixed": Method("best_fixed"), **own}
    for count in fleets:
        cell = overloaded(workload, count)
        yield Comparison("detector", subject, methods, [cell])
        doubled = [cell.changed(vehicles=2 * count)]
        yield Comparison("detector_doubled", subject, {"tandem": methods["tandem"]}, doubled, trained_in=[cell])
    yield Comparison("capacity", subject, methods, [one_edge.changed(vehicles=each) for each in _CROWDS])
