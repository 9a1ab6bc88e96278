"""Entropy coding of a bottleneck's latent, driven by integer tables."""

from __future__ import annotations

import math

import constriction
import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tandem.core.errors import PayloadError
from tandem.core.frame import Array

HEADER = b"\x01"  # the bitstream's version
# constriction gives each of n symbols 1 of 2**24, and shares the rest in proportion to the weights. Weights
# that sum to exactly that rest are scaled by 1.0, so no rounding can differ between two machines.
TOTAL_WEIGHT = 1 << 24
MAX_LATENT_VALUES = 1 << 24


class ChannelTable(BaseModel):
    """A channel's quantiser and distribution: symbol `s` stands for `lowest + s * step`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    lowest: float
    step: PositiveFloat
    weights: tuple[NonNegativeInt, ...]

    @classmethod
    def from_counts(cls, lowest: float, step: float, counts: Array) -> ChannelTable:
        """The table for symbols that were seen `counts` times each."""
        free = TOTAL_WEIGHT - len(counts)
        weights = np.floor(counts / counts.sum() * free).astype(np.int64)
        weights[weights.argmax()] += free - weights.sum()
        return cls(lowest=lowest, step=step, weights=tuple(weights.tolist()))

    @model_validator(mode="after")
    def _is_exact(self) -> ChannelTable:
        if sum(self.weights) + len(self.weights) != TOTAL_WEIGHT:
            raise ValueError("a channel's weights don't add up")
        return self


class Tables(BaseModel):
    """All that both ends need to code a latent of shape [1, *cells, channels]."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cells: tuple[PositiveInt, ...]
    channels: tuple[ChannelTable, ...]

    @model_validator(mode="after")
    def _is_bounded(self) -> Tables:
        if not 0 < math.prod(self.cells) * len(self.channels) <= MAX_LATENT_VALUES:
            raise ValueError(f"a latent must have from 1 to {MAX_LATENT_VALUES} values")
        return self


class FeatureCoder:
    """Rounds each channel to its step, and codes the symbols with ANS."""

    def __init__(self, tables: Tables) -> None:
        self._shape = (1, *tables.cells, len(tables.channels))
        self._cells = math.prod(tables.cells)
        self._lowest = np.array([table.lowest for table in tables.channels], np.float32)
        self._step = np.array([table.step for table in tables.channels], np.float32)
        self._highest_symbol = np.array([len(table.weights) - 1 for table in tables.channels], np.float32)
        # A channel with one symbol carries nothing, so it isn't coded.
        self._models = {
            channel: constriction.stream.model.Categorical(np.array(table.weights, np.float64), perfect=False)
            for channel, table in enumerate(tables.channels)
            if len(table.weights) > 1
        }

    def encode(self, tensor: Array) -> bytes:
        """The payload for a latent. Values beyond a table's ends take the nearest end."""
        levels = np.rint((tensor.reshape(self._cells, -1) - self._lowest) / self._step)
        symbols = np.fmin(np.fmax(levels, 0), self._highest_symbol).T.astype(np.int32, order="C")
        stack = constriction.stream.stack.AnsCoder()
        for channel, model in reversed(self._models.items()):
            stack.encode_reverse(symbols[channel], model)
        return HEADER + bytes(stack.get_compressed().astype("<u4").tobytes())

    def decode(self, payload: bytes) -> Array:
        """The rounded latent."""
        if payload[:1] != HEADER or len(payload) % 4 != 1 or payload.endswith(bytes(4)):
            raise PayloadError("The payload is not a feature bitstream of version 1.")
        stack = constriction.stream.stack.AnsCoder(np.frombuffer(payload[1:], "<u4").astype(np.uint32))
        symbols = np.zeros((self._cells, self._shape[-1]), np.float32)
        for channel, model in self._models.items():
            symbols[:, channel] = stack.decode(model, self._cells)
        if not stack.is_empty():
            raise PayloadError("The feature bitstream doesn't end where its latent does.")
        latent: Array = self._lowest + symbols * self._step
        return latent.reshape(self._shape)
