"""The labelled samples as a COCO data set, for people to correct."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tandem.cloud.samples import Picture, list_samples, read_sample
from tandem.core.errors import InputError
from tandem.scoring.label_formats import model_mark
from tandem.storage.layout import SegmentName
from tandem.storage.retention import forgotten
from tandem.storage.store import Store
from tandem.training.settings import ROAD_USERS

IMAGES, LABELS = "images", "labels.json"


def export(
    store: Store,
    out: Path,
    classes: Sequence[str],
    min_score: float,
    vehicles: Sequence[str] | None = None,
    span_ms: tuple[int, int] = (0, 10**13),
) -> tuple[int, int]:
    """Writes the samples of the segments that touch that time, whole or not at all. Gives the images and the boxes."""
    out = out.expanduser().resolve()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists and isn't an empty folder. Name a new one, so that no correction is lost.")
    samples = [
        each
        for each in list_samples(store, forgotten(store))
        if not vehicles or each.name.vehicle in vehicles
        if each.name.end_ms >= span_ms[0] and each.name.start_ms <= span_ms[1]
    ]
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    ids: dict[str, int] = {}
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        staged = Path(scratch, "export")
        (staged / IMAGES).mkdir(parents=True)
        for sample in samples:
            for picture in read_sample(store, sample):
                _add_categories(ids, picture.truth.boxes.classes, classes)
                boxes = _boxes(picture, classes, min_score)
                name = f"{_stem(sample.name)}-{picture.index:05}{model_mark(boxes)}.jpg"
                (staged / IMAGES / name).write_bytes(picture.jpeg)
                width, height = picture.size
                images.append({"id": len(images) + 1, "file_name": name, "width": width, "height": height})
                for category, box in boxes:
                    place = {
                        "image_id": len(images),
                        "category_id": ids[category],
                        "bbox": box,
                        "area": box[2] * box[3],
                    }
                    annotations.append({"id": len(annotations) + 1, **place, "iscrowd": 0, "segmentation": []})
        if not images:
            raise InputError(
                f"The store {store.url} has no labelled samples to export. "
                "Check the store, the vehicles and the times, and that `tandem cloud` has finished a window."
            )
        unknown = [name for name in classes if name not in ids]
        if not ids or (unknown and tuple(classes) != ROAD_USERS):
            raise InputError(f"The oracle has no class {', '.join(unknown)}. Give its own names with --classes.")
        content = {
            "info": {"description": "Model-labelled by Tandem's oracle. No person has checked these boxes."},
            "licenses": [],
            "categories": [{"id": number, "name": name, "supercategory": ""} for name, number in ids.items()],
            "images": images,
            "annotations": annotations,
        }
        (staged / LABELS).write_text(json.dumps(content))
        staged.rename(out)
    return len(images), len(annotations)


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
