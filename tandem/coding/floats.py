"""A tensor as its float32 values, which is what published split-computing systems send."""

import math

import numpy as np

from tandem.core.errors import PayloadError
from tandem.core.frame import Array


class Float32Coder:
    """Four little-endian bytes for each value of a [1, *shape] tensor, and no header."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = (1, *shape)
        self._size = 4 * math.prod(shape)

    def encode(self, tensor: Array) -> bytes:
        """The values, with the last axis running fastest."""
        return tensor.astype("<f4", copy=False).tobytes()

    def decode(self, payload: bytes) -> Array:
        """The tensor."""
        if len(payload) != self._size:
            raise PayloadError(f"The payload has {len(payload)} bytes, and this float32 tensor has {self._size}.")
        tensor = np.frombuffer(payload, "<f4").astype(np.float32).reshape(self._shape)
        if not np.isfinite(tensor).all():
            raise PayloadError("The payload holds a value that is not a finite number.")
        return tensor
