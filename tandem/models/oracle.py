"""The large model whose boxes stand in for human labels."""

import hashlib
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
import torch

from tandem.bundle.folder import MANIFEST
from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.core.frame import Image
from tandem.core.memory import keep_freed_memory
from tandem.models.folding import fold_norms
from tandem.models.hardware import best_device, has_fast_bfloat16
from tandem.models.hugging_face import load_detector
from tandem.models.onnx_oracle import OnnxOracle
from tandem.models.rcnn_oracle import RCNN_NAMES, FasterRcnnOracle
from tandem.models.yielding import yield_to_edge
from tandem.scoring.truth import ORACLE_MIN_SCORE

SHORT_SIDE, LONG_SIDE = 576, 1333  # for a model that takes any size; DETR's own 800 costs twice the time
MIN_SCORE = 0.3
_CORNER = 256  # of a picture is enough to trace such a model
_LEAST_SURE_SCORE = 0.05
_SOFTMAX_MODELS = ("detr", "table-transformer", "yolos")  # their scores run high; a focal loss keeps the others' low
_HUGGING_FACE_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_ADVICE = (
    f"Name a detection model on the Hugging Face hub or in a folder, an ONNX file, or one of {', '.join(RCNN_NAMES)}."
)
_SUFFIXES = (".onnx", ".safetensors", ".pth", ".pt")


class Oracle(Protocol):
    """Labels frames. A box's label is its class's id in the oracle's own numbering."""

    id: str  # changes whenever its answers would
    classes: tuple[str, ...]

    def detect(self, image: Image) -> Detections:
        """The boxes, the best first. From `open_oracle` they score MIN_SCORE or more."""


class HuggingFaceOracle:
    """Any object detection model of `transformers`, by its name on the hub or from a folder."""

    def __init__(self, name: str, min_score: float = MIN_SCORE) -> None:
        keep_freed_memory()
        self._processor, model = load_detector(name, "oracle", _ADVICE)
        self.sure_score = ORACLE_MIN_SCORE if model.config.model_type in _SOFTMAX_MODELS else 0.5
        self._min_score = min_score
        names = model.config.id2label
        self.classes = tuple(names.get(number, "N/A") for number in range(max(names) + 1))
        takes_any_size = self._processor.size.get("shortest_edge")
        self._size = {"size": {"shortest_edge": SHORT_SIDE, "longest_edge": LONG_SIDE}} if takes_any_size else {}
        content = hashlib.sha256(repr((self.classes, self._size, MIN_SCORE)).encode())
        for weights in model.parameters():
            content.update(weights.detach().float().contiguous().numpy().data)
        self.id = content.hexdigest()[:16]
        self._device = best_device()
        self._model = model.to(self._device, memory_format=torch.channels_last)
        self._tuned = False

    @torch.no_grad()
    def detect(self, image: Image) -> Detections:
        """The boxes that score `min_score` or more, with the model's own scores."""
        rgb = torch.from_numpy(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).permute(2, 0, 1)
        pixels = self._processor(rgb, input_data_format="channels_first", return_tensors="pt", **self._size)
        batch = pixels["pixel_values"].to(self._device, memory_format=torch.channels_last)
        if not self._tuned:
            self._tune(batch)
        output = self._model(batch)
        found = self._processor.post_process_object_detection(output, self._min_score, [image.shape[:2]])[0]
        xyxy, scores, labels = (found[key].cpu().numpy() for key in ("boxes", "scores", "labels"))
        xyxy = xyxy.clip(0, [image.shape[1], image.shape[0]] * 2).astype("float32")
        return Detections(xyxy, scores, labels, self.classes)[(-scores).argsort()]

    def _tune(self, example: torch.Tensor) -> None:
        """Speeds up the convolutional backbone. The layers after it place the boxes, and keep float32."""
        fold_norms(self._model, example[..., :_CORNER, :_CORNER] if self._size else example)
        self._tuned = True
        backbones = [each for each in self._model.modules() if hasattr(each, "feature_info")]
        if backbones and has_fast_bfloat16(self._device):
            backbones[0].bfloat16()
            backbones[0].register_forward_pre_hook(lambda _, inputs: (inputs[0].bfloat16(),))
            backbones[0].register_forward_hook(lambda _, __, maps: [each.float() for each in maps])


class _Rescored:
    """Maps a model's `sure_score` to ORACLE_MIN_SCORE, so that every later threshold suits every oracle."""

    def __init__(self, oracle: Oracle, sure_score: float) -> None:
        self._oracle, self._sure_score = oracle, sure_score
        self.id = oracle.id if sure_score == ORACLE_MIN_SCORE else f"{oracle.id}-{sure_score}"
        self.classes = oracle.classes

    def detect(self, image: Image) -> Detections:
        yield_to_edge()
        found = self._oracle.detect(image)
        scores = np.interp(found.scores, (0, self._sure_score, 1), (0, ORACLE_MIN_SCORE, 1)).astype(np.float32)
        return replace(found, scores=scores)[scores >= MIN_SCORE]


def open_oracle(name: str) -> Oracle:
    """The oracle that a user names, with scores on the common scale. `NAME@0.6` is sure of what scores above 0.6."""
    sure_score = 0.0
    if not os.path.lexists(_local(name)) and (parts := re.fullmatch(r"(.+)@([-+.,\d]+%?)", name)):
        name, sure_score = parts[1], float(parts[2]) if re.fullmatch(r"0?\.\d+", parts[2]) else 0.0
        if sure_score < _LEAST_SURE_SCORE:
            raise InputError(f"The oracle's sure score is {parts[2]}. Give one from 0.05 to 0.99, as in {name}@0.5.")
    oracle = _named(name)
    return _Rescored(oracle, sure_score or oracle.sure_score)


def _named(name: str) -> HuggingFaceOracle | FasterRcnnOracle | OnnxOracle:
    architecture, _, file = name.partition(":")
    if architecture in RCNN_NAMES:
        return FasterRcnnOracle(architecture, _model_file(_local(file)) if file else None)
    path = _local(name)
    if (path / MANIFEST).is_file():
        return OnnxOracle(path)
    if (path / "config.json").is_file() and any(any(path.glob(each)) for each in _HUGGING_FACE_WEIGHTS):
        return HuggingFaceOracle(str(path), _LEAST_SURE_SCORE)
    if not path.exists() and path.suffix.lower() not in _SUFFIXES:
        return HuggingFaceOracle(name, _LEAST_SURE_SCORE)
    path = _model_file(path)
    return OnnxOracle(path) if path.suffix.lower() == ".onnx" else FasterRcnnOracle("", path)


def _local(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser can raise)


def _model_file(path: Path) -> Path:
    """The file itself, or the one model in a folder."""
    files = sorted(each for each in path.iterdir() if each.suffix.lower() in _SUFFIXES) if path.is_dir() else [path]
    if len(files) != 1:
        held = ", ".join(each.name for each in files) or "no model"
        raise InputError(f"Can't load the oracle {path}: it holds {held}. Name one {', '.join(_SUFFIXES)} file.")
    return files[0]
