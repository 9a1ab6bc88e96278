"""Decoding that overlaps with the work on earlier frames."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from tandem.core.frame import Frame

_FRAMES_AHEAD = 4


def prefetched(frames: Iterator[Frame]) -> Iterator[Frame]:
    """The same frames and errors, read a few ahead on another thread."""
    with ThreadPoolExecutor(1, "decode") as reader:
        coming = deque(reader.submit(next, frames, None) for _ in range(_FRAMES_AHEAD))
        while (frame := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, frames, None))
            yield frame
