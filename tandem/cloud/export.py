"""The labelled samples as a COCO data set, for people to correct."""

import functools
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from tandem.cloud.samples import Picture, list_samples, read_sample
from tandem.core.errors import InputError
from tandem.scoring.class_names import map_classes
from tandem.scoring.label_formats import model_mark
from tandem.storage.layout import END_OF_TIME_MS, SegmentName
from tandem.storage.retention import forgotten
from tandem.storage.store import Store
from tandem.training.settings import ROAD_USERS

HELD_OUT = "held_out"  # a folder with the same layout, for the frames that the gate judges on
IMAGES, LABELS = "images", "labels.json"
_HELD_OUT_MARK = "-held-out"
_EXPORTED = re.compile(rf"-\d{{13}}-[0-9a-f]{{8}}-\d{{5,}}({_HELD_OUT_MARK})?-model-[0-9a-f]{{8}}")


class _Entries:
    """A JSON list that waits on disk, since a fleet's would fill the memory."""

    def __init__(self, path: Path) -> None:
        self._path, self._count = path, 0

    def __len__(self) -> int:
        return self._count

    def extend(self, entries: Iterable[dict[str, Any]]) -> None:
        """Gives each the next id."""
        with self._path.open("a") as file:
            for each in entries:
                self._count += 1
                file.write(", " * (self._count > 1) + json.dumps({"id": self._count, **each}))

    def copy(self, name: str, out: TextIO) -> None:
        """Writes them as a further member of an object."""
        with self._path.open() as file:
            out.write(f', "{name}": [')
            shutil.copyfileobj(file, out)
            out.write("]")


class DataSet:
    """The entries of one COCO file. It makes files whose names start with `scratch`."""

    def __init__(self, scratch: Path) -> None:
        self.images, self.annotations = (
            _Entries(scratch.with_suffix(".images")),
            _Entries(scratch.with_suffix(".boxes")),
        )

    def add(self, name: str, size: tuple[int, int], boxes: Iterable[tuple[int, list[int]]]) -> None:
        """An image, with each box's category id."""
        self.images.extend([{"file_name": name, "width": size[0], "height": size[1]}])
        plain = {"image_id": len(self.images), "iscrowd": 0, "segmentation": []}
        self.annotations.extend(
            {**plain, "category_id": kind, "bbox": box, "area": box[2] * box[3]} for kind, box in boxes
        )

    def write(self, path: Path, ids: dict[str, int]) -> None:
        """The file, with those categories."""
        head = {
            "info": {"description": "Model-labelled by Tandem's oracle. No person has checked these boxes."},
            "licenses": [],
            "categories": [{"id": number, "name": name, "supercategory": ""} for name, number in ids.items()],
        }
        with path.open("w") as file:
            file.write(json.dumps(head).removesuffix("}"))
            self.images.copy("images", file)
            self.annotations.copy("annotations", file)
            file.write("}")


def export(
    store: Store,
    out: Path,
    classes: Sequence[str],
    min_score: float,
    vehicles: Sequence[str] | None = None,
    span_ms: tuple[int, int] = (0, END_OF_TIME_MS),
) -> dict[Path, DataSet]:
    """Writes the samples of the segments that touch that time, whole or not at all. Gives each folder's content.

    With no `classes`, it takes those of the road users that the oracle knows.
    """
    out = out.expanduser().resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and isn't an empty folder. Name a new one, so that no correction is lost.")
    is_forgotten = forgotten(store)
    samples = [
        each
        for vehicle in sorted(set(vehicles or [""]))
        for each in list_samples(store, is_forgotten, vehicle)
        if each.name.end_ms >= span_ms[0] and each.name.start_ms <= span_ms[1]
    ]
    sets: dict[Path, DataSet] = {}
    paired: set[str] = set()
    ids: dict[str, int] = {}
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        staged = Path(scratch, "export")
        staged.mkdir(mode=0o700)  # the pictures show people
        for sample in samples:
            for picture in read_sample(store, sample):
                known = picture.truth.boxes.classes
                pairs = _pairs(tuple(classes) or ROAD_USERS, known)
                paired.update(name for name, partners in pairs.items() if partners)
                wanted = [partner for partners in pairs.values() for partner in partners]
                _add_categories(ids, known, wanted)
                boxes = _boxes(picture, wanted, min_score)
                folder, mark = (Path(HELD_OUT), _HELD_OUT_MARK) if picture.held_out else (Path(), "")
                name = f"{_stem(sample.name)}-{picture.index:05}{mark}{model_mark(boxes)}.jpg"
                if folder not in sets:
                    (staged / folder / IMAGES).mkdir(parents=True)
                    sets[folder] = DataSet(Path(scratch, f"entries{mark}"))
                (staged / folder / IMAGES / name).write_bytes(picture.jpeg)
                sets[folder].add(name, picture.size, [(ids[category], box) for category, box in boxes])
        if not sets:
            raise InputError(
                f"The store {store.url} has no labelled samples to export. "
                "Check the store, the vehicles and the times, and that `tandem cloud` has finished a window."
            )
        if unknown := [name for name in classes or (() if paired else ROAD_USERS) if name not in paired]:
            raise InputError(
                f"The oracle has no class {', '.join(unknown)}. "
                f"Give --classes from: {', '.join(name for name in known if name != 'N/A')}."
            )
        for folder, content in sets.items():
            content.write(staged / folder / LABELS, ids)
        staged.rename(out)
    return {out / folder: sets[folder] for folder in sorted(sets)}


def was_held_out(file_name: str) -> bool | None:
    """Whether the loop held out an exported image; None for any other file."""
    found = _EXPORTED.search(file_name)
    return bool(found[1]) if found else None


@functools.cache
def _pairs(asked: tuple[str, ...], known: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    return map_classes(asked, known).pairs


def _stem(name: SegmentName) -> str:
    return f"{name.vehicle}-{name.start_ms:013}-{name.token}"


def _add_categories(ids: dict[str, int], known: Sequence[str], wanted: Sequence[str]) -> None:
    """Keeps the oracle's ids, which are COCO's for DETR. Labelling tools take 0 for no class."""
    first = known[0] in wanted
    for name in wanted:
        if name in known and name not in ids:
            number = known.index(name) + first
            ids[name] = max(ids.values()) + 1 if number in ids.values() else number


def _boxes(picture: Picture, classes: Sequence[str], min_score: float) -> list[tuple[str, list[int]]]:
    found = picture.truth.boxes[picture.truth.boxes.scores >= min_score]
    corners = found.xyxy.round().astype(int).tolist()
    return [
        (name, [left, top, right - left, bottom - top])
        for name, (left, top, right, bottom) in zip(found.names, corners, strict=True)
        if name in classes and right > left and bottom > top
    ]
