"""Writes an H.264 mp4 that any player opens."""

from __future__ import annotations

import math
import os
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from types import TracebackType

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from tandem.core.errors import InputError, TandemError
from tandem.core.frame import Array, Image
from tandem.reports.output import staged
from tandem.runtime.detect import fitted_size

_BT709 = 1  # FFmpeg's number for its matrix, primaries and transfer alike


class VideoWriter:
    """A context manager. The file appears when the block ends without an error; until then `path` is untouched."""

    def __init__(self, path: str | os.PathLike[str], fps: float) -> None:
        if not 0 < fps < math.inf:
            raise InputError(f"Can't write {path} at {fps} frames a second. Give a rate above 0.")
        self._path = Path(path)
        self._rate = max(Fraction(fps).limit_denominator(1001), Fraction(1, 1001))
        self._reformatter = VideoReformatter()
        self._frames = 0

    def __enter__(self) -> VideoWriter:
        with ExitStack() as stack:
            file = stack.enter_context(staged(self._path))
            container = av.open(f"file:{file}", "w", format="mp4", container_options={"movflags": "+faststart"})
            self._container = stack.enter_context(container)
            self._stream = container.add_stream("libx264", self._rate, {"preset": "veryfast", "crf": "21"})
            stack.push(self._finish)
            self._stack = stack.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._stack.__exit__(kind, error, traceback)

    def write(self, image: Image) -> None:
        """Adds a BGR picture. The first sets the size, made even; others are fitted into it and keep their shape."""
        encoder = self._stream.codec_context
        if self._frames == 0:
            encoder.height, encoder.width = (side + side % 2 for side in image.shape[:2])
            encoder.pix_fmt = "yuv420p"
            encoder.colorspace = encoder.color_primaries = encoder.color_trc = _BT709
            encoder.color_range = ColorRange.MPEG
            encoder.thread_type = "FRAME"
        frame = av.VideoFrame.from_numpy_buffer(_fitted(image, encoder.width, encoder.height), format="bgr24")
        frame = self._reformatter.reformat(
            frame, format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
        )
        frame.pts = self._frames
        self._encode(frame)
        self._frames += 1

    def _finish(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            if self._frames == 0:
                raise InputError(f"There was no frame to write to {self._path}.")
            self._encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        try:
            self._container.mux(self._stream.encode(frame))
        except av.FFmpegError as error:
            size = f"{self._stream.width}x{self._stream.height}"
            raise TandemError(f"Can't write the {size} video {self._path}: {error.strerror}.") from error


def _fitted(image: Array, width: int, height: int) -> Array:
    spare_rows, spare_columns = height - image.shape[0], width - image.shape[1]
    if spare_rows in (0, 1) and spare_columns in (0, 1):
        return cv2.copyMakeBorder(image, 0, spare_rows, 0, spare_columns, cv2.BORDER_REPLICATE)
    size = fitted_size((image.shape[1], image.shape[0]), width, height)
    left, top = (width - size[0]) // 2, (height - size[1]) // 2
    canvas = np.zeros((height, width, 3), np.uint8)
    canvas[top : top + size[1], left : left + size[0]] = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return canvas
