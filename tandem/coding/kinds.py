"""Sorts a latent's cells into kinds. Only the encoder does this and it sends its choice, so floats do no harm."""

from __future__ import annotations

import numpy as np

from tandem.core.frame import Array

_MOST_KINDS = 15  # more cost as many bits in flags as they save
_CELLS_A_KIND = 300  # with fewer examples, a kind learns their noise
_MOST_CELLS = 50_000
_ROUNDS = 25
_PRIOR_CELLS = 4  # of the mean cell, added to each kind
_LEAST_MEAN_SIZE = 1e-3


class Kinds:
    """In a cell of a kind, each channel's level is taken to fall off geometrically from zero."""

    def __init__(self, mean_sizes: Array) -> None:
        """`mean_sizes` is [kinds, channels]: the mean distance of a level from zero."""
        self.mean_sizes = np.maximum(mean_sizes, _LEAST_MEAN_SIZE)
        ratios = self.mean_sizes / (1 + np.sqrt(1 + self.mean_sizes**2))
        self._slopes = -np.log(ratios).T.astype(np.float32, order="C")
        self._empty_costs = np.log((1 + ratios) / (1 - ratios)).sum(1).astype(np.float32)

    @classmethod
    def fit(cls, sizes: Array) -> Kinds:
        """The kinds that code cells like these, [cells, channels], in the fewest bits."""
        cells = sizes[sizes.any(1)]
        if len(cells) == 0:
            return cls(np.ones((1, sizes.shape[1])))
        cells = cells[:: -(-len(cells) // _MOST_CELLS)]
        count = min(max(len(cells) // _CELLS_A_KIND, 1), _MOST_KINDS)
        flags = cells.sum(1).argsort(kind="stable").argsort() * count // len(cells)
        for _ in range(_ROUNDS):
            members = flags == np.unique(flags)[:, None]
            kinds = cls((members @ cells + _PRIOR_CELLS * cells.mean(0)) / (members.sum(1)[:, None] + _PRIOR_CELLS))
            flags = (kinds._costs(cells) - np.log(members.mean(1))).argmin(1)
        return kinds

    def of(self, sizes: Array) -> Array:
        """For each cell, 0 if it is empty, and else the cheapest kind, from 1."""
        flags = np.zeros(len(sizes), np.intp)
        flagged = np.flatnonzero(sizes.any(1))
        flags[flagged] = self._costs(sizes[flagged]).argmin(1) + 1
        return flags

    def _costs(self, cells: Array) -> Array:
        costs: Array = cells @ self._slopes + self._empty_costs
        return costs
