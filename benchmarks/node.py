"""The inference node's answers, latency, CPU a frame and memory for 720p, beside a peer's.

    python -m benchmarks.node BUNDLE VIDEO [--peer .venv-bench/bin/python] [--frames N] [--fps N]

This process is the camera. Latency runs from just before a frame is published until its detections have been read
here, so it holds both transports. The peer gets the same DDS profile and allocator settings as Tandem's node.
"""

import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from rclpy.qos import qos_profile_sensor_data

import tandem
from benchmarks.camera import RELIABLE, Camera, camera_parser, cpu_s, nodes_of, own_ros, pictures_of
from benchmarks.markdown import print_table
from benchmarks.processes import peak_mb
from tandem.launching.description import NodeProcess
from tandem.launching.processes import Launch
from tandem.launching.transport import fitted_profile, socket_limit_bytes


def stream(nodes: Sequence[NodeProcess], camera: Camera, frames: int) -> list[float]:
    """Starts the nodes, of which the first answers. Gives its answers, median and p99 ms, CPU ms a frame and MB."""
    with closing(camera), Launch(nodes, sys.stderr.buffer) as launch:
        camera.warm_up(launch)
        pid = launch.pid(nodes[0].name)
        before_s = cpu_s(pid)
        latencies_ms = camera.play(frames)
        cpu_ms = (cpu_s(pid) - before_s) * 1e3 / frames
        return [len(latencies_ms), *np.percentile(latencies_ms or [np.nan], [50, 99]), cpu_ms, peak_mb(pid)]


def main() -> None:
    """Prints the table."""
    parser = camera_parser(__doc__)
    parser.add_argument("--frames", type=int, default=600)
    parser.add_argument("--peer", metavar="PYTHON", help="the Python of peers.py's environment, to run plain_node.py")
    options = parser.parse_args()
    pictures, strategy = pictures_of(options.video), tandem.load(options.bundle).default_strategy.name
    with own_ros() as folder:
        own = nodes_of("vehicle", bundle=options.bundle, strategy=strategy, state_folder=folder)
        cases = {("Tandem", "reliable"): (own, RELIABLE), ("Tandem", "best effort"): (own, qos_profile_sensor_data)}
        if options.peer:
            command = [options.peer, str(Path(__file__).with_name("plain_node.py")), options.bundle, options.video]
            tuned = dict(own[0].environment) | fitted_profile(own[0].environment, socket_limit_bytes())
            cases["YOLO26n", "reliable"] = [NodeProcess("plain", command, tuned)], RELIABLE
        runs = {
            name: stream(nodes, Camera(pictures, options, qos), options.frames) for name, (nodes, qos) in cases.items()
        }

    print(f"{options.frames} frames of 720p {options.encoding} at {options.fps:g} fps, by {strategy}.")
    print(f"net.core.rmem_max is {socket_limit_bytes()}.\n")
    print_table(
        ["Node", "Publisher", "Frames answered", "Median ms", "p99 ms", "CPU ms a frame", "Peak MB"],
        [[*name, run[0], *(f"{ms:.1f}" for ms in run[1:4]), f"{run[4]:,.0f}"] for name, run in runs.items()],
    )
    if options.peer:
        median, p99 = np.divide(runs["Tandem", "reliable"], runs["YOLO26n", "reliable"])[1:3]
        print(f"Tandem takes {median:.2f} of the peer's median, and {p99:.2f} of its p99. The target is a third.")


if __name__ == "__main__":
    main()
