"""The parts of a study's rows that several parts of its report look at."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from tandem.studies.fleet.experiments import WEIGHTINGS
from tandem.studies.rows import Rows

NAMES = {"vgg16": "VGG-16", "alexnet": "AlexNet"}

Methods = Mapping[str, Rows]


def network_rows(rows: Rows, model: str = "vgg16", weighting: str = "accuracy first") -> Methods:
    """By method, at 150 tasks a second. Empty if that wasn't run."""
    return rows.where(experiment="networks", model=model, latency_weight=WEIGHTINGS[weighting][0]).by("method")


def without_variants(methods: Methods) -> Methods:
    """Each method as it is meant."""
    return {name: rows for name, rows in methods.items() if "/" not in name}


def best_of(methods: Methods, names: Iterable[str], figure: str = "accuracy") -> str:
    """The one with the highest mean, of those names that were run."""
    return max((name for name in names if name in methods), key=lambda name: methods[name].mean(figure))


def point(rows: Rows) -> str:
    """As "5.52 ms at 82.35%"."""
    return f"{rows.mean('latency_ms'):.2f} ms at {rows.mean('accuracy'):.2%}"
