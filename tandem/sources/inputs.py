"""Opens whatever a user names as INPUT."""

import os
import re
from pathlib import Path

from tandem.core.errors import InputError
from tandem.sources.camera import Camera
from tandem.sources.images import SUFFIXES, Stills
from tandem.sources.source import Source
from tandem.sources.video import Video

_KINDS = "Name a video, an image, a folder of images, or a camera such as /dev/video0."


def open_source(spec: str | os.PathLike[str]) -> Source:
    """The video, images or camera at a local path. InputError unless it has a frame that can be read."""
    if not os.fspath(spec):
        raise InputError(f"The input's name is empty. {_KINDS}")
    path = Path(os.path.expanduser(spec))  # noqa: PTH111 (Path.expanduser raises for a name like ~take2.mp4)
    try:
        if re.fullmatch(r"/dev/video\d+", os.path.realpath(path)):  # also by its link in /dev/v4l/by-id
            return Camera(path)
        if path.is_dir():
            return Stills.in_folder(path)
        if not path.is_file():
            fault = "is not a plain file" if path.exists() else "doesn't exist"
            hint = "Tandem reads no URLs: save it as a file first." if "://" in os.fspath(spec) else _KINDS
            raise InputError(f"The input {os.fspath(spec)} {fault}. {hint}")
        with path.open("rb") as file:
            if not file.read(1):
                raise InputError(f"The input {path} is empty. Record or copy it again.")
        return Stills(str(path), [path]) if path.suffix.lower() in SUFFIXES else Video(path)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check its name and permissions.") from error
