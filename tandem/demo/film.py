"""The demo's video: what the vehicle would see alone, beside what it published."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from tandem.core.answers import Detections
from tandem.core.frame import Image
from tandem.demo.drive import first_exit
from tandem.demo.plan import Plan
from tandem.demo.recording import Played
from tandem.reports.overlay import draw
from tandem.reports.video import VideoWriter
from tandem.runtime.detect import fitted_size, resize
from tandem.runtime.model import Model
from tandem.sources.playback import chosen_frames
from tandem.sources.source import Source
from tandem.vehicle.settings import VehicleSettings

_PANEL_PX = 720
_BORDER_PX = 4
_GREY, _GREEN, _AMBER, _RED = (90, 90, 90), (80, 200, 80), (0, 190, 255), (50, 50, 230)  # BGR


def write_film(path: Path, source: Source, plan: Plan, played: Sequence[Played], model: Model) -> None:
    """The published side's border is green for the edge's answer, amber for the vehicle's, and red during the cut."""
    exit_name, min_score = first_exit(model.bundle), VehicleSettings().min_score
    with VideoWriter(path, plan.playback.fps) as video:
        for frame, each in zip(chosen_frames(source, plan.playback), played, strict=False):
            height, width = frame.image.shape[:2]
            size = fitted_size((width, height), _PANEL_PX, _PANEL_PX)
            picture, scales = resize(frame.image, size), (size[0] / width, size[1] / height)
            alone = model.detect(frame.image, exit_name)
            caption = f"For comparison: the vehicle alone, at {exit_name}"
            left = _bordered(draw(picture, alone[alone.scores >= min_score].scaled(*scales), caption), _GREY)
            found = each.answer.detections if each.answer else Detections.empty(alone.classes)
            right = _bordered(draw(picture, found.scaled(*scales), _caption(each)), _colour(each))
            video.write(np.concatenate([left, right], axis=0 if width > 2 * height else 1))


def _caption(played: Played) -> str:
    link, answer = "link up" if played.link_is_up else "LINK CUT", played.answer
    if answer is None:
        return f"Not answered | {link}"
    strategy = answer.strategy if answer.answered_by == "edge" else answer.exit
    return (
        f"Published: answered by the {answer.answered_by.upper()} | {link}\n"
        f"{strategy} | {answer.bytes_sent} bytes sent | {answer.age_ms:.0f} ms"
    )


def _colour(played: Played) -> tuple[int, int, int]:
    if not played.link_is_up:
        return _RED
    return _GREEN if played.answer and played.answer.answered_by == "edge" else _AMBER


def _bordered(picture: Image, colour: tuple[int, int, int]) -> Image:
    side = _BORDER_PX
    return np.asarray(cv2.copyMakeBorder(picture, side, side, side, side, cv2.BORDER_CONSTANT, value=colour))
