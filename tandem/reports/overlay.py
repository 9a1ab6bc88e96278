"""Boxes and a caption, drawn on a picture."""

import math
import zlib

import cv2
import numpy as np

from tandem.core.answers import Detections
from tandem.core.frame import Image

_Colour = tuple[int, int, int]  # BGR
_Rectangle = tuple[int, int, int, int]  # left, top, right, bottom

# All are light, so that black text reads on them.
_PALETTE: tuple[_Colour, ...] = (
    (60, 220, 255),
    (255, 200, 90),
    (110, 230, 120),
    (50, 160, 255),
    (235, 150, 255),
    (220, 240, 130),
    (140, 140, 255),
    (255, 170, 185),
)
_ROAD_USERS = ("person", "car", "bicycle", "truck", "bus", "motorcycle")  # these never share a colour
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_MIN_FONT_SCALE = 0.38
_MAX_HIDDEN_SHARE = 0.25  # of any box, by a name


def draw(image: Image, detections: Detections, caption: str = "") -> Image:
    """A copy of the picture with every box. Names go to the best boxes first, where they hide no name or object."""
    canvas = image.copy()
    height, width = canvas.shape[:2]
    side_px = math.sqrt(width * height)
    font_scale = max(_MIN_FONT_SCALE, side_px / 1700)
    found = detections[np.flatnonzero(np.isfinite(detections.xyxy).all(1))]
    found = found[np.argsort(-found.scores, kind="stable")]
    corners = np.rint(found.xyxy.clip(0, [width - 1, height - 1] * 2)).astype(int).tolist()
    ids = [""] * len(found) if found.track_ids is None else [f" #{each}" for each in found.track_ids.tolist()]
    notes = [f"{track} {score:.2f}" for track, score in zip(ids, found.scores.tolist(), strict=True)]
    boxes = list(zip(corners, found.names, notes, strict=True))
    for (left, top, right, bottom), name, _ in reversed(boxes):
        cv2.rectangle(canvas, (left, top), (right, bottom), colour_of(name), max(1, round(side_px / 360)))

    taken = _draw_caption(canvas, caption, font_scale * 1.25)
    for (left, top, _, bottom), name, note in boxes:
        text = name + note
        tag_width, tag_height = _tag_size(text, font_scale)
        x = max(0, min(left, width - tag_width))
        for y in (top - tag_height, bottom, top):  # above the box, below it, inside it
            place = (x, y, x + tag_width, y + tag_height)
            is_free = 0 <= y <= height - tag_height and not any(_share_hidden(each, place) for each in taken)
            if is_free and all(_share_hidden(each, place) <= _MAX_HIDDEN_SHARE for each in corners):
                _draw_tag(canvas, text, place, font_scale, _BLACK, colour_of(name))
                taken.append(place)
                break
    return canvas


def colour_of(name: str) -> _Colour:
    """A class's colour, the same in every bundle and run."""
    return _PALETTE[_ROAD_USERS.index(name) if name in _ROAD_USERS else zlib.crc32(name.encode()) % len(_PALETTE)]


def _draw_caption(canvas: Image, caption: str, font_scale: float) -> list[_Rectangle]:
    """Draws the caption at the top left, wrapped to the picture's width, and gives the places that it took."""
    lines: list[str] = []
    for paragraph in caption.splitlines():
        first, *others = paragraph.split(" ")
        lines.append(first)
        for word in others:
            if _tag_size(f"{lines[-1]} {word}", font_scale)[0] <= canvas.shape[1]:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
    places = []
    for number, line in enumerate(lines):
        width, height = _tag_size(line, font_scale)
        places.append((0, number * height, width, (number + 1) * height))
        _draw_tag(canvas, line, places[-1], font_scale, _WHITE, _BLACK)
    return places


def _tag_size(text: str, font_scale: float) -> tuple[int, int]:
    (width, _), _ = cv2.getTextSize(text, _FONT, font_scale, _stroke_px(font_scale))
    return width + round(12 * font_scale), round(38 * font_scale)


def _draw_tag(canvas: Image, text: str, place: _Rectangle, font_scale: float, ink: _Colour, ground: _Colour) -> None:
    left, top, right, bottom = place
    cv2.rectangle(canvas, (left, top), (right - 1, bottom - 1), ground, cv2.FILLED)
    origin = (left + round(6 * font_scale), top + round(27 * font_scale))
    cv2.putText(canvas, text, origin, _FONT, font_scale, ink, _stroke_px(font_scale), cv2.LINE_AA)


def _stroke_px(font_scale: float) -> int:
    return max(1, round(1.6 * font_scale))


def _share_hidden(box: _Rectangle, tag: _Rectangle) -> float:
    width, height = min(box[2], tag[2]) - max(box[0], tag[0]), min(box[3], tag[3]) - max(box[1], tag[1])
    return width * height / ((box[2] - box[0]) * (box[3] - box[1])) if width > 0 and height > 0 else 0.0
