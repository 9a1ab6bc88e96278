"""Entropy coding of a bottleneck's latent, driven by integer tables.

Most cells of a latent round to zero in every channel. One flag for each cell says so, and only the rest are coded.
"""

from __future__ import annotations

import math

import constriction
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tandem.core.errors import PayloadError
from tandem.core.frame import Array

HEADER = b"\x01"  # the bitstream's version
# constriction gives each of n symbols 1 of 2**24, and shares the rest in proportion to the weights. Weights
# that sum to exactly that rest are scaled by 1.0, so no rounding can differ between two machines.
TOTAL_WEIGHT = 1 << 24
MAX_LATENT_VALUES = 1 << 24
MAX_LEVEL = 1023


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Table(_Stored):
    """The distribution of the whole numbers from `lowest` up."""

    lowest: int = Field(ge=-MAX_LEVEL, le=0)
    weights: tuple[NonNegativeInt, ...] = Field(min_length=2)

    @classmethod
    def of(cls, levels: Array, lowest: int, highest: int) -> Table:
        """The table from `lowest` to `highest` that suits these levels. Unseen ones stay cheap enough to code."""
        counts = np.bincount(levels.clip(lowest, highest) - lowest, minlength=highest - lowest + 1) + 0.5
        free = TOTAL_WEIGHT - len(counts)
        weights = np.floor(counts / counts.sum() * free).astype(np.int64)
        weights[weights.argmax()] += free - weights.sum()
        return cls(lowest=lowest, weights=tuple(weights.tolist()))

    @model_validator(mode="after")
    def _is_exact(self) -> Table:
        if sum(self.weights) + len(self.weights) != TOTAL_WEIGHT:
            raise ValueError("a table's weights don't add up")
        return self


class Tables(_Stored):
    """All that both ends need to code a latent of shape [1, *cells, channels]."""

    cells: tuple[PositiveInt, ...]
    steps: tuple[PositiveFloat, ...]  # a channel's value is its level times its step
    flags: Table  # 1 for a cell with any level but zero
    levels: tuple[Table, ...]  # of each channel, in flagged cells

    @classmethod
    def fit(cls, latents: Array, steps: Array) -> Tables:
        """The tables for latents like these, [examples, *cells, channels]."""
        levels = np.rint(latents / steps).clip(-MAX_LEVEL, MAX_LEVEL).astype(np.int64).reshape(-1, len(steps))
        flags = levels.any(1)
        reaches = np.minimum(np.abs(levels).max(0) * 3 // 2 + 2, MAX_LEVEL).tolist()  # room for stronger frames
        return cls(
            cells=latents.shape[1:-1],
            steps=tuple(steps.tolist()),
            flags=Table.of(np.asarray(flags, np.int64), 0, 1),
            levels=tuple(Table.of(seen, -reach, reach) for seen, reach in zip(levels[flags].T, reaches, strict=True)),
        )

    @model_validator(mode="after")
    def _is_consistent(self) -> Tables:
        if not 0 < math.prod(self.cells) * len(self.steps) <= MAX_LATENT_VALUES:
            raise ValueError(f"a latent must have from 1 to {MAX_LATENT_VALUES} values")
        if len(self.levels) != len(self.steps) or len(self.flags.weights) != 2:
            raise ValueError("the tables don't match the channels and the flags")
        return self


class FeatureCoder:
    """Rounds each channel to its step, and codes the levels with ANS."""

    def __init__(self, tables: Tables) -> None:
        self._shape = (1, *tables.cells, len(tables.steps))
        self._cells = math.prod(tables.cells)
        self._steps = np.array(tables.steps, np.float32)
        self._lowest = np.array([table.lowest for table in tables.levels], np.float32)
        self._highest = self._lowest + np.array([len(table.weights) - 1 for table in tables.levels], np.float32)
        self._flags, *self._channels = (
            constriction.stream.model.Categorical(np.array(table.weights, np.float64), perfect=False)
            for table in (tables.flags, *tables.levels)
        )

    def encode(self, tensor: Array) -> bytes:
        """The payload for a latent. A value beyond its table takes the nearest end."""
        levels = np.rint(tensor.reshape(self._cells, -1) / self._steps)
        flags = levels.any(1)
        symbols = np.fmin(np.fmax(levels[flags], self._lowest), self._highest) - self._lowest
        stack = constriction.stream.stack.AnsCoder()
        for row, model in zip(symbols.T.astype(np.int32, order="C")[::-1], self._channels[::-1], strict=True):
            stack.encode_reverse(row, model)
        stack.encode_reverse(flags.astype(np.int32), self._flags)
        return HEADER + bytes(stack.get_compressed().astype("<u4").tobytes())

    def decode(self, payload: bytes) -> Array:
        """The rounded latent."""
        if payload[:1] != HEADER or len(payload) % 4 != 1 or payload.endswith(bytes(4)):
            raise PayloadError("The payload is not a feature bitstream of version 1.")
        stack = constriction.stream.stack.AnsCoder(np.frombuffer(payload[1:], "<u4").astype(np.uint32))
        flagged = np.flatnonzero(stack.decode(self._flags, self._cells))
        symbols = np.stack([stack.decode(model, len(flagged)) for model in self._channels], 1)
        if not stack.is_empty():
            raise PayloadError("The feature bitstream doesn't end where its latent does.")
        latent = np.zeros((self._cells, len(self._steps)), np.float32)
        latent[flagged] = (symbols + self._lowest) * self._steps
        return latent.reshape(self._shape)
