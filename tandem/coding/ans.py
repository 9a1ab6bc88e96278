"""An ANS stack: constriction's, or on Arm, where that has no wheel, one in plain Python that writes the same words.

The state has 64 bits, a word 32, and a table's shares add up to 2**24.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from tandem.core.errors import PayloadError
from tandem.core.frame import Array

try:
    import constriction
except ModuleNotFoundError:
    constriction = None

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


def shares_of(weights: Sequence[int]) -> Any:
    """A table for the stacks of `new_stack`."""
    if constriction:
        return constriction.stream.model.Categorical(np.array(weights, np.float64), perfect=False)
    return Shares(weights)


def new_stack(words: Array | None = None) -> Stack:
    """The quickest stack that is installed."""
    stack: Stack = (constriction.stream.stack.AnsCoder if constriction else Stack)(words)
    return stack


def bytes_of(stack: Stack) -> bytes:
    """A stack's words, little-endian."""
    return stack.get_compressed().astype("<u4").tobytes()


def stack_of(content: bytes) -> Stack:
    """The stack that gave those bytes; PayloadError if none could have."""
    if len(content) % 4 or content.endswith(bytes(4)):
        raise PayloadError("The payload is not a whole feature bitstream.")
    return new_stack(np.frombuffer(content, "<u4").astype(np.uint32))


def push_runs(stack: Stack, symbols: Array, tables: Sequence[Any], counts: Sequence[int]) -> None:
    """Pushes int32 symbols, of which the first `counts[0]` have the first table, and so on."""
    end = len(symbols)
    for table, count in zip(tables[::-1], counts[::-1], strict=True):
        if count:
            stack.encode_reverse(symbols[end - count : end], table)
            end -= count


def pull_runs(stack: Stack, tables: Sequence[Any], counts: Sequence[int]) -> Array:
    """Pops what `push_runs` pushed."""
    return np.concatenate([stack.decode(*each) for each in zip(tables, counts, strict=True)])
