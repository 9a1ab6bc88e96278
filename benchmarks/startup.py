"""How soon `tandem --help` has ended, and how soon after `tandem launch vehicle` the first detection is read.

    python -m benchmarks.startup BUNDLE VIDEO [--rounds 15]

The camera runs before the launch does. They find each other by multicast, as by default, in a network namespace with no
route out. Each baseline is a Python that only imports the libraries that the job needs.
For a cold start the bundle, Tandem and those libraries are dropped from the kernel's page cache, but for the pages
that a running process maps, such as this one's of numpy, OpenCV and rclpy. Tandem keeps no cache of its own on a CPU.
"""

import argparse
import os
import random
import site
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from pathlib import Path

import tandem
from benchmarks import sandbox
from benchmarks.camera import Camera, camera_parser, own_ros, pictures_of
from benchmarks.markdown import print_table

COMMAND = [sys.executable, "-m", "tandem"]
LIBRARIES = (
    "import cv2, numpy, rclpy.node, sensor_msgs.msg, sys; sys.modules['openvino_telemetry'] = None; import openvino"
)
FOLDERS = (
    "av* constriction cryptography cv2 grpc numpy* opencv* openvino pydantic* rcl* ros_* tandem* typer yaml *_msgs"
)
PATIENCE_S = 120
ANNOUNCES_EVERY_S = 3  # the camera, on Fast DDS's defaults


def evict(folders: Iterable[Path]) -> None:
    """Drops their files from the page cache."""
    for path in (Path(parent, name) for folder in folders for parent, _, names in os.walk(folder) for name in names):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def ended_s(*command: str) -> float:
    """A command's time."""
    start_s = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start_s


def first_detection_s(camera: Camera, options: argparse.Namespace, folder: Path) -> float:
    """The time from starting the command until the camera has read an answer."""
    camera.play(random.randint(1, round(ANNOUNCES_EVERY_S * options.fps)))  # or the starts fall into step with that
    camera.heard_s.clear()
    start_s = time.perf_counter()
    command = [*COMMAND, "launch", "vehicle", f"bundle:={options.bundle}", f"state_folder:={folder}"]
    with subprocess.Popen(command, stdout=sys.stderr) as launch:
        while not camera.heard_s and launch.poll() is None and time.perf_counter() < start_s + PATIENCE_S:
            camera.send()
        launch.terminate()
    return min(camera.heard_s.values()) - start_s


def compared(
    own: Callable[[], float], baseline: Callable[[], float], before: Callable[[], None], rounds: int
) -> list[str]:
    """Tandem's median and worst time, and the baseline's median. They take turns."""
    times_s: tuple[list[float], list[float]] = [], []
    for _ in range(rounds):
        for job, taken_s in zip((own, baseline), times_s, strict=True):
            before()
            taken_s.append(job())
    return [f"{each:.2f}" for each in (statistics.median(times_s[0]), max(times_s[0]), statistics.median(times_s[1]))]


def main() -> None:
    """Prints the table."""
    parser = camera_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    sandbox.enter()
    sandbox.run("ip", "route", "add", "224.0.0.0/4", "dev", "lo")
    packages = Path(site.getsitepackages()[0])
    folders = [each for pattern in FOLDERS.split() for each in packages.glob(pattern)]
    cold = partial(evict, [*folders, Path(options.bundle), Path(tandem.__file__).parent])
    usage = partial(ended_s, *COMMAND, "--help"), partial(ended_s, sys.executable, "-c", "import typer")
    rows = [["`tandem --help`", 0.3, *compared(*usage, lambda: None, options.rounds)]]
    for name, reach, before in [
        ("First detection", "SUBNET", lambda: None),
        ("The same, cold", "SUBNET", cold),
        ("Warm, with discovery held to this machine", "LOCALHOST", lambda: None),
    ]:
        with (
            own_ros(ROS_AUTOMATIC_DISCOVERY_RANGE=reach) as folder,
            closing(Camera(pictures_of(options.video), options)) as camera,
        ):
            launch = partial(first_detection_s, camera, options, folder)
            imports = partial(ended_s, sys.executable, "-c", LIBRARIES)
            rows.append([name, 2, *compared(launch, imports, before, options.rounds)])
    print_table(["", "Target s", "Median s", "Worst s", "Importing the libraries, s"], rows)


if __name__ == "__main__":
    main()
