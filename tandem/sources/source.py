"""The interface of an input."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from tandem.core.frame import Frame

MAX_PIXELS = 8192 * 8192  # in one frame


class Source(Protocol):
    """A stream of upright BGR frames. It holds nothing open between calls, and can be read many times."""

    @property
    def name(self) -> str:
        """What messages call it."""

    @property
    def fps(self) -> float | None:
        """The mean frames a second; None for stills."""

    def count(self) -> int | None:
        """The number of frames, found without decoding them; None for a live camera."""

    def frames(self, indices: Sequence[int] | None = None) -> Iterator[Frame]:
        """Every frame, or those with the sorted `indices`. A broken frame is left out, and keeps its index."""
