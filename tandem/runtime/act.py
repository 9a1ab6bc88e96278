"""The task of a policy. An exit gives each action's value, [1, actions]."""

import cv2
import numpy as np

from tandem.bundle.manifest import Calibration, TaskSpec
from tandem.core.answers import Decision
from tandem.core.errors import PayloadError
from tandem.core.frame import Array, Image, refusal


class ActTask:
    """Chooses an action from an observation, which is never resized: its pixels are distances."""

    def __init__(self, spec: TaskSpec) -> None:
        self._spec = spec

    def prepare(self, image: Image) -> Array:
        """The observation, whether its channels come last, as in a camera's frame, or first, as in Gymnasium's."""
        height, width, channels = last = self._spec.height, self._spec.width, self._spec.channels
        first = channels, height, width
        if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape not in (last, first):
            raise refusal(image, f"{first} or {last}")
        return (image if image.shape == last else image.transpose(1, 2, 0))[None].copy()

    def example(self, picture: Image) -> Image:
        """The picture at the observation's size, with its colours repeated to fill the channels."""
        small = cv2.resize(picture, (self._spec.width, self._spec.height))
        return np.asarray(small.take(range(self._spec.channels), 2, mode="wrap"), np.uint8)

    def reply(self, output: Array, calibration: Calibration) -> bytes:
        """The values as little-endian float32. They aren't probabilities, so nothing calibrates them."""
        return output.astype("<f4").tobytes()

    def answer(self, reply: bytes, frame_size: tuple[int, int]) -> Decision:
        """The action of the highest value in a reply."""
        if len(reply) == 4 * len(self._spec.classes) and np.isfinite(values := np.frombuffer(reply, "<f4")).all():
            return Decision(int(values.argmax()), tuple(values.tolist()), self._spec.classes)
        raise PayloadError("The reply is not a finite value for each of this policy's actions.")
