"""A label file, as the truth for an input's frames."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.core.text_files import read_text
from tandem.scoring.data_set_labels import DataSetLabels
from tandem.scoring.label_checks import check_units, corners, count_past, wrong_size
from tandem.scoring.label_formats import (
    MAX_BOXES,
    MAX_LABEL_BYTES,
    CocoDataSet,
    Found,
    parse_labels,
)
from tandem.scoring.topic_labels import TopicLabels
from tandem.scoring.truth import Truth, truth_from_oracle
from tandem.sources.bag import Bag, listing
from tandem.sources.bag_files import is_bag
from tandem.sources.bag_topics import truth_topic
from tandem.sources.images import Stills
from tandem.sources.source import Source

_MAX_REACH = 1.25  # of the frame's size; a model's boxes may hang over its edge, but not this far
_WHOLE_SHARE = 0.9  # of an input's frames; the last few may simply hold nothing

_log = logging.getLogger(__name__)


class Labels(Protocol):
    """Both methods raise InputError for labels that plainly belong to another input."""

    classes: tuple[str, ...]  # the file's own names, less those that mark regions to ignore
    class_ids: tuple[int, ...]
    description: str  # what the truth is, for reports

    def indices(self, source: Source) -> list[int]:
        """The source's frames that the labels cover, in order."""

    def truth(self, source: Source, frame: Frame) -> Truth:
        """The truth for one of those frames. Its boxes' classes are `classes`."""


def read_labels(path: str | os.PathLike[str]) -> Labels:
    """The labels in a COCO data set file, in a list that `tandem detect` wrote, or on a bag's topic `truth`."""
    file = Path(path)
    if is_bag(file):
        if (topic := truth_topic(bag := Bag(file))) is None:
            raise InputError(f"The bag {file} needs one Detection2DArray named truth. It has: {listing(bag.topics)}.")
        return TopicLabels(bag, topic)
    parsed = parse_labels(file, read_text(file, "label file", MAX_LABEL_BYTES))
    content = parsed if isinstance(parsed, CocoDataSet) else list(parsed)
    counts = Counter(each.image_id for each in (content if isinstance(content, list) else content.annotations))
    for image, count in counts.most_common(1):
        if count > MAX_BOXES:
            raise InputError(f"The labels {file} have {count:,} boxes in image {image!r}. Keep {MAX_BOXES:,} at most.")
    return _ModelLabels(file, content) if isinstance(content, list) else DataSetLabels(file, content)


class _ModelLabels:
    """A list says nothing of empty frames, so it covers every frame up to the last that it names."""

    def __init__(self, path: Path, entries: Sequence[Found]) -> None:
        self._path = path
        ids = {each.category: each.category_id for each in entries}
        self.classes = tuple(sorted(ids, key=ids.__getitem__))
        self.class_ids = tuple(ids[name] for name in self.classes)
        self._label_of = {name: label for label, name in enumerate(self.classes)}
        self.description = f"model-labelled, from {path.name}"
        self._entries: dict[int, list[Found]] = defaultdict(list)
        for each in sorted(entries, key=lambda each: -each.score):
            self._entries[each.image_id].append(each)
        self._reach = corners([each.bbox for each in entries])[:, 2:].max(0)
        check_units(path, self._reach)

    def indices(self, source: Source) -> list[int]:
        last = max(self._entries)
        count = count_past(source, last, self._path)
        if last + 1 < _WHOLE_SHARE * count:
            _log.warning("The labels %s end at frame %d, and %s has %d frames.", self._path, last, source.name, count)
        return list(range(min(last + 1, count)))

    def truth(self, source: Source, frame: Frame) -> Truth:
        entries = self._entries.get(frame.index, [])
        xyxy = corners([each.bbox for each in entries])
        size = (frame.image.shape[1], frame.image.shape[0])
        reach = xyxy[:, 2:].max(0, initial=0) if isinstance(source, Stills) else self._reach  # stills vary in size
        if (reach > _MAX_REACH * np.array(size)).any():
            raise wrong_size(self._path, f"reach to {reach[0]:.0f}x{reach[1]:.0f}", source, frame)
        scores = np.array([each.score for each in entries], np.float32)
        labels = np.array([self._label_of[each.category] for each in entries], np.int64)
        return truth_from_oracle(Detections(xyxy, scores, labels, self.classes), size)
