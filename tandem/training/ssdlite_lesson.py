"""SSDLite's targets and loss, by torchvision's own matcher and MultiBox loss."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_iou

from tandem.core.frame import Image
from tandem.models.ssdlite import Geometry
from tandem.training.detection_lesson import scene_of
from tandem.training.frames import Example
from tandem.training.lesson import Batch
from tandem.training.mosaic import Scene, augmented

_CROPS = ((192, 128), (320, 256))  # width and height; only large ones show a near object whole
_BACKGROUND, _EXCUSED = -1, -2
_EXCUSING_IOU = 0.3
_CERTAIN_LOGIT = 30.0
_NEARNESS = 1e-3


class SsdLiteLesson:
    """Trains on crops around objects. Hard negatives are mined over the whole batch, as many crops hold no object."""

    def __init__(self, backbone: str, examples: Sequence[Example]) -> None:
        self._scenes = [scene_of(each) for each in examples]
        self._geometry = Geometry(backbone)

    def images(self) -> list[Image]:
        """The whole frames."""
        return [scene.image for scene in self._scenes]

    def batch(self, random: np.random.Generator, size: int) -> Batch:
        """`size` small crops, or fewer large ones, and for each anchor: itself, its box, and its label."""
        width, height = _CROPS[random.integers(len(_CROPS))]
        count = max(2, round(size * math.prod(_CROPS[0]) / (width * height)))
        crops = [augmented(self._scenes, random, width, height) for _ in range(count)]
        anchors = self._geometry.anchors(height // 16, width // 16)
        boxes, labels = map(torch.cat, zip(*(self._matched(crop, anchors) for crop in crops), strict=True))
        images = torch.from_numpy(np.stack([crop.image for crop in crops]))
        return Batch(images, (anchors.repeat(count, 1), boxes, labels))

    def loss(self, output: Tensor, targets: tuple[Tensor, ...]) -> Tensor:
        """The loss for each matched anchor. The exit has decoded the head's numbers, so they are coded again."""
        anchors, boxes, labels = targets
        rows, ssd = output.flatten(0, 1), self._geometry.ssd
        logits = _log_shares(rows[:, :-4])
        logits = torch.cat([torch.where(labels[:, None] == _EXCUSED, _CERTAIN_LOGIT, logits[:, :1]), logits[:, 1:]], 1)
        corners = torch.cat([rows[:, -4:-2], torch.maximum(rows[:, -2:], rows[:, -4:-2] + 1e-2)], 1)
        head = {"cls_logits": logits[None], "bbox_regression": ssd.box_coder.encode_single(corners, anchors)[None]}
        matched = torch.where(labels >= 0, torch.arange(len(labels), device=labels.device), -1)
        losses = ssd.compute_loss([{"boxes": boxes, "labels": labels + 1}], head, [anchors], [matched])
        return torch.stack(list(losses.values())).sum()

    def divergence(self, output: Tensor, reference: Tensor) -> Tensor:
        """The change in the classes' shares."""
        given, wanted = _log_shares(output[..., :-4]), _log_shares(reference[..., :-4])
        return functional.kl_div(given, wanted, reduction="none", log_target=True).sum(-1).mean(1)

    def _matched(self, crop: Scene, anchors: Tensor) -> tuple[Tensor, Tensor]:
        xyxy, labels, sure = torch.tensor(crop.xyxy).float(), torch.tensor(crop.labels), torch.tensor(crop.sure)
        centres = (anchors[:, :2] + anchors[:, 2:]) / 2
        inside = ((centres >= xyxy[:, None, :2]) & (centres <= xyxy[:, None, 2:])).all(2)
        overlaps = box_iou(xyxy, anchors)
        excused = (overlaps[~sure] > _EXCUSING_IOU).any(0) | inside[labels < 0].any(0)
        others = torch.where(excused, _EXCUSED, _BACKGROUND)
        if not sure.any():
            return anchors, others
        # A small box lies inside many anchors, with the same overlap. The nearest should have it.
        distances = torch.cdist((xyxy[sure, :2] + xyxy[sure, 2:]) / 2, centres)
        chosen = self._geometry.ssd.proposal_matcher(overlaps[sure] * (1 + _NEARNESS / (1 + distances)))
        rows = chosen.clamp(min=0)
        return xyxy[sure][rows], torch.where(chosen >= 0, labels[sure][rows], others)


def _log_shares(odds: Tensor) -> Tensor:
    """The softmax's logarithms, the background's first, from each class's odds against all the rest."""
    shares = functional.logsigmoid(odds.double())
    background = (1 - shares.exp().sum(-1, keepdim=True)).clamp(min=1e-7).log()
    return torch.cat([background, shares], -1).float()
