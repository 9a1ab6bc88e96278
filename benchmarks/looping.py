"""A long video from a short clip, which is encoded once."""

from collections.abc import Iterable
from pathlib import Path

import av

from tandem.core.frame import Image
from tandem.reports.video import VideoWriter


def write_loop(images: Iterable[Image], fps: int, laps: int, out: Path) -> None:
    """Writes the pictures that many times over, as H.264."""
    with VideoWriter(clip := out.with_stem("clip"), fps) as writer:
        for image in images:
            writer.write(image)
    with av.open(clip) as source, av.open(out, "w") as target:
        original = source.streams.video[0]
        stream, lap_ticks = target.add_stream_from_template(original), original.frames / fps / original.time_base
        for shift in (round(lap * lap_ticks) for lap in range(laps)):
            source.seek(0)
            for packet in (each for each in source.demux(original) if each.size):
                packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                target.mux(packet)
    clip.unlink()
