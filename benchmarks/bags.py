"""Times `tandem detect` on bags beside the same frames as a video, and the reading of a few chosen frames.

python -m benchmarks.bags VIDEO BUNDLE [--frames 50 600]
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2

from benchmarks.markdown import print_table
from benchmarks.processes import cost_of
from tandem.core.frame import Image
from tandem.reports.video import VideoWriter
from tandem.sources.inputs import open_source
from tests.sources.bags import compressed, raw, stamp_of, write_bag

SIZE, FPS, CHOSEN = (1280, 720), 15, 10
JPEG = partial(compressed, suffix=".jpg", layout="jpeg")
BAGS = {  # form, storage, packing
    "mcap, bgr8": (raw, "MCAP", "NONE"),
    "db3, bgr8": (raw, "SQLITE3", "NONE"),
    "mcap zstd, bgr8": (raw, "MCAP", "STORAGE"),
    "mcap, JPEG": (JPEG, "MCAP", "NONE"),
    "db3.zstd, JPEG": (JPEG, "SQLITE3", "FILE"),
}


def pictures(video: Path, count: int) -> Iterator[Image]:
    """The video's frames at SIZE, over and over."""
    source = open_source(video)
    frames = itertools.chain.from_iterable(source.frames() for _ in itertools.count())
    return (cv2.resize(each.image, SIZE) for each in itertools.islice(frames, count))


def write(kind: str, video: Path, count: int, folder: Path) -> Path:
    """An input of that kind."""
    if kind not in BAGS:
        with VideoWriter(folder / "drive.mp4", FPS) as writer:
            for each in pictures(video, count):
                writer.write(each)
        return folder / "drive.mp4"
    form, storage, packing = BAGS[kind]
    messages = (("/image", stamp_of(at), form(each, stamp_of(at))) for at, each in enumerate(pictures(video, count)))
    return write_bag(folder / "drive", messages, storage, packing)


def measure(path: Path, bundle: Path, count: int) -> list[str]:
    """The input's size, what `detect` takes, and the time to open it and read CHOSEN frames."""
    size = sum(each.stat().st_size for each in path.parent.rglob("*"))
    cost = cost_of("detect", path, "--bundle", bundle, "--out", path.with_name("out.json"), "--threads", "1")
    start_s = time.monotonic()
    assert len(list(open_source(path).frames([each * count // CHOSEN for each in range(CHOSEN)]))) == CHOSEN
    chosen_s = time.monotonic() - start_s
    return [f"{size / 1e6:,.0f}", f"{cost.wall_s:.1f}", f"{cost.cpu_s:.1f}", f"{cost.peak_mb:.0f}", f"{chosen_s:.2f}"]


def main() -> None:
    """Prints one row for each kind of input and length."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--frames", type=int, nargs="+", default=[50, 600], help=f"each at least {CHOSEN}")
    options = parser.parse_args()
    rows = []
    for count, kind in itertools.product(options.frames, ["H.264 video", *BAGS]):
        with tempfile.TemporaryDirectory() as folder:
            path = write(kind, options.video, count, Path(folder))
            rows.append([kind, str(count), *measure(path, options.bundle, count)])
    print_table(["Input", "Frames", "MB", "Wall s", "CPU s", "Peak MB", f"{CHOSEN} chosen frames, s"], rows)


if __name__ == "__main__":
    main()
