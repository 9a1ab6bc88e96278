"""A fleet of real processes: a vehicle, its edge, the store and the cloud."""

import os
import random
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import yaml

from benchmarks.faults.bucket import Bucket
from benchmarks.faults.checks import edge_answer_after
from benchmarks.faults.journal import Journal, until
from benchmarks.faults.network import SERVERS, Network
from benchmarks.faults.releases import Releases
from benchmarks.faults.segments import Segments
from benchmarks.sandbox import children, disk
from tandem.bundle.folder import Bundle
from tandem.launching.isolation import isolated
from tandem.link import fleet
from tandem.link.credentials import AUTHORITY, CERTIFICATE, EDGE_NAME, KEY
from tandem.storage.retention import keep_days

VEHICLE = "car"
VEHICLE_NODES = ("split_inference", "strategy_selection", "camera_driver", "uplink_compression", "cloud_bridge")
_LAUNCH_OF = dict.fromkeys(VEHICLE_NODES, "vehicle") | {"edge_bridge": "edge", "oracle_retraining": "cloud"}
_LAUNCH_FILES = Path(__file__).parents[2] / "launch"
_EDGE_PORT = 7750
_STEADY_S = 3.0
_PARAMETERS = {  # the defaults but for these, which make things happen sooner
    "camera_driver": {"loop": True, "fps": 10},
    "uplink_compression": {"segment_s": 2, "parked_after_s": 0, "keep_free_mb": 0, "preset": "ultrafast"}
    | {"crf": 1, "video_kbps": 120, "max_raw_share": 1},  # so that an upload lasts long enough to be hit
    "cloud_bridge": {"update_every_s": 1, "link_kbps": 8000},
    "oracle_retraining": {"window_s": 6, "window_frames": 12, "gap_s": 0.2, "sampler": "periodic", "poll_s": 1}
    | {"steps": 1, "batch": 2, "whole_updates": "never", "judged_frames": 4, "replay_frames": 8},
}


class Rig:
    """Everything is started through its launch file, which alone starts a dead node again."""

    def __init__(self, bundle: Path, video: Path, minio: Path, out: Path, seed: int) -> None:
        self.journal, self.random, self.out = Journal(out / "journal.jsonl"), random.Random(seed), out
        self.folder = folder = disk(out / "scratch", 500)
        self.disk = disk(folder / "vehicle", 150)  # its state, home and temporary files
        self.network = Network(folder, self.journal, seed)
        self.bucket = Bucket(minio, folder, out / "store.log")
        keep_days(store := self.bucket.store, 30)
        self.fleet = folder / "fleet"
        fleet.init(self.fleet)
        self.credentials = shutil.copytree(fleet.enrol(self.fleet, VEHICLE), folder / "credentials")
        self._monitor = fleet.enrol(self.fleet, "monitor")
        first, state = Bundle.open(bundle, weights=True), self.disk / "state"
        self.releases = Releases(first, store, self.fleet, [state, folder / "edge"], self.journal, seed)
        self.segments = Segments(state / "spool" / VEHICLE / "uploads" / VEHICLE, store, self.journal)
        params, edge = folder / "params.yaml", f"{SERVERS}:{_EDGE_PORT}"
        params.write_text(
            yaml.safe_dump({f"/**/{node}": {"ros__parameters": its} for node, its in _PARAMETERS.items()})
        )
        # With one strategy for all frames the edge is always wanted, and each frame waits for it until its deadline.
        strategy = next(each.name for each in first.manifest.strategies if each.kind != "local")
        self._shared = {"bundle": bundle, "store": self.bucket.url}
        self._arguments = {
            "vehicle": {"credentials": self.credentials, "state_folder": state, "params": params}
            | {"camera": video, "edge": edge, "strategy": strategy},
            "edge": {"credentials": self.fleet / fleet.EDGE, "state_folder": folder / "edge"}
            | {"listen": edge, "poll_s": 1, "policy_every_s": 0},
            "cloud": {"credentials": self.fleet / fleet.CLOUD, "oracle": bundle, "params": params},
        }
        self._launchers: dict[str, subprocess.Popen[bytes]] = {}
        self._killed: dict[str, int] = {}
        self._start("vehicle", "witness", [f"{__package__}.witness", self.journal.path], HOME=str(folder))
        for core in sorted(os.sched_getaffinity(0))[:4]:
            self._start("edge", "canary", [f"{__package__}.canary", self.journal.path, core])

    def launch(self, name: str, **environment: str) -> None:
        """Starts `vehicle`, `edge` or `cloud`, and doesn't wait."""
        words = [f"{key}:={value}" for key, value in (self._shared | self._arguments[name]).items()]
        command = ["tandem", "launch", _LAUNCH_FILES / f"{name}.launch.yaml", *words]
        self._launchers[name] = self._start(name, name, command, **environment)

    def stop(self, name: str) -> None:
        """Ends a launch as Ctrl-C does, if it runs."""
        if launcher := self._launchers.pop(name, None):
            self.journal.note("ended", process=name)
            launcher.terminate()
            launcher.wait()

    def pid(self, node: str) -> int | None:
        """That of a live node."""
        found = children(self._launchers[_LAUNCH_OF[node]].pid)
        return next(
            (pid for pid, line in found.items() if f"/{node}\0" in line and pid != self._killed.get(node)), None
        )

    def kill(self, node: str) -> None:
        """With SIGKILL."""
        self._killed[node] = until(f"{node} is started again", lambda: self.pid(node))
        self.journal.note("ended", process=node)
        os.kill(self._killed[node], signal.SIGKILL)

    def cut_power(self) -> None:
        """Kills the vehicle's launcher and all its nodes at once."""
        launcher = self._launchers.pop("vehicle")
        self.journal.note("ended", process="vehicle")
        victims = [launcher.pid, *(nodes := children(launcher.pid)), *(its for each in nodes for its in children(each))]
        for number in (signal.SIGSTOP, signal.SIGKILL):  # or the nodes would be told that their launcher has gone
            for pid in victims:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
        launcher.wait()

    def await_working(self, *nodes: str) -> None:
        """Waits until each has been started, and does its job."""
        for node in nodes:
            until(f"{node} is started again", lambda node=node: self.pid(node))
        if "strategy_selection" in nodes:  # it speaks once, and may have done so by now
            ended = (each for each in self.journal["ended"] if each.process in ("strategy_selection", "vehicle"))
            since_s = max((each.at_s for each in ended), default=0)
            until("the requirements come", lambda: self.journal.first("requirements", since_s))
        if {"split_inference", "camera_driver"} & set(nodes):
            self.journal.expect("frames are answered", "frame")
            self.journal.note("seeing", at_s=self.journal.expect("frames are answered", "answer").at_s)
        for node in {"uplink_compression", "cloud_bridge"} & set(nodes):
            self.journal.expect(f"{node} works", "status", lambda it, node=node: it.node == node)
        if "edge_bridge" in nodes:
            until("the edge serves", self._edge_serves)

    def recovered(self, cause: str) -> None:
        """Notes that nothing keeps the vehicle from its edge any more, and waits until that answers."""
        self.journal.note("recovery", cause=cause, at_s=(now_s := time.monotonic()))
        until("the edge answers", lambda: edge_answer_after(self.journal, now_s))

    def check_edge_in_use(self) -> None:
        """On a good link, the edge must answer most frames."""
        since_s = time.monotonic()
        time.sleep(_STEADY_S)
        answerers = [each.by for each in self.journal["report"] if each.at_s > since_s]
        if (count := answerers.count("edge")) <= len(answerers) / 2:
            self.journal.note("fault", check="slow", text=f"the edge answered {count} of {len(answerers)} frames")

    def _edge_serves(self) -> object:
        tls = ssl.create_default_context(cafile=self._monitor / AUTHORITY)
        tls.load_cert_chain(self._monitor / CERTIFICATE, self._monitor / KEY)
        tls.set_alpn_protocols(["h2"])
        with suppress(OSError), socket.create_connection((SERVERS, _EDGE_PORT), 5) as plain:
            return tls.wrap_socket(plain, server_hostname=EDGE_NAME).recv(1)

    def _start(self, machine: str, log: str, words: list[object], **changes: str) -> subprocess.Popen[bytes]:
        is_vehicle = machine == "vehicle"
        environment = isolated(os.environ) | {"ROS_DOMAIN_ID": str(list(self._arguments).index(machine))}
        environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"  # ROS's default, which reaches nothing from here
        if machine != "cloud":  # whose home may hold a backbone
            environment |= dict.fromkeys(["HOME", "TMPDIR"], str(self.disk if is_vehicle else self.folder))
        environment |= {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", **changes}
        command = [*self.network.in_vehicle * is_vehicle, sys.executable, "-m", *map(str, words)]
        with (self.out / f"{log}.log").open("ab") as output:
            return subprocess.Popen(command, env=environment, stdout=output, stderr=output, start_new_session=True)
