"""The planned frames, decoded once, so that the camera costs little whatever the drive's size and format."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2

from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.runtime.detect import fitted_size, resize
from tandem.sources.source import Source

_LONGEST_PX = 960


def read_frames(source: Source, indices: Sequence[int]) -> Iterator[Frame]:
    """Each of those frames that can be read, once, and no larger than the demo needs."""
    for frame in source.frames(sorted(set(indices))):
        size = frame.image.shape[1], frame.image.shape[0]
        if max(size) > _LONGEST_PX:
            yield replace(frame, image=resize(frame.image, fitted_size(size, _LONGEST_PX, _LONGEST_PX)))
        else:
            yield frame


def write_lap(source: Source, lap: Sequence[int], folder: Path) -> list[Path]:
    """A folder of images for the camera, in order. The nearest frame stands in for one that is broken."""
    jpegs = {each.index: cv2.imencode(".jpg", each.image)[1].tobytes() for each in read_frames(source, lap)}
    if not jpegs:
        raise InputError(f"None of the frames {lap[0]} to {lap[-1]} of {source.name} can be read. Name another drive.")
    folder.mkdir()
    paths = [folder / f"{number:04}.jpg" for number in range(len(lap))]
    for path, index in zip(paths, lap, strict=True):
        path.write_bytes(jpegs[min((abs(each - index), each) for each in jpegs)[1]])
    return paths
