"""Wall time, CPU time and peak memory of every command, the Python interface and every node.

    python -m benchmarks.interfaces BUNDLE DATA [--only PATTERN] [--sizes small large]

The small input is camvid_0016E5_15hz: 101 frames of 480x360. The large one is udacity_highway twice over at 1920x1080:
442 frames. Labels are made up, four a frame. What runs by the clock or for minutes is timed until its work starts.
The bridges to Gazebo and CARLA need their simulators, and are left out. `--only` picks rows, of which later ones read
what earlier ones wrote, and `nodes` picks the nodes.
"""

import argparse
import itertools
import re
import subprocess
import tempfile
from pathlib import Path

from benchmarks.interfaces.commands import command_rows
from benchmarks.markdown import print_table

# By size: the drive, and what FFmpeg makes of it.
INPUTS = {
    "small": ("camvid_0016E5_15hz", "-i {drive} -c copy"),
    "large": ("udacity_highway", "-stream_loop 1 -i {drive} -s 1920x1080 -preset ultrafast"),
}


def made_video(size: str, data: Path, folder: Path) -> Path:
    """The input of that size."""
    name, recipe = INPUTS[size]
    words = [word.format(drive=data / "drives" / f"{name}.mp4") for word in recipe.split()]
    subprocess.run(["ffmpeg", "-loglevel", "error", *words, video := folder / f"{size}.mp4"], check=True)
    return video


def main() -> None:
    """Prints a table of the commands, and one of the nodes."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=lambda text: Path(text).absolute())
    parser.add_argument("data", type=lambda text: Path(text).absolute(), help="laid out as drives.py says")
    parser.add_argument("--only", type=re.compile, default="")
    parser.add_argument("--sizes", nargs="+", choices=INPUTS, default=list(INPUTS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        videos = {size: made_video(size, options.data, Path(scratch)) for size in options.sizes}
        head = [f"{figure}, {size}" for size in videos for figure in ("Wall s", "CPU s", "Peak MB")]
        printed, checked = itertools.tee(command_rows(options.bundle, options.data, videos, options.only))
        print_table(["Command", *head], printed)
        if options.only.search("nodes"):
            from benchmarks.interfaces.nodes import FIGURES, node_rows  # only now: a child's peak includes ours

            head = [f"{figure}, {size}" for size in videos for figure in FIGURES]
            print_table(["Node", *head], node_rows(options.bundle, videos))
    if any("failed" in row for row in checked):
        raise SystemExit("A command failed.")


if __name__ == "__main__":
    main()
