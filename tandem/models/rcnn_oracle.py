"""torchvision's Faster R-CNN as the oracle."""

import hashlib
from pathlib import Path

import cv2
import torch
import torchvision
from torch import nn

from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.core.frame import Image
from tandem.core.memory import keep_freed_memory
from tandem.importing import names
from tandem.models.hardware import best_device
from tandem.models.weights import read_weights

RCNN_NAMES = (
    "fasterrcnn_resnet50_fpn",
    "fasterrcnn_resnet50_fpn_v2",
    "fasterrcnn_mobilenet_v3_large_fpn",
    "fasterrcnn_mobilenet_v3_large_320_fpn",
)
_CLASS_BIAS = "roi_heads.box_predictor.cls_score.bias"


class FasterRcnnOracle:
    """One of RCNN_NAMES with its COCO weights, or with those in a file. A file with no name shows which it is."""

    sure_score = 0.8

    def __init__(self, name: str, weights: Path | None = None) -> None:
        keep_freed_memory()
        model, self.classes = _from_file(name, weights) if weights else (_downloaded(name), names.COCO_BY_ID)
        content = hashlib.sha256(repr((self.classes, model.transform)).encode())
        for tensor in model.state_dict().values():
            content.update(tensor.float().flatten().numpy().data)
        self.id = content.hexdigest()[:16]
        self._device = best_device()
        self._model = model.eval().to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def detect(self, image: Image) -> Detections:
        """The model's boxes, with its own scores."""
        rgb = torch.from_numpy(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).to(self._device).permute(2, 0, 1)
        (found,) = self._model([rgb / 255])
        xyxy, scores, labels = (found[key].cpu().numpy() for key in ("boxes", "scores", "labels"))
        return Detections(xyxy, scores, labels, self.classes)


def _downloaded(name: str) -> nn.Module:
    try:
        model: nn.Module = torchvision.models.get_model(name, weights="DEFAULT", progress=False)
    except (OSError, RuntimeError) as error:
        raise InputError(f"Can't download the oracle {name}: {error}. Give its weights, as {name}:FILE.") from error
    return model


def _from_file(name: str, path: Path) -> tuple[nn.Module, tuple[str, ...]]:
    state = read_weights(path)
    if _CLASS_BIAS not in state:
        raise InputError(f"{path} holds no Faster R-CNN of torchvision. Export any other detector as ONNX.")
    if not name and "backbone.body.conv1.weight" in state:
        name = RCNN_NAMES[1] if "roi_heads.box_head.0.0.weight" in state else RCNN_NAMES[0]
    name = name or (
        RCNN_NAMES[3] if "320" in path.name else RCNN_NAMES[2]
    )  # these two differ only in their input's size
    count, beside = len(state[_CLASS_BIAS]), path.with_name(names.NAMES_FILE)
    classes = names.with_background(names.read_names(beside)) if beside.is_file() else names.COCO_BY_ID
    if len(classes) != count:
        raise InputError(f"{path} has {count - 1} classes. Write their names, one a line, in {beside}.")
    model = torchvision.models.get_model(name, weights=None, weights_backbone=None, num_classes=count)
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(
            f"The weights {path} don't fit {name}. Name one of {', '.join(RCNN_NAMES)}, as NAME:FILE."
        ) from error
    return model, classes
