"""Bytes a frame at 95% of the uncoded AP50: each split beside low-latency H.264 and JPEG into the same network.

python -m benchmarks.coding BUNDLE DATA

AP50 is the mean of vehicles and people, against the oracle, over the last quarter of the drives of 10 fps or more.
Each pixel codec is given its best size and quality.
"""

import argparse
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

import tandem
from benchmarks.drives import SMOOTH_DRIVES, held_out, oracle_labels, video
from benchmarks.markdown import print_table
from tandem.coding.h264 import H264Coder, H264Decoder, H264Encoder
from tandem.coding.jpeg import JpegCoder
from tandem.core.answers import Detections
from tandem.core.frame import Image
from tandem.core.strategy import Strategy
from tandem.runtime.detect import fitted_size, resize
from tandem.runtime.model import Model
from tandem.scoring.precision import ROAD_GROUPS, ap50
from tandem.scoring.truth import Truth
from tandem.sources.inputs import open_source

KEPT_SHARE = 0.95
SCALES = (1.0, 0.75, 0.5)

Sample = tuple[Image, Truth]
Coded = Iterator[tuple[Image, int]]  # each picture after decoding, and its bytes


class Point(NamedTuple):
    """One setting of one codec."""

    bytes: float
    ap50: float
    setting: str


def through_jpeg(pictures: Sequence[Image], _fps: float, scale: float, quality: int) -> Coded:
    """JPEG with optimised Huffman tables."""
    coder = JpegCoder(pictures[0].shape[1], pictures[0].shape[0], quality, scale)
    for picture in pictures:
        payload = coder.encode(picture[None])
        yield coder.decode(payload)[0], len(payload)


def through_h264(pictures: Sequence[Image], fps: float, scale: float, crf: int) -> Coded:
    """x264 veryfast, zerolatency, in one slice, with a key frame every 30 and without its note of settings."""
    size = pictures[0].shape[1::-1]
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.width, encoder.height = sent_size = tuple(round(side * scale / 2) * 2 for side in size)
    encoder.pix_fmt, encoder.framerate, encoder.time_base = "yuv420p", Fraction(round(fps)), Fraction(1, round(fps))
    encoder.options = {"preset": "veryfast", "tune": "zerolatency", "crf": str(crf), "g": "30", "threads": "1"}
    for number, picture in enumerate(pictures):
        frame = av.VideoFrame.from_ndarray(cv2.resize(picture, sent_size, interpolation=cv2.INTER_AREA), "bgr24")
        frame.pts = number
        (packet,) = encoder.encode(frame)
        (decoded,) = decoder.decode(packet)
        notes = [unit for unit in bytes(packet).split(b"\0\0\1")[1:] if unit[0] & 0x1F == 6]
        restored = cv2.resize(decoded.to_ndarray(format="bgr24"), size, interpolation=cv2.INTER_CUBIC)
        yield restored, packet.size - sum(len(unit) + 3 for unit in notes)


def through_own_h264(pictures: Sequence[Image], _fps: float, scale: float, qp: int) -> Coded:
    """H.264 as a vehicle sends it, with one key frame."""
    coder = H264Coder(pictures[0].shape[1], pictures[0].shape[0], qp, scale)
    encoder, decoder = H264Encoder(coder), H264Decoder(coder)
    for picture in pictures:
        payload = encoder.encode(picture[None])
        yield decoder.decode(payload)[0], len(payload)


def streamed(model: Model, strategy: Strategy, frames: Sequence[Image]) -> list[tuple[Detections, int]]:
    """Each frame's boxes and bytes, as one unbroken stream whose key frame counts."""
    streams = model.streams()
    return [model.begin(each, streams).answer(strategy) for each in frames]


def bytes_at(points: Sequence[Point], wanted_ap50: float) -> float | None:
    """The fewest bytes that reach an AP50, interpolated in the logarithm along the best settings; None if none does."""
    below = None
    for point in sorted(points):
        if point.ap50 >= wanted_ap50:
            if below is None:
                return point.bytes
            share = (wanted_ap50 - below.ap50) / (point.ap50 - below.ap50)
            return below.bytes * math.exp(share * math.log(point.bytes / below.bytes))
        if below is None or point.ap50 > below.ap50:
            below = point
    return None


def print_comparison(points: dict[str, list[Point]], wanted_ap50: float) -> None:
    """The bytes that each codec needs for an AP50."""
    needed, rows = {name: bytes_at(each, wanted_ap50) for name, each in points.items()}, []
    for name, size in needed.items():
        ratios = [f"{needed[rival] / size:.1f}x" if size and needed[rival] else "-" for rival in ("H.264", "JPEG")]
        rows.append([name, f"{size:,.0f}" if size else "not reached", *ratios])
    print_table(["Codec", f"Bytes at AP50 {wanted_ap50:.3f}", "Fewer than H.264", "Fewer than JPEG"], rows)


def print_streams(model: Model, strategies: Iterable[Strategy], drives: Sequence[Sequence[Sample]]) -> None:
    """What coding a frame by the one before saves, and the coder's time, without the network that feeds it."""

    def row(strategy: Strategy) -> list[str]:
        figures = []
        for drive in drives:
            streams = model.streams()
            for image, _ in drive:
                alone, work = model.begin(image), model.begin(image, streams)
                sizes = len(alone.encode(strategy)), len(work.encode(strategy))
                figures.append((*sizes, work.step_ms[f"encode:{strategy.codec}"]))
        (key_bytes, stream_bytes, _), encode_ms = np.mean(figures, 0), np.median(figures, 0)[2]
        saved = 1 - stream_bytes / key_bytes
        return [strategy.name, f"{key_bytes:,.0f}", f"{stream_bytes:,.0f}", f"{saved:.0%}", f"{encode_ms:.2f}"]

    print_table(["Strategy", "Bytes of a key frame", "In a stream", "Saved", "The coder's ms"], map(row, strategies))


def smooth_drives(data: Path, frames: int | None, names: Sequence[str] = SMOOTH_DRIVES) -> dict[str, list[Sample]]:
    """The last quarter of each, or its first frames, with the oracle's boxes."""
    return {each: list(held_out(video(data, each), oracle_labels(data, each), frames)) for each in names}


def measure(model: Model, data: Path, drives: Sequence[Sequence[Sample]]) -> tuple[float, dict[str, list[Point]]]:
    """The uncoded AP50, and each codec's points."""
    task, whole = model.manifest.task, next(each.tail for each in model.manifest.strategies if each.tail)
    rates_fps = [open_source(video(data, each)).fps or 0 for each in SMOOTH_DRIVES]
    samples = [sample for drive in drives for sample in drive]

    def point(results: Sequence[tuple[Detections, int]], setting: str) -> Point:
        scores = ap50([answer for answer, _ in results], [truth for _, truth in samples], ROAD_GROUPS)
        return Point(statistics.fmean(size for _, size in results), statistics.fmean(scores.values()), setting)

    def pixel_point(through: Callable[[Sequence[Image], float], Coded], setting: str) -> Point:
        results = []
        for drive, fps in zip(drives, rates_fps, strict=True):
            source_size = drive[0][0].shape[1::-1]
            size = fitted_size(source_size, task.width, task.height)
            for picture, sent in through([resize(image, size) for image, _ in drive], fps):
                found = model.detect(picture, whole)
                results.append((found.scaled(source_size[0] / size[0], source_size[1] / size[1]), sent))
        return point(results, setting)

    points: dict[str, list[Point]] = {}
    for strategy in (each for each in model.manifest.strategies if each.kind == "split"):
        results = [each for drive in drives for each in streamed(model, strategy, [image for image, _ in drive])]
        points.setdefault(strategy.name.partition("-")[0], []).append(point(results, strategy.name))
    points["H.264"] = [
        pixel_point(partial(through_h264, scale=scale, crf=crf), f"x{scale} crf {crf}")
        for scale, crf in product(SCALES, (20, 24, 27, 30, 33, 37))
    ]
    points["H.264"] += [
        pixel_point(partial(through_own_h264, scale=scale, qp=qp), f"x{scale} qp {qp}")
        for scale, qp in product(SCALES[:2], (27, 30, 33, 36))
    ]
    points["JPEG"] = [
        pixel_point(partial(through_jpeg, scale=scale, quality=quality), f"x{scale} q {quality}")
        for scale, quality in product(SCALES, (10, 15, 22, 32, 50, 75))
    ]
    return point([(model.detect(image, whole), 0) for image, _ in samples], "uncoded").ap50, points


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--frames", type=int, help="cut each drive short, for a try")
    options = parser.parse_args()
    model, drives = tandem.load(options.bundle), list(smooth_drives(options.data, options.frames).values())
    uncoded, points = measure(model, options.data, drives)
    rows = ([name, p.setting, f"{p.bytes:,.0f}", f"{p.ap50:.3f}"] for name in points for p in sorted(points[name]))
    print_table(["Codec", "Setting", "Bytes", "AP50"], rows)
    print(f"Uncoded, the AP50 is {uncoded:.3f}.\n")
    print_comparison(points, KEPT_SHARE * uncoded)
    print_streams(model, (each for each in model.manifest.strategies if each.kind == "split"), drives)


if __name__ == "__main__":
    main()
