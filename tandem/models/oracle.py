"""The large model whose boxes stand in for human labels."""

import hashlib
from typing import Protocol

import cv2
import torch
import transformers

from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.core.frame import Image
from tandem.models.folding import fold_norms
from tandem.models.hardware import best_device, has_fast_bfloat16, keep_freed_memory

SHORT_SIDE, LONG_SIDE = 576, 1333  # for a model that takes any size; DETR's own 800 costs twice the time
MIN_SCORE = 0.3


class Oracle(Protocol):
    """Labels frames. A box's label is its class's id in the oracle's own numbering."""

    id: str  # changes whenever its answers would
    classes: tuple[str, ...]

    def detect(self, image: Image) -> Detections:
        """The boxes that score MIN_SCORE or more."""


class HuggingFaceOracle:
    """Any object detection model of `transformers`, by its name on the hub or from a folder."""

    def __init__(self, name: str) -> None:
        keep_freed_memory()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._processor = transformers.AutoImageProcessor.from_pretrained(name)
            model = transformers.AutoModelForObjectDetection.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Can't load the oracle {name}: {str(error).splitlines()[0]} "
                "Name a detection model on the Hugging Face hub, or a folder that holds one."
            ) from error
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
        """The boxes that score MIN_SCORE or more."""
        rgb = torch.from_numpy(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).permute(2, 0, 1)
        pixels = self._processor(rgb, input_data_format="channels_first", return_tensors="pt", **self._size)
        batch = pixels["pixel_values"].to(self._device, memory_format=torch.channels_last)
        if not self._tuned:
            self._tune(batch)
        output = self._model(batch)
        found = self._processor.post_process_object_detection(output, MIN_SCORE, [image.shape[:2]])[0]
        xyxy, scores, labels = (found[key].cpu().numpy() for key in ("boxes", "scores", "labels"))
        xyxy = xyxy.clip(0, [image.shape[1], image.shape[0]] * 2).astype("float32")
        return Detections(xyxy, scores, labels, self.classes)[(-scores).argsort()]

    def _tune(self, example: torch.Tensor) -> None:
        """Speeds up the convolutional backbone. The layers after it place the boxes, and keep float32."""
        fold_norms(self._model, example)
        self._tuned = True
        backbones = [each for each in self._model.modules() if hasattr(each, "feature_info")]
        if backbones and has_fast_bfloat16(self._device):
            backbones[0].bfloat16()
            backbones[0].register_forward_pre_hook(lambda _, inputs: (inputs[0].bfloat16(),))
            backbones[0].register_forward_hook(lambda _, __, maps: [each.float() for each in maps])


def open_oracle(name: str) -> Oracle:
    """The oracle that a user names."""
    return HuggingFaceOracle(name)
