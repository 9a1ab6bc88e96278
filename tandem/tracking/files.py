"""Boxes by frame, from MOTChallenge text or a `tandem detect` list, and tracks as MOTChallenge text."""

import math
import re
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.core.frame import Array
from tandem.core.text_files import read_text
from tandem.scoring.label_formats import MAX_BOXES, MAX_LABEL_BYTES, CocoDataSet, parse_labels

LIST_MIN_SCORE = 0.5  # as in SORT's paper; a list goes down to 0.05
TEXT_CLASSES = ("",)  # MOTChallenge text names none
_MAX_FRAME = 2**53
_QUOTED_COMMA = re.compile(r'"([-\d.]+),([\d.]+)"')
_FORMAT = "Give MOTChallenge text (frame, id, left, top, width, height, score), or a list that `tandem detect` wrote."


def read_boxes(path: Path, min_score: float | None = None) -> dict[int, Detections]:
    """The boxes of each frame that the file names, in order. A list's frames get MOTChallenge's numbers, from 1."""
    text = read_text(path, "file of detections", MAX_LABEL_BYTES, "replace")
    if re.fullmatch(r"\s*(\[\s*\]\s*)?", text):
        return {}
    if re.match(r"\s*[\[{]", text):
        rows, classes = _list_rows(path, text)
        min_score = LIST_MIN_SCORE if min_score is None else min_score
    else:
        rows, classes = _text_rows(path, text), TEXT_CLASSES
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    numbers, starts = np.unique(rows[:, 0], return_index=True)
    frames = {}
    for number, own in zip(map(int, numbers), np.split(rows, starts[1:]), strict=False):
        kept = own if min_score is None else own[own[:, 5] >= min_score]
        if len(kept) > MAX_BOXES:
            raise InputError(f"Frame {number} of {path} has {len(kept)} boxes, over {MAX_BOXES}. Raise --min-score.")
        with np.errstate(all="ignore"):  # trackers pass over a box that isn't finite
            xyxy = np.hstack([kept[:, 1:3], kept[:, 1:3] + kept[:, 3:5]]).astype(np.float32)
            frames[number] = Detections(xyxy, kept[:, 5].astype(np.float32), kept[:, 6].astype(np.int64), classes)
    return frames


def every_frame(frames: dict[int, Detections], longest_gap: int) -> Iterator[tuple[int, Detections]]:
    """Those frames, and up to `longest_gap` empty ones in each gap. Boxes for only every nth frame leave no gap."""
    numbers = list(frames)
    period = math.gcd(*(each - numbers[0] for each in numbers)) or 1
    for number, following in zip(numbers, [*numbers[1:], 0], strict=False):
        yield number, frames[number]
        for empty in range(number + period, following, period)[:longest_gap]:
            yield empty, Detections.empty(frames[number].classes)


def write_tracks(file: TextIO, frames: Iterable[tuple[int, Detections]]) -> int:
    """Writes a line for each box, and gives the number of tracks."""
    ids: set[int] = set()
    for number, found in frames:
        assert found.track_ids is not None
        ids.update(found.track_ids.tolist())
        boxes = np.hstack([found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2], found.scores[:, None]]).tolist()
        for track, (left, top, width, height, score) in zip(found.track_ids.tolist(), boxes, strict=True):
            box = f"{left:.2f},{top:.2f},{width:.2f},{height:.2f}"
            file.write(f"{number},{track},{box},{score:.4g},-1,-1,-1\n")
    return len(ids)


def _list_rows(path: Path, text: str) -> tuple[Array, tuple[str, ...]]:
    entries = parse_labels(path, text)
    if isinstance(entries, CocoDataSet):
        raise InputError(f"{path} is a COCO data set, which has no scores. {_FORMAT}")
    values, labels = array("d"), dict[str, int]()
    for each in entries:
        if each.image_id >= _MAX_FRAME:
            raise InputError(f"{path} has an image_id that is no frame's index. Number the frames from 0.")
        values.extend((each.image_id + 1, *each.bbox, each.score, labels.setdefault(each.category, len(labels))))
    return np.frombuffer(values).reshape(-1, 7), tuple(labels)


def _text_rows(path: Path, text: str) -> Array:
    """Frame, left, top, width, height, score and label for each line. A title and a header may come first."""
    values = array("d")
    for number, line in enumerate(text.split("\n"), 1):
        fields = _fields(line)
        if not any(fields) or fields[0].startswith("#"):
            continue
        if not values and not any(re.fullmatch(r"[-+.\d][-+.\deE]*", each) for each in [fields[0], *fields[2:6]]):
            _check_header(path, fields)
            continue
        try:
            frame, left, top, width, height = map(float, [fields[0], *fields[2:6]])
            score = float(fields[6]) if any(fields[6:7]) else 1.0
            if not (frame.is_integer() and 0 <= frame < _MAX_FRAME):
                raise ValueError
        except ValueError:
            raise InputError(f"Line {number} of {path} is not a box: {line.strip()[:60]!r}. {_FORMAT}") from None
        values.extend((frame, left, top, width, height, score if math.isfinite(score) else 0.0, 0))
    if not values:
        raise InputError(f"No line of {path} is a box. {_FORMAT}")
    return np.frombuffer(values).reshape(-1, 7)


def _fields(line: str) -> list[str]:
    """A spreadsheet that separates by semicolons or tabs may write decimal commas."""
    line = line.strip().replace("\N{MINUS SIGN}", "-")
    if ";" in line or ("\t" in line and not re.search(r",\s|\s,", line) and line.count("\t") >= 5):
        fields = re.split("[;\t]", line.replace(",", "."))
    else:
        # A comma in a quoted number may set off thousands or decimals. It parts no fields, and makes the line no box.
        line = _QUOTED_COMMA.sub(r"\1?\2", line) if '"' in line else line
        fields = line.split("," if "," in line else None)
    return [each.strip().strip("\"'") for each in fields]


def _check_header(path: Path, fields: list[str]) -> None:
    """Refuses columns that are named, and plainly aren't in MOTChallenge's order."""
    names = [re.sub(r"[^a-z0-9]|^\W*b+(ox)?_", "", each.lower()) for each in fields]
    places = {"frame": 0, "id": 1, "left": 2, "x": 2, "top": 3, "y": 3, "width": 4, "w": 4, "height": 5, "h": 5}
    places |= dict.fromkeys(("x2", "xmax", "right"), -1)
    if len(names) >= 6 and any(places.get(name, place) != place for place, name in enumerate(names[:7])):
        raise InputError(f"The columns of {path} are {', '.join(fields[:7])}. {_FORMAT}")
