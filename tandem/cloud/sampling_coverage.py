"""Chooses the frames whose objects stand for the most others, above all for those that the student gets wrong."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tandem.cloud.sampling_rules import Moment
from tandem.core.answers import Detections
from tandem.core.frame import Array, Image
from tandem.scoring.precision import RIGHT, WRONG, match
from tandem.scoring.truth import Truth, in_classes, truth_from_oracle

_SCENE_SIZE = (32, 18)
_PATCH_SIDE = 6
_CLOCK_SHARE = 0.3  # of the frames to look at are spread by time, and the rest by how much the picture changes
_FALSE_ALARM_SCORE = 0.4
_MAX_OBJECTS = 32  # of one frame
_GROUP = 128  # frames that are weighed against each other, so that the work grows no faster than the window


@dataclass(frozen=True)
class Coverage:
    """Greedy facility location over objects' looks. With no student, every object counts as missed."""

    look: float = 3.0  # frames that the oracle labels for each that is chosen
    known_worth: float = 0.3  # of an object that the student finds surely; one that it misses is worth 1
    reach: float = 1.0  # how unlike two objects may look for one to stand for the other

    def __call__(self, moments: Sequence[Moment], count: int, random: np.random.Generator) -> list[int]:
        """The places of `count` moments."""
        seen = _spread_by_change(moments, min(len(moments), math.ceil(count * self.look)), random)
        groups = min(count, math.ceil(len(seen) / _GROUP))
        chosen = []
        for places, share in zip(np.array_split(seen, groups), np.array_split(np.arange(count), groups), strict=True):
            chosen += places[self._cover([moments[place] for place in places], len(share))].tolist()
        return chosen

    def _cover(self, moments: Sequence[Moment], count: int) -> list[int]:
        looks, worths = zip(*map(self._objects, moments), strict=True)
        everything, worth = np.concatenate(looks), np.concatenate(worths)
        norms = (everything**2).sum(1)
        # [frames, objects]: how well each frame's most similar object stands for each object
        likeness = np.zeros((len(moments), len(everything)))
        for row, own in zip(likeness, looks, strict=True):
            distances = (own**2).sum(1)[:, None] + norms - 2 * own @ everything.T
            row[:] = np.exp(-distances / self.reach**2).max(0, initial=0)
        covered, gaps = np.zeros(len(everything)), np.full(len(moments), len(moments))
        chosen: list[int] = []
        for _ in range(count):
            gains = np.maximum(likeness - covered, 0) @ worth + 1e-6 * gaps  # empty frames spread out
            gains[chosen] = -1
            chosen.append(best := int(gains.argmax()))
            covered, gaps = np.maximum(covered, likeness[best]), np.minimum(gaps, abs(np.arange(len(gaps)) - best))
        return chosen

    def _objects(self, moment: Moment) -> tuple[Array, Array]:
        """The look and the worth of each object in a frame, and of each false alarm of the student."""
        image = moment.frames[moment.position].image
        truth = truth_from_oracle(moment.oracle(moment.position), (image.shape[1], image.shape[0]))
        found = moment.student(moment.position) if moment.student else Detections.empty(truth.boxes.classes)
        truth = in_classes(truth, found.classes) if moment.student else truth
        objects = truth.boxes[~truth.ignored]
        sureness = np.zeros(len(objects))
        for score in (0.2, 0.4, 0.6, 0.8):
            sure = found[found.scores >= score]
            sureness += (match(objects, Truth(sure, np.zeros(len(sure), bool))) == RIGHT) / 4
        alarms = found[(match(found, truth) == WRONG) & (found.scores >= _FALSE_ALARM_SCORE)]
        worth = np.concatenate([1 - (1 - self.known_worth) * sureness, alarms.scores / 2])
        kept = np.argsort(-worth, kind="stable")[:_MAX_OBJECTS]
        looks = [_look(image, box) for box in np.concatenate([objects.xyxy, alarms.xyxy])[kept]]
        return np.array(looks).reshape(-1, 3 * _PATCH_SIDE**2 + 2), worth[kept]


def _look(image: Image, xyxy: Array) -> Array:
    """A box's colours and size, scaled so that two views of one object lie well under 1 apart, and others over."""
    size = np.array(image.shape[1::-1])
    low = xyxy[:2].astype(int).clip(0, size - 1)
    high = np.ceil(xyxy[2:]).astype(int).clip(low + 1, size)
    patch = _shrunk(image[low[1] : high[1], low[0] : high[0]], (_PATCH_SIDE, _PATCH_SIDE)).ravel()
    colours = (patch - 0.7 * patch.mean()) / (patch.std() + 10) / math.sqrt(len(patch))
    return np.concatenate([colours, np.log((high - low) / math.sqrt(size.prod()))])


def _shrunk(image: Image, size: tuple[int, int]) -> Array:
    coarse = cv2.resize(image, (4 * size[0], 4 * size[1]))
    return cv2.resize(coarse, size, interpolation=cv2.INTER_AREA).astype(np.float32)


def _spread_by_change(moments: Sequence[Moment], count: int, random: np.random.Generator) -> Array:
    """`count` places, which lie closer where the picture changes faster, so a wait at a red light gets few."""
    changes, before = np.zeros(len(moments)), np.zeros(0)
    for place, moment in enumerate(moments):
        scene = _shrunk(moment.frames[moment.position].image, _SCENE_SIZE)
        if moment.position > 0:
            changes[place] = np.abs(scene - before).mean() / (scene.std() + 10)
        before = scene
    changes = changes.clip(max=np.quantile(changes, 0.9))  # a cut is one new view, however great
    way = np.cumsum(_CLOCK_SHARE + (1 - _CLOCK_SHARE) * changes / (changes.mean() + 1e-9))
    ranks = np.arange(count)
    places = np.searchsorted(way, (ranks + random.random()) / count * way[-1])
    # Marks that fall on one frame move on to the next.
    distinct: Array = np.maximum.accumulate(places - ranks).clip(max=len(moments) - count) + ranks
    return distinct
