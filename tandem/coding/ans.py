"""constriction's ANS stack in plain Python, for Arm, where constriction has no wheel. The words are the very same.

The state has 64 bits, a word 32, and a table's shares add up to 2**24.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from tandem.core.frame import Array

SHARE_BITS = 24
_WORD_BITS = 32
_WORD_MASK = (1 << _WORD_BITS) - 1


class Shares:
    """A table in which each symbol has its weight and one more."""

    def __init__(self, weights: Sequence[int]) -> None:
        self.sizes = [weight + 1 for weight in weights]
        self.starts = [0, *accumulate(self.sizes[:-1])]
        # For each symbol: the state from which it would overflow, its share, all the others' shares, and its start.
        self.steps = [
            (size << (2 * _WORD_BITS - SHARE_BITS), size, (1 << SHARE_BITS) - size, start)
            for size, start in zip(self.sizes, self.starts, strict=True)
        ]


class Stack:
    """Has the methods of `constriction.stream.stack.AnsCoder` that Tandem calls."""

    def __init__(self, words: Array | None = None) -> None:
        self._words: list[int] = [] if words is None else words.tolist()
        self._state = 0
        while self._words and self._state <= _WORD_MASK:
            self._state = self._state << _WORD_BITS | self._words.pop()

    def encode_reverse(self, symbols: Array, table: Shares) -> None:
        """Pushes the symbols, the last one first."""
        state, steps = self._state, table.steps
        for symbol in symbols[::-1].tolist():
            limit, size, others, start = steps[symbol]
            if state >= limit:
                self._words.append(state & _WORD_MASK)
                state >>= _WORD_BITS
            state += state // size * others + start
        self._state = state

    def decode(self, table: Shares, count: int) -> Array:
        """Pops that many symbols."""
        state, symbols = self._state, []
        for _ in range(count):
            state, place = divmod(state, 1 << SHARE_BITS)
            symbols.append(symbol := bisect_right(table.starts, place) - 1)
            state = state * table.sizes[symbol] + place - table.starts[symbol]
            if state <= _WORD_MASK and self._words:
                state = state << _WORD_BITS | self._words.pop()
        self._state = state
        return np.array(symbols, np.int32)

    def get_compressed(self) -> Array:
        """The words so far, which never end in zero."""
        shifts = range(0, self._state.bit_length(), _WORD_BITS)
        return np.array([*self._words, *(self._state >> shift & _WORD_MASK for shift in shifts)], np.uint32)

    def is_empty(self) -> bool:
        """Whether all has been popped."""
        return self._state == 0
