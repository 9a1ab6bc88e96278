"""A study's results: one row for each method, setting and seed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tandem.cell.settings import CellSettings
from tandem.core.frame import Array
from tandem.studies.intervals import Estimate, estimate

Setting = dict[str, str | float]
_TOLD = (
    *("tasks_per_s", "vehicles", "deadline_ms", "min_accuracy", "latency_weight", "accuracy_weight", "sharing"),
    *("times", "vehicle_gflops", "edge_gflops", "edge_workers", "edge_speed"),
)


class Row(NamedTuple):
    """Means over one run's tasks. Shares and accuracies run from 0 to 1."""

    experiment: str
    method: str  # a variant of one is "method/variant"
    setting: Setting
    training_seed: int | None  # None for a method that doesn't learn
    seed: int  # of the arrivals and channels
    latency_ms: float
    accuracy: float
    drop_share: float
    reward: float
    bytes: float
    sent_share: float
    edge_load: float
    strategy: str  # the one that was sent most, or else the commonest exit


def setting_of(model: str, cell: CellSettings) -> Setting:
    """What a row says of its conditions."""
    return {"model": model, "resource_blocks": cell.blocks, **{name: getattr(cell, name) for name in _TOLD}}


class Rows:
    """Some rows. A name is that of a row's field, or of a value in its setting."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows = tuple(rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def where(self, **values: object) -> Rows:
        """Those with all these values."""
        return Rows(row for row in self if all(_value(row, name) == value for name, value in values.items()))

    def values(self, name: str) -> list[Any]:
        """Each that occurs, in order of appearance."""
        return list(dict.fromkeys(_value(row, name) for row in self))

    def by(self, name: str) -> dict[Any, Rows]:
        """The rows with each of those values."""
        return {value: self.where(**{name: value}) for value in self.values(name)}

    def runs(self, figure: str) -> Array:
        """[training, seed], of the rows of one method in one setting."""
        trainings, seeds = self.values("training_seed"), self.values("seed")
        found = {(row.training_seed, row.seed): getattr(row, figure) for row in self}
        if not self or len(self) != len(found):
            raise ValueError(f"{len(self)} rows aren't those of one method in one setting")
        return np.array([[found[training, seed] for seed in seeds] for training in trainings])

    def mean(self, figure: str) -> float:
        """Over the same."""
        return float(self.runs(figure).mean())

    def estimate(self, figure: str) -> Estimate:
        """That mean with its interval."""
        return estimate(self.runs(figure))

    def usual_strategy(self) -> str:
        """The one that most rows name."""
        return Counter(row.strategy for row in self).most_common(1)[0][0]

    def to_json(self) -> list[dict[str, object]]:
        """As a study's JSON has them."""
        return [row._asdict() for row in self]


def _value(row: Row, name: str) -> object:
    return getattr(row, name) if name in Row._fields else row.setting[name]
