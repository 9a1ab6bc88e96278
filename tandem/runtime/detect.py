"""The detection task.

An exit gives a logit for each class and then a box, in one of two shapes:

- a grid, [1, height / 8, width / 8, classes + 4], whose box is the centre as an offset from the cell's centre in cells,
  and the logarithms of its width and height in cells;
- a list, [1, boxes, classes + 4], whose box is left, top, right and bottom in the input's pixels.
"""

import math

import cv2
import numpy as np

from tandem.bundle.manifest import Calibration, TaskSpec
from tandem.core.answers import Detections
from tandem.core.errors import PayloadError
from tandem.core.frame import Array, Image, check_picture

STRIDE = 8
PADDING = 114
MAX_LOG_SIZE = 6.0
MIN_SCORE = 0.05
MAX_BOXES = 500
_MAX_CANDIDATES = 3000
_UNITS = 65535  # a reply's corners and scores are shares of this
_FIELDS = 6  # little-endian uint16 for each box: four corners, score, label


def fitted_size(frame_size: tuple[int, int], width: int, height: int) -> tuple[int, int]:
    """The largest size of the frame's shape that fits in `width` by `height`."""
    scale = min(width / frame_size[0], height / frame_size[1])
    return max(1, round(frame_size[0] * scale)), max(1, round(frame_size[1] * scale))


def resize(image: Array, size: tuple[int, int], out: Array | None = None) -> Array:
    """The image at `size`. Bilinear sampling skips pixels, so a far larger image is halved first."""
    while image.shape[1] > 3 * size[0] and image.shape[0] > 3 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, size, dst=out)


class DetectTask:
    """Finds boxes. A frame keeps its shape: it fills the input from the top left, and the rest is grey."""

    def __init__(self, spec: TaskSpec) -> None:
        self._spec = spec
        self._input_size = np.array([spec.width, spec.height] * 2, np.float32)

    def prepare(self, image: Image) -> Array:
        """The frame, resized straight into the model's input."""
        check_picture(image)
        width, height = fitted_size((image.shape[1], image.shape[0]), self._spec.width, self._spec.height)
        tensor = np.empty((1, self._spec.height, self._spec.width, 3), np.uint8)
        tensor[0, height:] = tensor[0, :, width:] = PADDING
        resize(image, (width, height), tensor[0, :height, :width])
        return tensor

    def example(self, picture: Image) -> Image:
        """The picture as it is."""
        return picture

    def reply(self, output: Array, calibration: Calibration) -> bytes:
        """The boxes that score MIN_SCORE or more, one for each object."""
        places = output.reshape(-1, output.shape[-1])
        logits = places[:, :-4]
        lowest_logit = (math.log(MIN_SCORE / (1 - MIN_SCORE)) - calibration.bias) / calibration.scale
        rows, labels = np.divmod(np.flatnonzero(logits > lowest_logit), logits.shape[1])
        if len(labels) == 0:
            return b""
        found = logits[rows, labels]
        if len(found) > _MAX_CANDIDATES:
            best = np.argpartition(-found, _MAX_CANDIDATES)[:_MAX_CANDIDATES]
            rows, labels, found = rows[best], labels[best], found[best]
        scores = 1 / (1 + np.exp(-(calibration.scale * found + calibration.bias)))
        shapes = places[rows, -4:]
        if output.ndim == 3:
            corners, sizes = shapes[:, :2], shapes[:, 2:] - shapes[:, :2]
        else:
            sizes = np.exp(np.minimum(shapes[:, 2:], MAX_LOG_SIZE)) * STRIDE
            corners = (np.stack(np.divmod(rows, output.shape[2])[::-1], 1) + 0.5 + shapes[:, :2]) * STRIDE - sizes / 2
        boxes = np.concatenate([corners, sizes], 1)
        survivors = cv2.dnn.NMSBoxesBatched(boxes, scores, labels.astype(np.int32), 0, calibration.same_object_iou)  # type: ignore[arg-type]
        kept = np.asarray(survivors, np.intp)[:MAX_BOXES]
        fields = np.empty((len(kept), _FIELDS), "<u2")
        xyxy = np.concatenate([corners[kept], corners[kept] + sizes[kept]], 1)
        fields[:, :4] = np.rint((xyxy / self._input_size).clip(0, 1) * _UNITS)
        fields[:, 4] = np.ceil(scores[kept] * _UNITS)
        fields[:, 5] = labels[kept]
        return fields.tobytes()

    def answer(self, reply: bytes, frame_size: tuple[int, int]) -> Detections:
        """The boxes in the frame's own pixels, cut to its edges."""
        if len(reply) % (2 * _FIELDS) or len(reply) > 2 * _FIELDS * MAX_BOXES:
            raise PayloadError("The reply is not a list of boxes.")
        fields = np.frombuffer(reply, "<u2").reshape(-1, _FIELDS)
        if (fields[:, 5] >= len(self._spec.classes)).any():
            raise PayloadError("The reply names a class that this model doesn't have.")
        frame = np.array(frame_size * 2, np.float32)
        fitted = np.array(fitted_size(frame_size, self._spec.width, self._spec.height) * 2, np.float32)
        xyxy = np.minimum(fields[:, :4] * (self._input_size / _UNITS * frame / fitted), frame)
        found = Detections(xyxy, fields[:, 4] / np.float32(_UNITS), fields[:, 5].astype(np.int64), self._spec.classes)
        return found[(xyxy[:, 2:] > xyxy[:, :2]).all(1)]
