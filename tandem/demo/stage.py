"""A fleet of one vehicle on this machine: its keys, its store, and the launch files' nodes with the demo's settings."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import numpy as np
import yaml

from tandem.demo.plan import FPS, SEGMENT_FRAMES, WINDOW_SEGMENTS
from tandem.demo.settings import DemoSettings
from tandem.launching.description import find_launch_file, read_launch_file
from tandem.launching.isolation import isolated
from tandem.launching.processes import Launch
from tandem.link import fleet
from tandem.replay.shaper import LOOPBACK, Shaper, free_port
from tandem.replay.trace import Trace

UP_BPS, RTT_MS = 1.5e6, 20.0
DEADLINE_MS = 1000 / FPS
MIN_OBJECTS = 5  # the gate's 20 are for windows of ten times the frames
_STORE_KBPS = 20_000
# Of the minutes, for each of three windows. The first bundle is a quick one, since the vehicle is blind until then.
_FIRST_TRAINING_SHARE, _TRAINING_SHARE = 0.12, 0.31
_LABELS_A_MINUTE, _FEWEST_LABELS = 15, 24
_LONGEST_LABEL_S = 0.6


class Stage:
    """All that the nodes write is under `work`. They write their messages to `output`, and end with `stack`."""

    def __init__(self, settings: DemoSettings, work: Path, stack: ExitStack, output: IO[bytes]) -> None:
        self.store, self.candidates, self.heard = work / "store", work / "candidates", work / "heard.jsonl"
        self._settings, self._work, self._stack, self._output = settings, work, stack, output
        self._environment = isolated(os.environ) | {"ROS_LOG_DIR": str(work / "ros")}
        self._launches: dict[str, Launch] = {}
        self._edge_credentials = fleet.init(work / "fleet")
        self._edge_port = free_port()
        steady = Trace.of_rates("demo", np.array([0.0, 1.0]), np.array([UP_BPS]), is_synthetic=True)
        self.link = stack.enter_context(Shaper(self._edge_port, steady, RTT_MS))
        self.store.mkdir()
        bundle = settings.bundle and Path(settings.bundle).expanduser()
        self._model = {"bundle": bundle} if bundle else {"store": self.store}

    def start_edge(self, pretrained: bool) -> None:
        """In place of the one that runs."""
        self._start(
            "edge",
            listen=f"{LOOPBACK}:{self._edge_port}",
            credentials=self._edge_credentials,
            pretrained=self._settings.oracle if pretrained else "none",
            state_folder=self._work / "edge",
            workers=1,
            poll_s=0.5,
            **self._model,
        )

    def start_vehicle(self, camera: Path, max_exit: str) -> None:
        """With its camera, and the recorder."""
        self._start("record", out=self.heard, health="true")
        parameters = self._parameters(
            # It waits for inference, the uplink and the recorder, which joins once it hears the vehicle.
            camera_driver={"fps": FPS, "loop": True, "subscribers": 2 + ("store" in self._model)},
            # A short drive's frames are each played several times, which is no frozen camera.
            split_inference={"max_age_ms": 8000, "blind_after_ms": 10_000},
            uplink_compression={
                "fps": 2 * FPS,  # every frame, whatever its jitter
                "segment_s": (SEGMENT_FRAMES - 0.5) / FPS,
                "video_kbps": 600,  # the drive may be played faster than it was driven
                "preset": "veryfast",
                "parked_after_s": 0,
                "keep_free_mb": 0,
            },
            cloud_bridge={"update_every_s": 1},
        )
        self._start(
            "vehicle",
            camera=camera,
            edge=f"{LOOPBACK}:{self.link.port}",
            credentials=fleet.enrol(self._work / "fleet", "demo"),
            state_folder=self._work / "vehicle",
            keep_days=1,
            link_kbps=_STORE_KBPS,
            deadline_ms=DEADLINE_MS,
            max_exit=max_exit,
            params=parameters,
            **self._model,
        )

    def start_cloud(self) -> None:
        """It promotes each candidate that passes the gate."""
        minutes = self._settings.minutes
        frames = min(max(_FEWEST_LABELS, round(_LABELS_A_MINUTE * minutes)), WINDOW_SEGMENTS * SEGMENT_FRAMES)
        parameters = self._parameters(
            oracle_retraining={
                "window_s": (WINDOW_SEGMENTS - 0.5) * SEGMENT_FRAMES / FPS,
                "window_frames": frames,
                "sampler": "periodic",  # it asks the oracle least
                "gap_s": 0.5,
                "labelling_s": frames * _LONGEST_LABEL_S,
                "first_training_s": _FIRST_TRAINING_SHARE * 60 * minutes,
                "training_s": _TRAINING_SHARE * 60 * minutes,
                "min_objects": MIN_OBJECTS,
                "poll_s": 1,
                "candidates": str(self.candidates),
            }
        )
        self._start(
            "cloud",
            store=self.store,
            credentials=self._work / "fleet" / fleet.CLOUD,
            keep_days=1,
            oracle=self._settings.oracle,
            promote="true",
            params=parameters,
        )

    def stop(self, name: str) -> None:
        """Ends the nodes of that launch file, if they run."""
        if launch := self._launches.pop(name, None):
            launch.stop()

    def watch(self) -> None:
        """NodeFailedError if a node has failed."""
        for each in self._launches.values():
            each.watch()

    def _start(self, name: str, /, **arguments: object) -> None:
        self.stop(name)
        texts = {key: str(value) for key, value in arguments.items()}
        nodes = read_launch_file(find_launch_file(name), texts, self._environment)
        self._launches[name] = self._stack.enter_context(Launch(nodes, self._output))

    def _parameters(self, **by_node: dict[str, object]) -> Path:
        path = self._work / f"{next(iter(by_node))}.yaml"
        content = {f"/**/{node}": {"ros__parameters": values} for node, values in by_node.items()}
        path.write_text(yaml.safe_dump(content, allow_unicode=True, width=1 << 16), encoding="utf-8")
        return path
