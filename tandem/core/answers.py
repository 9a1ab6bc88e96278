"""What a model says about a frame."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tandem.core.frame import Array


@dataclass(frozen=True, slots=True, eq=False)
class Detections:
    """Boxes in one picture's pixels. A model gives them in order of falling score."""

    xyxy: Array  # [n, 4] float32: left, top, right, bottom
    scores: Array  # [n] float32
    labels: Array  # [n] int64, indices into `classes`
    classes: tuple[str, ...]
    track_ids: Array | None = None  # [n] int64, from 1; only a tracker gives them

    @classmethod
    def empty(cls, classes: tuple[str, ...]) -> Detections:
        """No boxes."""
        return cls(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int64), classes)

    @property
    def names(self) -> list[str]:
        """The class name of each box."""
        return [self.classes[label] for label in self.labels.tolist()]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: Array | slice) -> Detections:
        """The boxes that a mask, an index array or a slice picks."""
        track_ids = None if self.track_ids is None else self.track_ids[chosen]
        return Detections(self.xyxy[chosen], self.scores[chosen], self.labels[chosen], self.classes, track_ids)

    def scaled(self, x: float, y: float) -> Detections:
        """The same boxes in a picture that is `x` times as wide and `y` times as high."""
        return replace(self, xyxy=self.xyxy * np.array([x, y, x, y], np.float32))


@dataclass(frozen=True, slots=True)
class Classification:
    """The likeliest class of a whole picture, and its probability."""

    label: int
    score: float
    classes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Decision:
    """A policy's action, and the value that it expects of each."""

    action: int  # an index into `values` and `actions`
    values: tuple[float, ...]
    actions: tuple[str, ...]

    @property
    def name(self) -> str:
        """The action's name."""
        return self.actions[self.action]


Answer = Detections | Classification | Decision
