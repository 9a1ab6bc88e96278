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
            self.name, self.asked, self.grabbed, self.is_open = name, {}, 0, True
            opened.append(self)

        def isOpened(self):  # noqa: N802
            return self.is_open

        def get(self, what):
            return 15.0

        def set(self, what, value):
            self.asked[what] = value

        def grab(self):
            self.grabbed += 1
            return self.grabbed <= 5

        def retrieve(self):
            image = np.full((4, 6, 3), self.grabbed - 1, np.uint8)
            image[:, 3:] = 255
            return True, image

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


def test_a_zed_without_its_sdk_gives_its_left_eye_in_720p(device, captures, tmp_path, monkeypatch):
    monkeypatch.setattr("tandem.sources.camera._DEVICES", tmp_path / "sys")
    (usb := tmp_path / "sys/video0/device").mkdir(parents=True)
    (usb / "modalias").write_text("usb:v046Dp0825d0012dcEFdsc02dp01ic0Eisc01ip00in00\n")
    assert next(Camera(device).frames()).image.shape == (4, 6, 3) and not captures[-1].asked
    (usb / "modalias").write_text("usb:v2B03pF780d0100dcEFdsc02dp01ic0Eisc01ip00in00\n")
    assert np.array_equal(next(Camera(device).frames()).image, np.zeros((4, 3, 3)))
    assert (captures[-1].asked[cv2.CAP_PROP_FRAME_WIDTH], captures[-1].asked[cv2.CAP_PROP_FRAME_HEIGHT]) == (2560, 720)


def test_any_side_by_side_camera_can_be_named_as_one(device, captures):
    assert np.array_equal(next(open_source(f"stereo:{device}").frames()).image, np.zeros((4, 3, 3)))


def test_a_camera_is_found_again_by_its_port_under_another_number(device, captures, tmp_path, monkeypatch):
    monkeypatch.setattr("tandem.sources.camera._PORTS", ports := tmp_path / "by-path")
    ports.mkdir()
    (link := ports / "usb-0:1").symlink_to(device)
    camera = Camera(device)
    link.unlink()  # and another camera has its number
    with pytest.raises(InputError, match="same port"):
        next(camera.frames())
    (tmp_path / "video2").touch()
    link.symlink_to(tmp_path / "video2")
    next(camera.frames())
    assert captures[-1].name == str(link)
