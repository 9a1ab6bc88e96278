"""Targets and losses of the detector: Gaussian centres with quality focal loss, and GIoU."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tandem.core.frame import Array, Image
from tandem.runtime.detect import MAX_LOG_SIZE, STRIDE
from tandem.training.frames import Example
from tandem.training.lesson import Batch
from tandem.training.mosaic import Scene, augmented

# Width and height. Small crops teach the most for each FLOP, but only large ones show a near object whole.
_CROPS = ((192, 128), (256, 192), (320, 288))
_CROP_SHARES = (0.5, 0.25, 0.25)
_SPREAD = 0.18  # a centre's deviation, as a share of its box's side
_MIN_SPREAD_CELLS = 0.5
_SURE_SCORE = 0.8  # the oracle's boxes above this are learnt, also those too small to be scored
_BOX_WEIGHT = 2.0


class DetectionLesson:
    """Trains on crops around objects, which hold more to learn for each FLOP than whole frames."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self._scenes = [scene_of(each) for each in examples]
        self._classes = len(examples[0].truth.boxes.classes)

    def images(self) -> list[Image]:
        """The whole frames."""
        return [scene.image for scene in self._scenes]

    def batch(self, random: np.random.Generator, size: int) -> Batch:
        """`size` small crops, or fewer large ones with as many pixels, and their targets for each cell."""
        width, height = random.choice(_CROPS, p=_CROP_SHARES).tolist()
        count = max(1, round(size * math.prod(_CROPS[0]) / (width * height)))
        crops = [augmented(self._scenes, random, width, height) for _ in range(count)]
        targets = zip(*(cell_targets(crop, self._classes) for crop in crops), strict=True)
        images = torch.from_numpy(np.stack([crop.image for crop in crops]))
        return Batch(images, tuple(torch.from_numpy(np.stack(each)) for each in targets))

    def loss(self, output: Tensor, targets: tuple[Tensor, ...]) -> Tensor:
        """The loss for each object."""
        centres, allowed, shapes, weights = targets
        cells = output.float().permute(0, 2, 3, 1)
        overlap, generalised = _overlaps(cells[..., -4:], shapes)  # picking cells out would wait for a GPU
        box_loss = ((1 - generalised) * weights).sum() / weights.sum().clamp(min=1)
        # A cell's score should say how good its box is, so that the best box survives suppression.
        quality = torch.where(weights > 0, overlap.detach(), 1)
        logits, wanted = cells[..., :-4], centres * quality[..., None]
        scores = logits.sigmoid()
        errors = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none") * (scores - wanted) ** 2
        excused = (scores > wanted) & (scores < allowed)
        return (errors * ~excused).sum() / (centres.sum() / 2).clamp(min=1) + _BOX_WEIGHT * box_loss

    def divergence(self, output: Tensor, reference: Tensor) -> Tensor:
        """The change in scores everywhere and in boxes where there are objects, for each cell."""
        cells, wanted = output.float().permute(0, 2, 3, 1), reference.float().permute(0, 2, 3, 1)
        scores = wanted[..., :-4].sigmoid()
        changed = functional.binary_cross_entropy_with_logits(cells[..., :-4], scores, reduction="none")
        unchanged = functional.binary_cross_entropy_with_logits(wanted[..., :-4], scores, reduction="none")
        moved = 1 - _overlaps(cells[..., -4:], wanted[..., -4:])[1]
        return ((changed - unchanged).sum(-1) + 2 * moved * scores.amax(-1) ** 2).mean((1, 2))


def scene_of(example: Example) -> Scene:
    """An example, with the boxes that are sure enough to learn."""
    boxes, regions = example.truth.boxes, example.truth.regions
    sure = (boxes.scores > _SURE_SCORE) & (boxes.xyxy[:, 2:] > boxes.xyxy[:, :2]).all(1)
    return Scene(
        example.frame.image,
        np.concatenate([boxes.xyxy, regions]),
        np.concatenate([boxes.labels, np.full(len(regions), -1)]),
        np.concatenate([sure, np.zeros(len(regions), bool)]),
    )


def cell_targets(scene: Scene, classes: int) -> tuple[Array, Array, Array, Array]:
    """For each cell: the wanted scores, the scores that aren't wrong, a box, and that box's weight."""
    rows, columns = scene.image.shape[0] // STRIDE, scene.image.shape[1] // STRIDE
    centres, allowed = np.zeros((2, rows, columns, classes), np.float32)
    shapes = np.zeros((rows, columns, 4), np.float32)
    nearness, weights = np.zeros((2, rows, columns), np.float32)
    x, y = np.arange(columns) + 0.5, np.arange(rows) + 0.5
    for box, label, sure in zip(scene.xyxy / STRIDE, scene.labels, scene.sure, strict=True):
        if label < 0:
            allowed[int(box[1]) : int(box[3]) + 1, int(box[0]) : int(box[2]) + 1] = 1
            continue
        centre, size = (box[:2] + box[2:]) / 2, np.maximum(box[2:] - box[:2], 0.1)
        spread = np.maximum(size * _SPREAD, _MIN_SPREAD_CELLS)
        bump = np.outer(
            np.exp(-(((y - centre[1]) / spread[1]) ** 2) / 2), np.exp(-(((x - centre[0]) / spread[0]) ** 2) / 2)
        )
        bump /= bump.max()
        if not sure:
            allowed[..., label] = np.maximum(allowed[..., label], bump)
            continue
        centres[..., label] = np.maximum(centres[..., label], bump)
        row, column = owned = np.nonzero(bump > np.maximum(nearness, 0.1))
        nearness[owned] = bump[owned]
        weights[owned] = bump[owned] / np.sqrt(bump.sum())
        shapes[row, column, 0], shapes[row, column, 1] = centre[0] - x[column], centre[1] - y[row]
        shapes[row, column, 2:] = np.log(size)
    return centres, allowed, shapes, weights


def _overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of boxes given as centre and logarithm of size."""
    boxes = torch.stack([first, second])
    sizes = boxes[..., 2:].clamp(max=MAX_LOG_SIZE).exp()
    low, high = boxes[..., :2] - sizes / 2, boxes[..., :2] + sizes / 2

    def area(sides: Tensor) -> Tensor:
        return sides[..., 0] * sides[..., 1]

    shared = area((torch.minimum(*high) - torch.maximum(*low)).clamp(min=0))
    union = area(sizes).sum(0) - shared + 1e-6
    hull = area(torch.maximum(*high) - torch.minimum(*low)) + 1e-6
    return shared / union, shared / union - (hull - union) / hull
