import cv2
import numpy as np
import pytest

from tandem.core.errors import InputError
from tandem.sources.camera import Camera
from tandem.sources.inputs import open_source


@pytest.fixture
def captures(monkeypatch):
    opened = []

    class FiveFrames:
        def __init__(self, name, backend):
            self.grabbed, self.is_open = 0, True
            opened.append(self)

        def isOpened(self):  # noqa: N802
            return self.is_open

        def get(self, what):
            return 15.0

        def grab(self):
            self.grabbed += 1
            return self.grabbed <= 5

        def retrieve(self):
            return True, np.full((4, 6, 3), self.grabbed - 1, np.uint8)

        def release(self):
            self.is_open = False

    monkeypatch.setattr(cv2, "VideoCapture", FiveFrames)
    return opened


@pytest.fixture
def device(tmp_path):
    (tmp_path / "video0").touch()
    return tmp_path / "video0"


def test_a_camera_gives_the_chosen_frames_and_is_released(device, captures):
    camera = Camera(device)
    assert (camera.fps, camera.count()) == (15, None)
    assert [(frame.index, frame.image[0, 0, 0]) for frame in camera.frames([1, 4])] == [(1, 1), (4, 4)]
    assert not any(each.is_open for each in captures)


def test_an_unplugged_camera_is_an_error_and_not_an_end(device, captures):
    with pytest.raises(InputError, match="stopped giving frames"):
        list(Camera(device).frames())


def test_a_device_that_gives_no_pictures_is_refused(device):
    with pytest.raises(InputError, match="gives no pictures"):
        Camera(device)


def test_a_missing_camera_is_named():
    with pytest.raises(InputError, match="no camera /dev/video9999"):
        open_source("/dev/video9999")
