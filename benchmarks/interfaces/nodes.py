"""The nodes. Each starts alone, until it answers a service call, and then those of a launch work together."""

import itertools
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import rclpy
from rcl_interfaces.srv import ListParameters
from rclpy.node import Node

from benchmarks.camera import cpu_s, nodes_of, own_ros
from benchmarks.processes import peak_mb
from tandem.launching.description import NodeProcess
from tandem.launching.processes import Launch
from tandem.link import fleet
from tandem.replay.shaper import LOOPBACK, free_port
from tandem.sources.inputs import open_source
from tests.sources.bags import compressed, stamp_of, write_bag

FIGURES = ("Start s", "Start's CPU s", "Cores at work", "Peak MB")
_WORK_S = 12.0  # a whole segment of the uplink
_LOOK_S, _ASK_AGAIN_S, _PATIENCE_S = 0.05, 0.5, 300.0


def node_rows(bundle: Path, videos: Mapping[str, Path]) -> Iterator[list[str]]:
    """Each node's name, and its figures for each size."""
    rows: dict[str, list[str]] = defaultdict(list)
    with own_ros() as scratch:
        asker = rclpy.create_node("asker")
        for size, video in videos.items():
            for nodes in _launches(bundle, video, scratch / size):
                for name, figures in _figures(asker, nodes).items():
                    rows[name] += figures
    for name, figures in rows.items():
        yield [f"`{name}`", *figures]


def _launches(bundle: Path, video: Path, folder: Path) -> Iterator[list[NodeProcess]]:
    """A fleet of one vehicle, whose cloud waits for its first window; a bag's replay; and the highway."""
    (store := folder / "store").mkdir(parents=True)
    edge, address = fleet.init(folder / "fleet"), f"{LOOPBACK}:{free_port()}"
    (params := folder / "loop.yaml").write_text("/**/camera_driver: {ros__parameters: {loop: true}}")
    vehicle = {"edge": address, "max_exit": "exit1", "camera": video, "params": params, "state_folder": folder / "car"}
    shared = {"bundle": bundle, "store": store}
    nodes = [
        *nodes_of("cloud", **shared, credentials=folder / "fleet/cloud", keep_days=1),
        *nodes_of("edge", **shared, credentials=edge, listen=address, state_folder=folder / "edge"),
        *nodes_of("record", out=folder / "record.jsonl"),
        *nodes_of("depth"),
        *nodes_of("vehicle", **shared, **vehicle, credentials=fleet.enrol(folder / "fleet", "car")),
    ]
    yield sorted(nodes, key=lambda each: each.name == "camera_driver")
    frames = enumerate(itertools.islice(open_source(video).frames(), 100))
    messages = (("/image", stamp_of(at), compressed(each.image, stamp_of(at), ".jpg", "jpeg")) for at, each in frames)
    yield nodes_of("replay", bag=write_bag(folder / "bag", messages), bundle=bundle, out=folder / "replayed")
    yield nodes_of("lane", listen=f"{LOOPBACK}:{free_port()}", state_folder=folder / "lane")[::-1]


def _figures(asker: Node, nodes: Sequence[NodeProcess]) -> dict[str, list[str]]:
    starts, pids, work = {}, {}, {}
    with ExitStack() as stack:
        for node in nodes:
            known, start_s = _services(asker), time.monotonic()
            launch = stack.enter_context(Launch([node], sys.stderr.buffer))
            _wait_until_it_spins(asker, launch, known)
            pids[node.name] = launch.pid(node.name)
            starts[node.name] = [f"{time.monotonic() - start_s:.1f}", f"{cpu_s(pids[node.name]):.1f}"]
        start_s, before_s = time.monotonic(), {name: cpu_s(pid) for name, pid in pids.items()}
        while time.monotonic() < start_s + _WORK_S:
            time.sleep(10 * _LOOK_S)
            for name, pid in pids.items():
                with suppress(IndexError):  # it has ended, and its last figures stand
                    cores = (cpu_s(pid) - before_s[name]) / (time.monotonic() - start_s)
                    work[name] = [f"{cores:.2f}", f"{peak_mb(pid):,.0f}"]
    while _services(asker) and time.monotonic() < start_s + _PATIENCE_S:  # or the next nodes wouldn't seem new
        time.sleep(_LOOK_S)
    return {name: starts[name] + work.get(name, ["", ""]) for name in pids}


def _services(asker: Node) -> set[str]:
    names = (name for name, _ in asker.get_service_names_and_types())
    return {each for each in names if each.startswith("/tandem/") and each.endswith("/list_parameters")}


def _wait_until_it_spins(asker: Node, launch: Launch, known: set[str]) -> None:
    end_s = time.monotonic() + _PATIENCE_S
    while not (new := _services(asker) - known):
        assert launch.watch() and time.monotonic() < end_s, "a node didn't start"
        time.sleep(_LOOK_S)
    client, replies = asker.create_client(ListParameters, min(new)), []
    while not any(each.done() for each in replies):  # a call is lost until both sides have found each other
        assert launch.watch() and time.monotonic() < end_s, "a node didn't answer"
        if client.wait_for_service(_ASK_AGAIN_S):
            replies.append(client.call_async(ListParameters.Request()))
            rclpy.spin_until_future_complete(asker, replies[-1], timeout_sec=_ASK_AGAIN_S)
    asker.destroy_client(client)
