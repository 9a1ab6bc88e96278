"""The classification task. An exit gives logits, [1, classes]."""

import struct

import cv2
import numpy as np

from tandem.bundle.manifest import Calibration, TaskSpec
from tandem.core.answers import Classification
from tandem.core.errors import PayloadError
from tandem.core.frame import Array, Image, check_picture

_REPLY = struct.Struct("<Hf")  # label, score


class ClassifyTask:
    """Names the class of a whole picture."""

    def __init__(self, spec: TaskSpec) -> None:
        self._spec = spec

    def prepare(self, image: Image) -> Array:
        """The picture, stretched to the model's size."""
        check_picture(image)
        return cv2.resize(image, (self._spec.width, self._spec.height), interpolation=cv2.INTER_AREA)[None]

    def example(self, picture: Image) -> Image:
        """The picture as it is."""
        return picture

    def reply(self, output: Array, calibration: Calibration) -> bytes:
        """The likeliest class, and its calibrated odds against all the others."""
        logits = output[0].astype(np.float64)
        label = int(logits.argmax())
        odds = logits[label] - np.logaddexp.reduce(np.delete(logits, label))
        return _REPLY.pack(label, np.exp(-np.logaddexp(0, -(calibration.scale * odds + calibration.bias))))

    def answer(self, reply: bytes, frame_size: tuple[int, int]) -> Classification:
        """The class in a reply."""
        if len(reply) == _REPLY.size:
            label, score = _REPLY.unpack(reply)
            if label < len(self._spec.classes) and 0 <= score <= 1:
                return Classification(label, score, self._spec.classes)
        raise PayloadError("The reply is not a classification by this model.")
