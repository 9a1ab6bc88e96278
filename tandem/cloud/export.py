"""The labelled samples as a COCO data set, for people to correct."""

import functools
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tandem.cloud.samples import Picture, list_samples, read_sample
from tandem.core.errors import InputError
from tandem.scoring.class_names import map_classes
from tandem.scoring.label_formats import model_mark
from tandem.storage.layout import SegmentName
from tandem.storage.retention import forgotten
from tandem.storage.store import Store
from tandem.training.settings import ROAD_USERS

HELD_OUT = "held_out"  # a folder with the same layout, for the frames that the gate judges on
IMAGES, LABELS = "images", "labels.json"
_HELD_OUT_MARK = "-held-out"
_EXPORTED = re.compile(rf"-\d{{13}}-[0-9a-f]{{8}}-\d{{5,}}({_HELD_OUT_MARK})?-model-[0-9a-f]{{8}}")


@dataclass
class DataSet:
    """The entries of one COCO file."""

    images: list[dict[str, Any]] = field(default_factory=list)
    annotations: list[dict[str, Any]] = field(default_factory=list)

    def add(self, name: str, size: tuple[int, int], boxes: Iterable[tuple[int, list[int]]]) -> None:
        """An image, with each box's category id."""
        self.images.append({"id": len(self.images) + 1, "file_name": name, "width": size[0], "height": size[1]})
        for category, box in boxes:
            place = {"image_id": len(self.images), "category_id": category, "bbox": box, "area": box[2] * box[3]}
            self.annotations.append({"id": len(self.annotations) + 1, **place, "iscrowd": 0, "segmentation": []})

    def text(self, ids: dict[str, int]) -> str:
        """The file, with those categories."""
        content = {
            "info": {"description": "Model-labelled by Tandem's oracle. No person has checked these boxes."},
            "licenses": [],
            "categories": [{"id": number, "name": name, "supercategory": ""} for name, number in ids.items()],
            "images": self.images,
            "annotations": self.annotations,
        }
        return json.dumps(content)


def export(
    store: Store,
    out: Path,
    classes: Sequence[str],
    min_score: float,
    vehicles: Sequence[str] | None = None,
    span_ms: tuple[int, int] = (0, 10**13),
) -> dict[Path, DataSet]:
    """Writes the samples of the segments that touch that time, whole or not at all. Gives each folder's content.

    With no `classes`, it takes those of the road users that the oracle knows.
    """
    out = out.expanduser().resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and isn't an empty folder. Name a new one, so that no correction is lost.")
    samples = [
        each
        for each in list_samples(store, forgotten(store))
        if not vehicles or each.name.vehicle in vehicles
        if each.name.end_ms >= span_ms[0] and each.name.start_ms <= span_ms[1]
    ]
    sets: dict[Path, DataSet] = defaultdict(DataSet)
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
                (staged / folder / IMAGES).mkdir(parents=True, exist_ok=True)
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
            (staged / folder / LABELS).write_text(content.text(ids))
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
