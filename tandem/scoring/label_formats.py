"""The two kinds of label file: a COCO data set, and the list that `tandem detect` writes."""

import dataclasses
import difflib
import hashlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TextIO

from pydantic import ConfigDict, FailFast, Field, TypeAdapter, ValidationError, model_validator
from pydantic.dataclasses import dataclass

from tandem.core.answers import Detections
from tandem.core.errors import InputError, first_fault

MAX_LABEL_BYTES = 1 << 30
MAX_BOXES = 2000  # in a frame, since tracking and scoring weigh every pair

_ADVICE = "Give a COCO data set file, or a JSON list that `tandem detect` wrote."
_LIST_OPENING, _LIST_GAP = re.compile(r"\s*\[\s*(?=[^\s\]])"), re.compile(r"\s*,\s*")
_BATCH = 100
_SAME_KEY = 0.85  # `is_crowd` is `iscrowd`, and `weight` is not `height`
_CONFIG = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True)
_Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
_Length = Annotated[float, Field(ge=0, le=1e6)]
_Name = Annotated[str, Field(min_length=1)]
Box = tuple[_Coordinate, _Coordinate, _Length, _Length]  # left, top, width, height
ImageId = Annotated[int | str, Field(union_mode="left_to_right")]


@dataclass(config=_CONFIG, slots=True)
class Found:
    """An entry of a `tandem detect` file."""

    image_id: Annotated[int, Field(ge=0)]
    category: _Name
    category_id: int
    bbox: Box
    score: Annotated[float, Field(ge=0, le=1)]


@dataclass(config=_CONFIG, slots=True)
class CocoImage:
    """A labelled frame. Some tools write a size of 0 for one that they don't know."""

    id: ImageId
    file_name: str | None = None
    width: int | None = None
    height: int | None = None


@dataclass(config=_CONFIG, slots=True)
class CocoCategory:
    """A class."""

    id: int
    name: _Name


@dataclass(config=_CONFIG, slots=True)
class CocoAnnotation:
    """An object, or with `iscrowd` or `ignore` a region that isn't scored."""

    image_id: ImageId
    category_id: int
    bbox: Box
    iscrowd: bool | None = None
    ignore: bool | None = None


@dataclass(config=_CONFIG)
class CocoDataSet:
    """The parts of a COCO file that boxes need."""

    images: Annotated[list[CocoImage], Field(min_length=1), FailFast()]
    categories: Annotated[list[CocoCategory], Field(min_length=1), FailFast()]
    annotations: Annotated[list[CocoAnnotation], FailFast()]

    @model_validator(mode="after")
    def _ids_resolve(self) -> "CocoDataSet":
        images, categories = {each.id for each in self.images}, {each.id for each in self.categories}
        if len(images) < len(self.images) or len(categories) < len(self.categories):
            raise ValueError(f"two {'images' if len(images) < len(self.images) else 'categories'} have the same id")
        for number, each in enumerate(self.annotations):
            if each.image_id not in images:
                raise ValueError(f"annotations.{number} names image {each.image_id!r}, which `images` lacks")
            if each.category_id not in categories:
                raise ValueError(f"annotations.{number} names category {each.category_id}, which `categories` lacks")
        return self


def parse_labels(path: Path, text: str) -> CocoDataSet | Iterator[Found]:
    """The checked content of the text of a label file of either kind. A list has one entry or more."""
    if opening := _LIST_OPENING.match(text):
        return _listed(path, text, opening.end())
    with _refusing(path):
        content = json.loads(text)
        if not content or not isinstance(content, dict):
            raise InputError(f"{path} holds no labels. {_ADVICE}")
        _check_spelling(path, CocoDataSet, [content])
        for key, kind in (("images", CocoImage), ("categories", CocoCategory), ("annotations", CocoAnnotation)):
            _check_spelling(path, kind, content.get(key))
        return TypeAdapter(CocoDataSet).validate_python(content)


def _listed(path: Path, text: str, start: int) -> Iterator[Found]:
    """A batch is parsed and checked at a time, since an hour's boxes would take a gigabyte as Python objects."""
    entries, adapter = enumerate(_entries(text, start)), TypeAdapter(dict[int, Found])  # so a fault names its number
    with _refusing(path):
        while batch := dict(itertools.islice(entries, _BATCH)):
            _check_spelling(path, Found, list(batch.values()))
            yield from adapter.validate_python(batch).values()


def _entries(text: str, at: int) -> Iterator[object]:
    decode = json.JSONDecoder().raw_decode
    while True:
        entry, at = decode(text, at)
        yield entry
        if not (gap := _LIST_GAP.match(text, at)):
            break
        at = gap.end()
    if text[at:].strip() != "]":
        raise json.JSONDecodeError("Expecting ',' or a last ']'", text, at)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise InputError(f"The labels {path} have a fault: {first_fault(error)}. {_ADVICE}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"The labels {path} are not JSON: {error}. {_ADVICE}") from error


def _check_spelling(path: Path, kind: type, entries: object) -> None:
    """Tools add keys of their own, so only one that is nearly a key which the entry lacks is an error."""
    known, listed = [each.name for each in dataclasses.fields(kind)], entries if isinstance(entries, list) else []
    for keys in dict.fromkeys(tuple(each) for each in listed if isinstance(each, dict)):
        lacking = [each for each in known if each not in keys]
        for key in (each for each in keys if each not in known):
            if close := difflib.get_close_matches(key.lower(), lacking, n=1, cutoff=_SAME_KEY):
                raise InputError(f"The labels {path} have an unknown key {key!r}. Did you mean {close[0]!r}?")


def model_mark(boxes: Iterable[tuple[str, Sequence[float]]]) -> str:
    """What an exported image's name carries of its model-made boxes, each a class and a bbox.

    Labelling tools drop keys that they don't know, but keep file names. So this tells whether anyone changed a box.
    """
    content = sorted((name, [round(each) for each in box]) for name, box in boxes)
    return f"-model-{hashlib.sha256(json.dumps(content).encode()).hexdigest()[:8]}"


def write_detections(file: TextIO, answers: Iterable[tuple[int, Detections]], class_ids: Mapping[str, int]) -> None:
    """Writes each frame's boxes as they come, one a line. `answers` pairs them with the frame's index."""
    separator = "\n"
    file.write("[")
    for index, found in answers:
        for name, corners, score in zip(found.names, found.xyxy.tolist(), found.scores.tolist(), strict=True):
            left, top, right, bottom = (round(each, 2) for each in corners)
            bbox = [left, top, round(right - left, 2), round(bottom - top, 2)]
            entry = {"image_id": index, "category": name, "category_id": class_ids[name], "bbox": bbox}
            file.write(separator + json.dumps({**entry, "score": round(score, 5)}))
            separator = ",\n"
    file.write("\n]\n")
