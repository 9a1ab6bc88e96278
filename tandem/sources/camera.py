"""A V4L2 camera."""

import itertools
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from tandem.core.errors import InputError
from tandem.core.frame import Frame

_UNSTATED_FPS = 30.0


class Camera:
    """Gives frames in the device's default size. Indices count from the start of each `frames` call."""

    def __init__(self, device: Path) -> None:
        self.name = str(device)
        capture = self._open()
        self.fps = rate if (rate := capture.get(cv2.CAP_PROP_FPS)) > 0 else _UNSTATED_FPS
        capture.release()

    def count(self) -> None:
        """A camera has no end."""

    def frames(self, indices: Sequence[int] | None = None) -> Iterator[Frame]:
        """Frames as they come, stamped with the wall clock. InputError if the camera stops."""
        capture = self._open()
        try:
            grabbed = 0
            for index in itertools.count() if indices is None else indices:
                while grabbed <= index:
                    if not capture.grab():
                        raise InputError(f"The camera {self.name} stopped giving frames. Check its cable.")
                    grabbed += 1
                stamp_ns = time.time_ns()
                decoded, image = capture.retrieve()
                if decoded:
                    yield Frame(index, np.asarray(image, np.uint8), stamp_ns)
        finally:
            capture.release()

    def _open(self) -> cv2.VideoCapture:
        if not Path(self.name).exists():
            others = ", ".join(sorted(str(each) for each in Path("/dev").glob("video[0-9]*"))) or "none"
            raise InputError(f"There is no camera {self.name}. Plug it in, or name another (found: {others}).")
        if not os.access(self.name, os.R_OK | os.W_OK):
            raise InputError(f"You may not use the camera {self.name}. Join the group `video`, and log in again.")
        capture = cv2.VideoCapture(self.name, cv2.CAP_V4L2)
        if not capture.isOpened():
            raise InputError(f"{self.name} gives no pictures. Close any program that uses it, or name another device.")
        return capture
