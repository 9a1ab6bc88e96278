"""What training needs to know about a task. Fitting, export and measuring are written against this."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from tandem.core.answers import Answer
from tandem.core.frame import Array, Image

if TYPE_CHECKING:  # measuring an imported model needs no torch
    from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Augmented examples."""

    images: Tensor  # uint8 [batch, height, width, 3], BGR
    targets: tuple[Tensor, ...]  # as the lesson's own `loss` reads them


class Lesson(Protocol):
    """The training examples of a task, and how to learn from them."""

    def batch(self, random: np.random.Generator, size: int) -> Batch:
        """New examples: `size` of them, or fewer that are larger."""

    def images(self) -> Sequence[Image]:
        """The examples' pictures, as they are."""

    def loss(self, output: Tensor, targets: tuple[Tensor, ...]) -> Tensor:
        """How wrong an exit's tensor is."""

    def divergence(self, output: Tensor, reference: Tensor) -> Tensor:
        """For each example, how far an exit's tensor is from the one that uncoded features give."""


class Exam(Protocol):
    """Held-out examples, and the task's metric. Answers come in the order of `images`."""

    truth: str  # where the labels came from

    def images(self) -> Sequence[Image]:
        """The frames."""

    def accuracy(self, answers: Sequence[Answer]) -> tuple[float, dict[str, float]]:
        """The metric, over all classes and for each."""

    def accuracy_by_age(self, answers: Sequence[Answer]) -> list[tuple[float, float]]:
        """The metric when each answer is used for a frame that many ms later; empty for stills."""

    def marks(self, answers: Sequence[Answer]) -> list[tuple[Array, Array, int]]:
        """For each frame: its answer's scores, whether each is right, and how many right ones there could be."""
