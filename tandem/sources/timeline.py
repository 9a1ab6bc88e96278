"""Where a video's frames are, found from its packets alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from tandem.core.frame import Array

_DURATION_SLACK_S = 0.25  # headers round, and may count a last frame whose packet states no duration


@dataclass(frozen=True, eq=False)
class Timeline:
    """A packet's number is its place among the video stream's packets that hold data."""

    count: int
    packets: int  # how many are whole
    is_cut_off: bool
    # These three are empty if the stamps can't tell the frames apart, as in a raw stream or joined recordings.
    pts: Array  # [count], rising
    first_packets: Array  # [count], the key frame from which each frame can be decoded
    own_packets: Array  # [count]

    @classmethod
    def scan(cls, container: InputContainer, stream: VideoStream) -> Timeline:
        """Reads a newly opened video to its end."""
        rows: list[tuple[int, bool, bool]] = []
        end_s, is_stamped, ends_broken, has_failed = 0.0, True, False, False
        try:
            for packet in container.demux():
                if packet.pts is not None and packet.time_base is not None:
                    end_s = max(end_s, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
                if packet.size:
                    ends_broken = packet.is_corrupt and packet.stream_index == stream.index
                    if packet.stream_index == stream.index:
                        is_stamped &= packet.pts is not None
                        rows.append((packet.pts or 0, packet.is_keyframe, packet.is_discard))
        except av.FFmpegError:
            has_failed = True
        if ends_broken:
            rows.pop()
        is_short = is_stamped and end_s < (container.duration or 0) / av.time_base - _DURATION_SLACK_S
        is_cut_off = has_failed or ends_broken or is_short

        pts, is_key, is_hidden = np.array(rows, np.int64).reshape(-1, 3).T
        keys = np.flatnonzero(is_key) if is_key.any() else np.arange(len(rows))[:1]
        shown = np.flatnonzero((is_hidden == 0) & (np.arange(len(rows)) >= keys.min(initial=len(rows))))
        if not (is_stamped and len(shown) and _gives_display_order(pts, keys, container.format.name, stream)):
            return cls(len(shown), len(rows), is_cut_off, pts[:0], pts[:0], pts[:0])
        shown = shown[pts[shown] >= pts[keys[0]]]  # earlier ones refer to a picture from before the file began
        shown = shown[np.argsort(pts[shown])]
        first_packets = keys[np.searchsorted(pts[keys], pts[shown], side="right") - 1]
        return cls(len(shown), len(rows), is_cut_off, pts[shown], first_packets, shown)

    def needed_packets(self, indices: Sequence[int]) -> Array:
        """For each packet, whether decoding those frames takes it."""
        if len(self.pts) == 0:
            return np.ones(self.packets, bool)
        changes = np.zeros(self.packets + 1, np.int64)
        np.add.at(changes, self.first_packets[list(indices)], 1)
        np.add.at(changes, self.own_packets[list(indices)] + 1, -1)
        return np.cumsum(changes[:-1]) > 0


def _gives_display_order(pts: Array, keys: Array, format_name: str, stream: VideoStream) -> bool:
    if format_name in ("avi", "asf") and stream.codec_context.has_b_frames:
        return False  # they store decoding order, from which FFmpeg only guesses stamps
    return len(np.unique(pts)) == len(pts) and bool((np.diff(pts[keys]) > 0).all())
