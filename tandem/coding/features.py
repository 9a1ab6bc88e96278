"""Entropy coding of a bottleneck's latent, driven by integer tables.

Each cell is flagged with its kind. Most are of kind 0, which is zero in every channel and costs nothing more. Any
other kind gives each channel its table, so a cell on a faint object and one on a sharp edge are coded differently.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from tandem.coding import ans
from tandem.coding.kinds import Kinds
from tandem.core.errors import PayloadError
from tandem.core.frame import Array
from tandem.core.record import Record

HEADER = b"\x01"  # the bitstream's version
# constriction gives each of n symbols 1 of 2**24, and shares the rest in proportion to the weights. Weights
# that sum to exactly that rest are scaled by 1.0, so no rounding can differ between two machines.
TOTAL_WEIGHT = 1 << ans.SHARE_BITS
MAX_LATENT_VALUES = 1 << 24
MAX_LEVEL = 1023
_SAME_TABLE_RATIO = 1.6  # of two mean sizes; each table is one more call of the coder


class Table(Record):
    """The distribution of the whole numbers from `lowest` up."""

    lowest: int = Field(ge=-MAX_LEVEL, le=0)
    weights: tuple[NonNegativeInt, ...] = Field(min_length=2)

    @classmethod
    def of(cls, levels: Array, lowest: int, highest: int) -> Table:
        """The table from `lowest` to `highest` that suits these levels. Unseen ones stay cheap enough to code."""
        # The allowance falls with distance, or a long table would seem to hold large numbers, and draw the wrong cells.
        unseen = 0.5 / (1 + np.abs(np.arange(lowest, highest + 1))) ** 2
        counts = np.bincount(levels.clip(lowest, highest) - lowest, minlength=highest - lowest + 1) + unseen
        free = TOTAL_WEIGHT - len(counts)
        weights = np.floor(counts / counts.sum() * free).astype(np.int64)
        weights[weights.argmax()] += free - weights.sum()
        return cls(lowest=lowest, weights=tuple(weights.tolist()))

    @property
    def mean_size(self) -> float:
        """The mean distance of its numbers from zero."""
        return float(np.abs(np.arange(len(self.weights)) + self.lowest) @ self.weights / TOTAL_WEIGHT)

    @model_validator(mode="after")
    def _is_exact(self) -> Table:
        if sum(self.weights) + len(self.weights) != TOTAL_WEIGHT:
            raise ValueError("a table's weights don't add up")
        return self


class Tables(Record):
    """All that both ends need to code a latent of shape [1, *cells, channels]."""

    cells: tuple[PositiveInt, ...]
    steps: tuple[Annotated[float, Field(ge=1e-30, le=1e30)], ...]  # a channel's float32 is its level times its step
    flags: Table  # of the cells' kinds
    levels: tuple[Table, ...]
    # For each kind from 1 and each channel, its place in `levels`. With none, kind 1 has a table for each channel.
    choices: tuple[tuple[NonNegativeInt, ...], ...] = ()

    @classmethod
    def fit(cls, latents: Array, steps: Array, reach: int = 0) -> Tables:
        """The tables for latents like these, [examples, *cells, channels], and for any level up to `reach`."""
        levels = np.rint(latents / steps).clip(-MAX_LEVEL, MAX_LEVEL).astype(np.int64).reshape(-1, len(steps))
        kinds = Kinds.fit(np.abs(levels).astype(np.float32))
        flags = kinds.of(np.abs(levels).astype(np.float32))
        grades = np.rint(np.log(kinds.mean_sizes) / math.log(_SAME_TABLE_RATIO))
        choices = np.unique(grades, return_inverse=True)[1].reshape(grades.shape)
        coded, chosen = levels[flags > 0], choices[flags[flags > 0] - 1]
        reach = min(max(int(np.abs(levels).max()) * 3 // 2 + 2, reach), MAX_LEVEL)  # room for stronger frames
        return cls(
            cells=latents.shape[1:-1],
            steps=tuple(steps.tolist()),
            flags=Table.of(flags, 0, len(choices)),
            levels=tuple(Table.of(coded[chosen == each], -reach, reach) for each in range(choices.max() + 1)),
            choices=tuple(tuple(map(int, each)) for each in choices),
        )

    @property
    def places(self) -> Sequence[Sequence[int]]:
        """For each kind from 1 and each channel, its table's place in `levels`."""
        return self.choices or [range(len(self.steps))]

    @model_validator(mode="after")
    def _is_consistent(self) -> Tables:
        if not 0 < math.prod(self.cells) * len(self.steps) <= MAX_LATENT_VALUES:
            raise ValueError(f"a latent must have from 1 to {MAX_LATENT_VALUES} values")
        has_tables = all(len(each) == len(self.steps) and max(each) < len(self.levels) for each in self.places)
        if not has_tables or (self.flags.lowest, len(self.flags.weights)) != (0, len(self.places) + 1):
            raise ValueError("the tables don't match the channels and the flags")
        return self


class FeatureCoder:
    """Rounds each channel to its step, and codes with ANS: the flags, then the levels of each table in turn."""

    def __init__(self, tables: Tables) -> None:
        self._shape = (1, *tables.cells, len(tables.steps))
        self._cells = math.prod(tables.cells)
        self._steps = np.array(tables.steps, np.float32)
        self._places = np.array(tables.places, np.min_scalar_type(len(tables.levels)))  # small numbers sort quickest
        self._kinds = Kinds(np.array([table.mean_size for table in tables.levels])[self._places])
        self._lowest = np.array([table.lowest for table in tables.levels], np.float32)[self._places]
        self._highest = (
            self._lowest + np.array([len(each.weights) - 1 for each in tables.levels], np.float32)[self._places]
        )
        self._flags, *self._tables = (ans.shares_of(each.weights) for each in (tables.flags, *tables.levels))
        self._uses = np.array([np.bincount(each, minlength=len(self._tables)) for each in self._places])

    def encode(self, tensor: Array) -> bytes:
        """The payload for a latent. A value beyond its table takes the nearest end."""
        return self.pack(self.levels_of(tensor))

    def decode(self, payload: bytes) -> Array:
        """The rounded latent."""
        return self.latent_of(self.unpack(payload))

    def levels_of(self, tensor: Array) -> Array:
        """A latent in whole steps, as float32 [cells, channels]."""
        rounded = np.rint(tensor.reshape(self._cells, -1) / self._steps, dtype=np.float32)
        levels: Array = np.fmin(np.fmax(rounded, -MAX_LEVEL), MAX_LEVEL)
        return levels

    def latent_of(self, levels: Array) -> Array:
        """The latent with those levels."""
        latent: Array = (levels * self._steps).reshape(self._shape)
        return latent

    def pack(self, levels: Array) -> bytes:
        """The payload for levels, which become those that `unpack` will give."""
        stack, flags = ans.new_stack(), self.flags_of(levels)
        self.push(stack, levels, flags)
        stack.encode_reverse(flags.astype(np.int32), self._flags)
        return HEADER + ans.bytes_of(stack)

    def unpack(self, payload: bytes) -> Array:
        """The levels in a payload."""
        if payload[:1] != HEADER:
            raise PayloadError("The payload is not a feature bitstream of version 1.")
        stack = ans.stack_of(payload[1:])
        return self.pull(stack, stack.decode(self._flags, self._cells))

    def flags_of(self, levels: Array) -> Array:
        """Each cell's kind."""
        return self._kinds.of(np.abs(levels))

    def push(self, stack: ans.Stack, levels: Array, flags: Array) -> None:
        """Codes the flagged cells' levels, and changes one that is beyond its table to the nearest end."""
        flagged, kinds, order, counts = self._layout(flags)
        levels[flagged] = kept = np.minimum(
            np.maximum(levels[flagged], low := self._lowest[kinds]), self._highest[kinds]
        )
        ans.push_runs(stack, (kept - low).astype(np.int32).take(order), self._tables, counts)

    def pull(self, stack: ans.Stack, flags: Array) -> Array:
        """The levels of cells with those flags, which must be all that the stack still holds."""
        flagged, kinds, order, counts = self._layout(flags)
        symbols = np.empty(len(order), np.float32)
        symbols[order] = ans.pull_runs(stack, self._tables, counts)
        if not stack.is_empty():
            raise PayloadError("The feature bitstream doesn't end where its latent does.")
        levels = np.zeros((self._cells, len(self._steps)), np.float32)
        levels[flagged] = symbols.reshape(-1, len(self._steps)) + self._lowest[kinds]
        return levels

    def _layout(self, flags: Array) -> tuple[Array, Array, Array, list[int]]:
        """The flagged cells, their kinds less one, their levels' order in the stream, and each table's count."""
        flagged = np.flatnonzero(flags)
        kinds = flags[flagged] - 1
        counts = np.bincount(kinds, minlength=len(self._places)) @ self._uses
        return flagged, kinds, self._places[kinds].argsort(None, "stable"), counts.tolist()
