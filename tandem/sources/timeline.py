"""Where a video's frames are, found from its packets alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.stream import VideoStream

from tandem.core.frame import Array

_DURATION_SLACK_S = 0.25  # headers round, and may count a last frame whose packet states no duration
_PROBED_FRAMES = 12
_PROBED_KEY_FRAMES = 5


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
        packets = _Packets(container, stream)
        total = len(packets.rows)
        pts, is_key, is_hidden = np.array(packets.rows, np.int64).reshape(-1, 3).T
        keys = np.flatnonzero(is_key) if is_key.any() else np.arange(total)[:1]
        shown = np.flatnonzero((is_hidden == 0) & (np.arange(total) >= keys.min(initial=total)))
        if not (len(shown) and packets.stamps_give_display_order(pts, keys)):
            return cls(len(shown), total, packets.is_cut_off, pts[:0], pts[:0], pts[:0])
        shown = shown[pts[shown] >= pts[keys[0]]]  # earlier ones refer to a picture from before the file began
        shown = shown[np.argsort(pts[shown])]
        if not packets.key_frames_stand_alone():
            keys = keys[:1]
        first_packets = keys[np.searchsorted(pts[keys], pts[shown], side="right") - 1]
        return cls(len(shown), total, packets.is_cut_off, pts[shown], first_packets, shown)

    def needed_packets(self, indices: Sequence[int]) -> Array:
        """For each packet, whether decoding those frames takes it."""
        if len(self.pts) == 0:
            return np.ones(self.packets, bool)
        changes = np.zeros(self.packets + 1, np.int64)
        np.add.at(changes, self.first_packets[list(indices)], 1)
        np.add.at(changes, self.own_packets[list(indices)] + 1, -1)
        return np.cumsum(changes[:-1]) > 0


class _Packets:
    """What a video's packets say of themselves, and a few of them to check that against."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self.rows: list[tuple[int, bool, bool]] = []  # pts, is a key frame, is hidden by an edit list
        self._format_name = container.format.name
        self._decoder = stream.codec_context
        self._is_stamped = True
        self._first: list[av.Packet[Any]] = []
        self._first_keys: list[av.Packet[Any]] = []
        end_s, ends_broken, has_failed = 0.0, False, False
        try:
            for packet in (each for each in container.demux() if each.size):
                if packet.pts is not None and packet.time_base is not None:
                    end_s = max(end_s, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
                ends_broken = packet.is_corrupt and packet.stream_index == stream.index
                if packet.stream_index == stream.index:
                    self._add(packet)
        except av.FFmpegError:
            has_failed = True
        if ends_broken:
            self.rows.pop()
        is_short = self._is_stamped and end_s < (container.duration or 0) / av.time_base - _DURATION_SLACK_S
        self.is_cut_off = has_failed or ends_broken or is_short

    def stamps_give_display_order(self, pts: Array, keys: Array) -> bool:
        """Whether sorting the packets by their stamps numbers the frames."""
        if not self._is_stamped or len(np.unique(pts)) < len(pts) or (np.diff(pts[keys]) < 0).any():
            return False
        if not self._decoder.has_b_frames:
            return True
        if self._format_name in ("avi", "asf"):
            return False  # they store decoding order, from which FFmpeg only guesses stamps
        if (np.diff(pts) < 0).any():
            return True
        # Frames may be reordered, and the stamps aren't: a raw stream copied into an mp4 has such stamps.
        shown_pts = [each.pts or 0 for each in self._decoded(self._first)]
        return shown_pts == sorted(shown_pts)

    def key_frames_stand_alone(self) -> bool:
        """False for H.264 with intra refresh, where a key frame only starts a picture that later frames complete."""
        if self._decoder.name != "h264":
            return True
        kinds = ([frame.pict_type for frame in self._decoded([packet])] for packet in self._first_keys[1:])
        return all(each == [PictureType.I] for each in kinds)

    def _add(self, packet: av.Packet[Any]) -> None:
        self._is_stamped &= packet.pts is not None
        self.rows.append((packet.pts or 0, packet.is_keyframe, packet.is_discard))
        if len(self._first) < _PROBED_FRAMES:
            self._first.append(packet)
        if packet.is_keyframe and not packet.is_discard and len(self._first_keys) < _PROBED_KEY_FRAMES:
            self._first_keys.append(packet)

    def _decoded(self, packets: Sequence[av.Packet[Any]]) -> list[av.VideoFrame]:
        try:
            return [frame for packet in [*packets, None] for frame in self._decoder.decode(packet)]
        except av.FFmpegError:
            return []
        finally:
            self._decoder.flush_buffers()
