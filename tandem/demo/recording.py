"""What the recorder node heard, frame by frame."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tandem.core.answers import Detections


@dataclass(frozen=True)
class Answered:
    """A message on `detections`, with its report."""

    detections: Detections
    strategy: str
    exit: str
    answered_by: str
    fallback: str
    bytes_sent: int
    age_ms: float


@dataclass(frozen=True)
class Played:
    """One of the camera's frames."""

    link_is_up: bool
    answer: Answered | None


def count_frames(log: Path) -> int:
    """The camera's frames so far."""
    return log.read_bytes().count(b'"topic": "camera_info"')


def read_recording(log: Path, classes: tuple[str, ...], cut_ns: range) -> list[Played]:
    """The camera's frames in order. The link was down for those stamped within `cut_ns`."""
    heard: dict[str, dict[int, dict[str, Any]]] = {"camera_info": {}, "detections": {}, "report": {}}
    for line in log.read_text().splitlines():
        values = json.loads(line)
        topic, stamp_ns = values.pop("topic"), values.pop("stamp_ns")
        heard[topic][stamp_ns] = values

    def answer(stamp_ns: int) -> Answered | None:
        if stamp_ns not in heard["detections"] or stamp_ns not in heard["report"]:
            return None
        boxes = heard["detections"][stamp_ns]["boxes"]
        found = Detections(
            np.array([box["xyxy"] for box in boxes], np.float32).reshape(-1, 4),
            np.array([box["score"] for box in boxes], np.float32),
            np.array([classes.index(box["name"]) for box in boxes], np.int64),
            classes,
        )
        return Answered(found, **heard["report"][stamp_ns])

    return [Played(stamp_ns not in cut_ns, answer(stamp_ns)) for stamp_ns in heard["camera_info"]]
