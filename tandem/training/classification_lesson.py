"""Learning to name the class of a small picture. The pictures and their augmentation stay on the device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tandem.core.frame import Array, Image
from tandem.training.lesson import Batch

_SHIFT = 4  # pixels, each way
_HOLE_REACH = 6  # a grey square of about twice this side hides a part of each picture
_GREY = 120
_TEMPERATURE = 2.0  # a network is too sure of the pictures that it was trained on


class ClassificationLesson:
    """Goes through square pictures in shuffled epochs. It draws from torch's generator, so no step waits for a copy."""

    def __init__(self, pictures: Array, labels: Array, device: torch.device) -> None:
        self._pictures = pictures
        margin = (_SHIFT, _SHIFT)
        self._padded = torch.from_numpy(np.pad(pictures, ((0, 0), margin, margin, (0, 0)), "reflect")).to(device)
        self._labels = torch.from_numpy(labels).to(device, torch.int64)
        self._places = torch.arange(pictures.shape[1], device=device)
        self._waiting = self._places[:0]

    def batch(self, random: np.random.Generator, size: int) -> Batch:
        """Pictures that are shifted, mirrored and partly hidden."""
        device, side = self._labels.device, len(self._places)
        while len(self._waiting) < size:
            self._waiting = torch.cat([self._waiting, torch.randperm(len(self._labels), device=device)])
        chosen, self._waiting = self._waiting[:size], self._waiting[size:]
        rows, columns = self._places + torch.randint(2 * _SHIFT + 1, (2, size, 1), device=device)
        columns = torch.where(torch.rand(size, 1, device=device) < 0.5, columns, columns.flip(1))
        images = self._padded[chosen[:, None, None], rows[:, :, None], columns[:, None, :]]
        centres = torch.randint(-_HOLE_REACH // 2, side + _HOLE_REACH // 2, (2, size, 1), device=device)
        in_rows, in_columns = (self._places - centres).abs() < _HOLE_REACH
        hole = in_rows[:, :, None, None] & in_columns[:, None, :, None]
        return Batch(images.masked_fill(hole, _GREY), (self._labels[chosen],))

    def images(self) -> Sequence[Image]:
        """The pictures, as they are."""
        return list(self._pictures)

    def loss(self, output: Tensor, targets: tuple[Tensor, ...]) -> Tensor:
        """Cross-entropy."""
        return functional.cross_entropy(output.float(), targets[0])

    def divergence(self, output: Tensor, reference: Tensor) -> Tensor:
        """Kullback-Leibler, between softened answers."""
        given, wanted = ((each.float() / _TEMPERATURE).log_softmax(-1) for each in (output, reference))
        return (wanted.exp() * (wanted - given)).sum(-1) * _TEMPERATURE
