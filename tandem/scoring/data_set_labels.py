"""A COCO data set, as the truth for an input's frames."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

import numpy as np

from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.scoring.class_names import marks_region
from tandem.scoring.label_checks import check_units, corners, count_past, wrong_size
from tandem.scoring.label_formats import (
    CocoAnnotation,
    CocoDataSet,
    CocoImage,
    model_mark,
)
from tandem.scoring.truth import Truth
from tandem.sources.images import Stills
from tandem.sources.source import Source

_log = logging.getLogger(__name__)


class DataSetLabels:
    """An image's id is its frame index in a video; stills are matched by file name."""

    def __init__(self, path: Path, content: CocoDataSet) -> None:
        self._path = path
        self._images = content.images
        names = {each.id: each.name for each in content.categories if not marks_region(each.name)}
        ids = {name: number for number, name in reversed(names.items())}
        self.classes = tuple(dict.fromkeys(names.values()))
        self.class_ids = tuple(ids[name] for name in self.classes)
        labels = {name: label for label, name in enumerate(self.classes)}
        self._label_of = {number: labels[name] for number, name in names.items()}
        self._annotations: dict[int | str, list[CocoAnnotation]] = defaultdict(list)
        for each in content.annotations:
            self._annotations[each.image_id].append(each)
        if not any(map(self._is_object, content.annotations)):
            raise InputError(f"The labels {path} mark no object. Export them again, with their boxes.")
        check_units(path, corners([each.bbox for each in content.annotations]))
        self._matched: dict[Source, dict[int, CocoImage]] = {}
        self.description = self._describe({each.id: each.name for each in content.categories})

    def indices(self, source: Source) -> list[int]:
        """The source's frames that the labels cover, in order."""
        return sorted(self._images_of(source))

    def truth(self, source: Source, frame: Frame) -> Truth:
        """The truth for one of those frames."""
        image = self._images_of(source).get(frame.index)
        if image is None:
            raise InputError(f"The labels {self._path} don't cover frame {frame.index} of {source.name}.")
        height, width = frame.image.shape[:2]
        # An encoder may drop or add a row or column to make a size even.
        if image.width and image.height and max(abs(image.width - width), abs(image.height - height)) > 1:
            raise wrong_size(self._path, f"are for a picture of {image.width}x{image.height}", source, frame)
        annotations = self._annotations.get(image.id, [])
        objects = [each for each in annotations if self._is_object(each)]
        labels = np.array([self._label_of[each.category_id] for each in objects], np.int64)
        xyxy = corners([each.bbox for each in objects])
        regions = corners([each.bbox for each in annotations if not self._is_object(each)])
        has_no_area = (xyxy[:, 2] <= xyxy[:, 0]) | (xyxy[:, 3] <= xyxy[:, 1])
        return Truth(Detections(xyxy, np.ones(len(xyxy), np.float32), labels, self.classes), has_no_area, regions)

    def _describe(self, names: Mapping[int, str]) -> str:
        """Says how much of the file is still as `tandem export` wrote it."""
        unchanged = sum(
            model_mark((names[each.category_id], each.bbox) for each in self._annotations.get(image.id, []))
            in (image.file_name or "")
            for image in self._images
        )
        if unchanged == len(self._images):
            return f"model-labelled, from {self._path.name}"
        rest = f", of whose {len(self._images)} images {unchanged} are model-labelled and unchanged"
        return f"the labels in {self._path.name}{rest if unchanged else ''}"

    def _is_object(self, annotation: CocoAnnotation) -> bool:
        return annotation.category_id in self._label_of and not (annotation.iscrowd or annotation.ignore)

    def _images_of(self, source: Source) -> Mapping[int, CocoImage]:
        if source not in self._matched:
            self._matched[source] = self._by_name(source) if isinstance(source, Stills) else self._by_id(source)
        return self._matched[source]

    def _by_id(self, source: Source) -> dict[int, CocoImage]:
        images = {}
        for each in self._images:
            if isinstance(each.id, str) or each.id < 0:
                raise InputError(f"The labels {self._path} have image id {each.id!r}. Number a video's frames from 0.")
            images[each.id] = each
        self._check_numbering(images)
        count = count_past(source, max(images), self._path)
        return {index: each for index, each in images.items() if index < count}

    def _check_numbering(self, images: Mapping[int, CocoImage]) -> None:
        """CVAT counts its ids from 1, and names each image after its frame."""
        number, first = min(images.items())
        named = re.fullmatch(r"frame_(\d{6})(\.\w+)?", first.file_name or "")
        if named and number and int(named[1]) not in (number, number + 1):  # FFmpeg counts its names from 1
            raise InputError(
                f"The labels {self._path} give {first.file_name} the image id {number}. "
                "Make each id its frame's index, counted from 0."
            )

    def _by_name(self, source: Stills) -> dict[int, CocoImage]:
        named: dict[str, list[CocoImage]] = defaultdict(list)
        for each in self._images:
            named[PureWindowsPath(each.file_name or "").name].append(each)  # splits at both kinds of slash
        images = {}
        for index, file in enumerate(source.files):
            candidates = named.get(file.name, [])
            if len(candidates) > 1:
                folder = file.absolute().parent.name
                candidates = [
                    each for each in candidates if PureWindowsPath(each.file_name or "").parent.name == folder
                ]
                if len(candidates) != 1:
                    raise InputError(f"The labels {self._path} have several images named {file.name}. Keep one.")
            if candidates:
                images[index] = candidates[0]
        if not images:
            raise InputError(
                f"The labels {self._path} name no image of {source.name}: they have {self._images[0].file_name!r}, "
                f"and it has {source.files[0].name!r}. Give the labels that were made for these images."
            )
        if len(images) < len(source.files):
            _log.warning("The labels %s name %d of the %d images.", self._path, len(images), len(source.files))
        return images
