"""A V4L2 camera. Of one that gives two eyes side by side, the left eye."""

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
_DEVICES = Path("/sys/class/video4linux")
_PORTS = Path("/dev/v4l/by-path")
_STEREOLABS = "usb:v2B03"
_ZED_MODE = {cv2.CAP_PROP_FRAME_WIDTH: 2 * 1280, cv2.CAP_PROP_FRAME_HEIGHT: 720, cv2.CAP_PROP_FPS: 30}


class CameraLostError(InputError):
    """A camera is unplugged, busy or silent. The same call may work later."""


class Camera:
    """Gives frames in the device's default size, and a ZED's in 720p. Indices count from each `frames` call."""

    def __init__(self, device: Path, is_stereo: bool = False) -> None:
        self.name = str(device)
        self._is_stereo = is_stereo
        # A camera that is plugged in again may get another number, and its own number may go to another camera.
        self._port = next((link for link in sorted(_PORTS.glob("*")) if link.resolve() == device.resolve()), device)
        capture, _ = self._open()
        self.fps = rate if (rate := capture.get(cv2.CAP_PROP_FPS)) > 0 else _UNSTATED_FPS
        capture.release()

    def count(self) -> None:
        """A camera has no end."""

    def frames(self, indices: Sequence[int] | None = None) -> Iterator[Frame]:
        """Frames as they come, stamped with the wall clock. CameraLostError if the camera stops."""
        capture, eyes = self._open()
        try:
            grabbed = 0
            for index in itertools.count() if indices is None else indices:
                while grabbed <= index:
                    if not capture.grab():
                        raise CameraLostError(f"The camera {self.name} stopped giving frames. Check its cable.")
                    grabbed += 1
                stamp_ns = time.time_ns()
                decoded, image = capture.retrieve()
                if decoded:
                    yield Frame(index, np.ascontiguousarray(image[:, : image.shape[1] // eyes], np.uint8), stamp_ns)
        finally:
            capture.release()

    def _open(self) -> tuple[cv2.VideoCapture, int]:
        """The device, and how many eyes its frames hold."""
        is_numbered = not Path(self.name).is_symlink()
        device = self._port if is_numbered else Path(self.name)
        if not device.exists():
            others = ", ".join(sorted(str(each) for each in Path("/dev").glob("video[0-9]*"))) or "none"
            remedy = "Plug it in" if device == Path(self.name) else "Plug it into the same port"
            raise CameraLostError(f"There is no camera {self.name}. {remedy}, or name another (found: {others}).")
        if not os.access(device, os.R_OK | os.W_OK):  # which is also so for a moment after it is plugged in
            raise CameraLostError(f"You may not use the camera {self.name}. Join the group `video`, and log in again.")
        capture = cv2.VideoCapture(str(device), cv2.CAP_V4L2)
        if not capture.isOpened():
            raise CameraLostError(
                f"{self.name} gives no pictures. Close any program that uses it, or name another device."
            )
        if is_zed := _is_zed(device):
            for setting, value in _ZED_MODE.items():  # on USB 2 the driver keeps the nearest that it has
                capture.set(setting, value)
        return capture, 2 if is_zed or self._is_stereo else 1


def _is_zed(device: Path) -> bool:
    try:
        return (_DEVICES / device.resolve().name / "device/modalias").read_text().startswith(_STEREOLABS)
    except OSError:
        return False
