"""What every strategy really sends and answers for each frame of a drive, computed once. No picture is kept."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tandem.core.frame import Array, Frame
from tandem.core.strategy import Strategy
from tandem.runtime.model import Inference, Model
from tandem.sources.playback import STILLS_FPS

GAPS = (1, 2, 4, 8)  # in frames, between a payload and the one that it refers to
_UNRELATED_GAP = 32  # from here on, a payload is taken to be as large as a key frame
_LONGEST_INTERVAL_S = 2.0  # a longer one is a pause in the recording


@dataclass(frozen=True, slots=True)
class Shot:
    """One frame."""

    index: int  # in its input
    place: int  # in its clip: at 0 the scene cuts, and the stamps start again
    at_s: float  # since the clip began
    interval_s: float  # until the next
    size: tuple[int, int]  # width, height
    replies: dict[str, bytes]  # by strategy
    sizes: dict[str, tuple[int, ...]]  # by codec: the payload's; with memory, for each of GAPS and then a key frame's

    def payload_bytes(self, codec: str, gap: float) -> int:
        """The size of a payload that refers to the one so many frames before it; inf for a key frame."""
        sizes = self.sizes[codec]
        if len(sizes) == 1 or gap > self.place:
            return sizes[-1]
        return sizes[0] if gap == 1 else round(np.interp(math.log2(gap), np.log2([*GAPS, _UNRELATED_GAP]), sizes))


def record(
    model: Model, strategies: Sequence[Strategy], frames: Iterable[Frame], fps: float | None, stills_fps: float = 0.0
) -> list[Shot]:
    """A clip of consecutive frames, as far apart as their stamps say, if their source has an `fps`."""
    seen = list(_outputs(model, strategies, frames))
    intervals_s = np.diff([stamp_ns for _, stamp_ns, *_ in seen]) / 1e9
    is_usable = (intervals_s > 0) & (intervals_s <= _LONGEST_INTERVAL_S) & (fps is not None)
    usual_s = float(np.median(intervals_s[is_usable])) if is_usable.any() else 1 / (fps or stills_fps or STILLS_FPS)
    lengths_s = [*np.where(is_usable, intervals_s, usual_s).tolist(), usual_s]
    starts_s = [0.0, *itertools.accumulate(lengths_s)]
    return [
        Shot(index, place, starts_s[place], lengths_s[place], size, replies, sizes)
        for place, (index, _, size, replies, sizes) in enumerate(seen)
    ]


def _outputs(
    model: Model, strategies: Sequence[Strategy], frames: Iterable[Frame]
) -> Iterator[tuple[int, int, tuple[int, int], dict[str, bytes], dict[str, tuple[int, ...]]]]:
    streams = model.streams()
    gapped = {
        each.codec: _GappedStreams(model, each.codec)
        for each in strategies
        if each.codec and model.manifest.has_memory(each)
    }
    for frame in frames:
        inference = model.begin(frame.image, streams)
        replies: dict[str, bytes] = {}
        sizes: dict[str, tuple[int, ...]] = {}
        decoded: dict[str, Array] = {}
        for each in strategies:
            if each.codec is None:
                replies[each.name] = inference.reply(each.exit, each.name)
                continue
            if each.codec not in decoded:
                decoded[each.codec], size = inference.through_codec(each)
                others = gapped[each.codec].sizes(inference) if each.codec in gapped else ()
                sizes[each.codec] = (size, *others)
            replies[each.name] = model.finish_decoded(each, decoded[each.codec])
        yield frame.index, frame.stamp_ns, inference.frame_size, replies, sizes


class _GappedStreams:
    """For each gap beyond 1, as many streams as take every frame in turn."""

    def __init__(self, model: Model, codec: str) -> None:
        self._source, self._key = model.manifest.codecs[codec].source, model.coder(codec)
        self._turns = [itertools.cycle([model.encoder(codec) for _ in range(gap)]) for gap in GAPS[1:]]

    def sizes(self, inference: Inference) -> tuple[int, ...]:
        tensor = inference.tensor(self._source)
        return tuple(len(each.encode(tensor)) for each in (*map(next, self._turns), self._key))
