"""CPU time and added memory of each job at its usual size, and at ten times that.

    python -m benchmarks.scale BUNDLE VIDEO [--only SECTION]... [--fps 1]

The sections are drive, bucket, vehicles, objects and pixels. Each job runs on one thread, in a process of its own.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2

from benchmarks.markdown import print_table
from benchmarks.scale import bucket, drive, objects, pixels, vehicles
from benchmarks.scale.measuring import Section, Trial, run

SECTIONS = {each.__name__.rpartition(".")[2]: each.SECTION for each in (drive, bucket, vehicles, objects, pixels)}


def rows_of(section: Section, sizes: tuple[int, int], options: argparse.Namespace) -> Iterator[list[str]]:
    """Each job's figures at both sizes."""
    with tempfile.TemporaryDirectory(prefix="scale") as scratch:
        given = (str(Path(options.bundle).resolve()), options.video, options.fps)
        trials = [Trial(*given, size, Path(scratch, str(size))) for size in sizes]
        for trial in trials:
            trial.folder.mkdir()
            if section.prepare:
                run(section.prepare, trial)
        for name in (each for each in section.jobs if options.job in each):
            small, large = (run(section.jobs[name], each) for each in trials)
            times = f"{small.cpu_s:.3f}", f"{large.cpu_s:.3f}", f"{large.cpu_s / small.cpu_s:.1f}"
            remark = "; ".join(dict.fromkeys([small.remark, large.remark]))
            yield [name, *times, f"{small.memory_mb:.0f}", f"{large.memory_mb:.0f}", remark]


def main() -> None:
    """Prints a table for each section."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle")
    parser.add_argument("video")
    parser.add_argument("--only", action="append", choices=SECTIONS)
    parser.add_argument("--job", default="", help="only the jobs whose names hold this")
    parser.add_argument("--fps", type=int, default=1, help="of the long drive")
    parser.add_argument("--quick", action="store_true", help="small sizes, to show that it runs")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    cv2.setNumThreads(0)
    for section in (SECTIONS[each] for each in options.only or SECTIONS):
        small, large = sizes = section.quick_sizes if options.quick else section.sizes
        head = [f"{small:,} and {large:,} {section.unit}", "CPU s", "CPU s", "Times", "MB", "MB", "Remark"]
        print_table(head, rows_of(section, sizes, options))


if __name__ == "__main__":
    main()
