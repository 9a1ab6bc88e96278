"""A camera frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tandem.core.errors import InputError

Array = NDArray[Any]
Image = NDArray[np.uint8]  # [height, width, 3], BGR; a policy's observation may have other channels


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture of a stream. `index` identifies it; stamps may repeat or run backwards."""

    index: int
    image: Image
    stamp_ns: int = 0


def check_picture(image: object) -> None:
    """InputError unless it is what a camera gives."""
    if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,) and image.size):
        raise refusal(image, "(height, width, 3), in BGR order")


def refusal(image: object, shape: str) -> InputError:
    """The error for an image that isn't uint8 of that shape."""
    given = f"{image.dtype} of shape {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
    return InputError(f"The image is {given}. Give a uint8 array of shape {shape}.")
