"""The names of live cameras, and a stream of frames that outlasts a pulled cable."""

import logging
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from tandem.core.frame import Frame
from tandem.sources.camera import Camera, CameraLostError
from tandem.sources.zed import Zed

_LOG = logging.getLogger(__name__)
_ZED = re.compile(r"zed(?::([0-9]{1,9}))?")
_STEREO = "stereo:"
_DEVICE = re.compile(rf"{_STEREO}|/dev/(?!shm/)")
_RETRY_S = 0.5


def is_camera(name: str) -> bool:
    """Whether an input's name is a camera's, plugged in or not. A file that is called `zed` stays a file."""
    path = os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises for a name like ~take2.mp4)
    if re.fullmatch(r"/dev/video\d+", os.path.realpath(path)):
        return True
    return not os.path.exists(path) and bool(_ZED.fullmatch(name) or _DEVICE.match(name))  # noqa: PTH110


def open_camera(name: str) -> Camera | Zed:
    """The camera of that name. CameraLostError if it isn't there now, and InputError if it never will be."""
    if found := _ZED.fullmatch(name):
        return Zed(int(found[1]) if found[1] else None)
    return Camera(Path(os.path.expanduser(name.removeprefix(_STEREO))), name.startswith(_STEREO))  # noqa: PTH111


class Reopening:
    """A camera that is waited for whenever it is away, at the start too. Meanwhile it gives no frame at all."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.camera: Camera | Zed | None = None
        self.fault = ""  # why no frames come
        self.losses = 0

    def frames(self, stop: threading.Event) -> Iterator[Frame]:
        """Frames until `stop` is set. Their indices start again with the camera."""
        while not stop.is_set():
            try:
                self.camera = self.camera or open_camera(self.name)
                for frame in self.camera.frames():
                    if stop.is_set():
                        return
                    if self.fault:
                        self.fault = ""
                        _LOG.warning("The camera %s gives frames again.", self.name)
                    yield frame
            except CameraLostError as error:
                self.losses += not self.fault
                if str(error) != self.fault:
                    _LOG.warning("%s Waiting for it.", error)
                self.fault = str(error)
                stop.wait(_RETRY_S)
