"""Opens whatever a user names as INPUT."""

import os

from tandem.core.errors import InputError
from tandem.sources.bag import Bag
from tandem.sources.bag_camera import BagCamera
from tandem.sources.bag_files import is_bag
from tandem.sources.images import SUFFIXES, Stills
from tandem.sources.input_name import InputName
from tandem.sources.live import is_camera, open_camera
from tandem.sources.source import Source
from tandem.sources.video import Video

_KINDS = "Name a video, an image, a folder of images, a ROS 2 bag, or a camera such as /dev/video0."


def open_source(spec: str | os.PathLike[str]) -> Source:
    """The video, images, bag or camera at a local path. InputError unless it has a frame that can be read."""
    if not os.fspath(spec):
        raise InputError(f"The input's name is empty. {_KINDS}")
    name = InputName.of(spec)
    path = name.path
    try:
        if is_bag(path):
            return BagCamera(Bag(path), name.topic)
        if path.exists() and name.topic:
            raise InputError(f"{path} is not a ROS 2 bag, so it has no topic {name.topic}. Leave the topic out.")
        if is_camera(os.fspath(spec)):
            return open_camera(os.fspath(spec))
        if path.is_dir():
            return Stills.in_folder(path)
        if not path.is_file():
            fault = "is not a plain file" if path.exists() else "doesn't exist"
            hint = "Tandem reads no URLs: save it as a file first." if "://" in os.fspath(spec) else _KINDS
            raise InputError(f"The input {os.fspath(spec)} {fault}. {hint}")
        with path.open("rb") as file:
            if not file.read(1):
                raise InputError(f"The input {path} is empty. Record or copy it again.")
        if path.suffix.lower() == ".bag":
            raise InputError(f"{path} is a ROS 1 bag. Convert it: rosbags-convert --src {path} --dst FOLDER")
        return Stills(str(path), [path]) if path.suffix.lower() in SUFFIXES else Video(path)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check its name and permissions.") from error
