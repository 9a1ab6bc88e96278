"""The last few samples of something that changes."""

import math
from collections import deque
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Recent(Generic[_T]):
    """Samples expire, so one that stops a thing from being tried can't stand for ever."""

    def __init__(self, count: int, life_s: float = math.inf) -> None:
        self._samples: deque[tuple[float, _T]] = deque(maxlen=count)
        self._life_s = life_s

    def add(self, value: _T, now_s: float, life_s: float | None = None) -> None:
        """Takes a sample, in place of the oldest if need be."""
        self._samples.append((now_s + (life_s or self._life_s), value))

    def values(self, now_s: float) -> list[_T]:
        """The samples that still hold, oldest first. Another thread may be adding."""
        return [value for until_s, value in self._samples.copy() if now_s < until_s]


def quantile(values: list[float], share: float, default: float) -> float:
    """The value that that share of them don't exceed, rounding down; `default` if there are none."""
    return sorted(values)[int(share * (len(values) - 1))] if values else default
