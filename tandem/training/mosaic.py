"""Makes varied training pictures from a few labelled frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tandem.core.frame import Array, Image
from tandem.runtime.detect import PADDING

_ZOOM = 1.6
_STRETCH = 1.15
_AROUND_OBJECT_SHARE = 0.7
_PASTES = 2
_MIN_VISIBLE_SHARE = 0.35


@dataclass(frozen=True)
class Scene:
    """A picture at the model's scale, and its boxes."""

    image: Image
    xyxy: Array  # [n, 4]
    labels: Array  # [n]; -1 for a region where any class may be
    sure: Array  # [n] bool; the others are neither objects nor background


def augmented(scenes: Sequence[Scene], random: np.random.Generator, width: int, height: int) -> Scene:
    """A crop of one scene, mostly around an object, with objects from others pasted in."""
    scene = scenes[int(random.integers(len(scenes)))]
    centre = random.uniform(0, 1, 2) * scene.image.shape[1::-1]
    if scene.sure.any() and random.random() < _AROUND_OBJECT_SHARE:
        box = random.choice(scene.xyxy[scene.sure])
        centre = (box[:2] + box[2:]) / 2 + random.uniform(-0.4, 0.4, 2) * (width, height)
    crop = _view(scene, centre, _random_scale(random), np.array([width, height]))
    for _ in range(random.integers(_PASTES + 1)):
        crop = _with_object(crop, scenes[int(random.integers(len(scenes)))], random)
    return Scene(_recoloured(crop.image, random), crop.xyxy, crop.labels, crop.sure)


def _random_scale(random: np.random.Generator) -> Array:
    """Factors for x and y; a negative one mirrors."""
    zoom, stretch = _ZOOM ** random.uniform(-1, 1), _STRETCH ** random.uniform(-1, 1)
    return np.array([zoom * stretch * random.choice([-1, 1]), zoom])


def _view(scene: Scene, centre: Array, scale: Array, size: Array) -> Scene:
    """The scene, scaled about `centre`, through a window of `size` that stays inside it where it can."""
    extent = np.array(scene.image.shape[1::-1])
    margin = np.minimum(size / np.abs(scale), extent) / 2
    shift = size / 2 - centre.clip(margin, extent - margin) * scale
    pixel_shift = shift + (scale - 1) / 2  # OpenCV puts whole coordinates at pixels' centres
    matrix = np.array([[scale[0], 0, pixel_shift[0]], [0, scale[1], pixel_shift[1]]])
    image: Array = cv2.warpAffine(scene.image, matrix, (int(size[0]), int(size[1])), borderValue=(PADDING,) * 3)
    whole = np.sort(scene.xyxy.reshape(-1, 2, 2) * scale + shift, axis=1).reshape(-1, 4)
    xyxy = whole.clip(0, np.tile(size, 2))
    visible = _area(xyxy) / np.maximum(_area(whole), 1e-6)
    inside = visible > 0
    return Scene(image, xyxy[inside], scene.labels[inside], (scene.sure & (visible > _MIN_VISIBLE_SHARE))[inside])


def _with_object(crop: Scene, donor: Scene, random: np.random.Generator) -> Scene:
    """The crop with one of the donor's objects and a rim of its surroundings, unless that would hide another."""
    if not donor.sure.any():
        return crop
    box, scale = random.choice(donor.xyxy[donor.sure]), _random_scale(random)
    size = ((box[2:] - box[:2]) * np.abs(scale) * random.uniform(1.1, 1.8, 2) + 4).astype(int)
    room = np.array(crop.image.shape[1::-1]) - size
    if room.min() <= 0:
        return crop
    left, top = corner = random.integers(room)
    covered = crop.xyxy.clip(np.tile(corner, 2), np.tile(corner + size, 2))
    if (_area(covered) > 0.3 * _area(crop.xyxy)).any():
        return crop
    centre = (box[:2] + box[2:]) / 2 + random.uniform(-0.5, 0.5, 2) * (size / np.abs(scale) - (box[2:] - box[:2]))
    patch = _view(donor, centre, scale, size)
    crop.image[top : top + size[1], left : left + size[0]] = patch.image
    return Scene(
        crop.image,
        np.concatenate([crop.xyxy, patch.xyxy + np.tile(corner, 2)]),
        np.concatenate([crop.labels, patch.labels]),
        np.concatenate([crop.sure, patch.sure]),
    )


def _recoloured(image: Image, random: np.random.Generator) -> Array:
    """Other saturation, white balance, brightness and contrast."""
    saturation = random.uniform(0.5, 1.4)
    colours = (np.eye(3) * saturation + (1 - saturation) / 3) * random.uniform(0.9, 1.1, (3, 1))
    tones = 255 * np.linspace(0, 1, 256) ** math.exp(random.uniform(-0.4, 0.4)) * math.exp(random.uniform(-0.3, 0.3))
    return cv2.LUT(cv2.transform(image, colours), tones.clip(0, 255).astype(np.uint8))


def _area(xyxy: Array) -> Array:
    area: Array = (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1])
    return area
