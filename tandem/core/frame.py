"""A camera frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Image = NDArray[np.uint8]  # [height, width, 3], BGR


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture of a stream. `index` identifies it; stamps may repeat or run backwards."""

    index: int
    image: Image
    stamp_ns: int = 0
