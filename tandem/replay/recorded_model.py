"""A model that computes nothing: it gives a recording's outputs, and takes a device's times on the virtual clock."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.coding.codec import Encoder
from tandem.core.answers import Answer
from tandem.core.frame import Array, Image
from tandem.core.strategy import Strategy
from tandem.replay.clock import VirtualClock
from tandem.replay.recording import Shot
from tandem.runtime.model import Inference, Model
from tandem.runtime.streams import Streams
from tandem.runtime.task import task_for

# How a stand-in payload starts: its camera frame, and the one that it refers to. Zeros bring it to the real size.
PAYLOAD = struct.Struct("<ii")
KEY_FRAME = -1


class RecordedModel(Model):
    """The camera's frame `number` shows the shot of that number, in a loop."""

    def __init__(
        self, bundle: Bundle, shots: Sequence[Shot], step_ms: Mapping[str, float], clock: VirtualClock
    ) -> None:
        """Unlike a Model it opens no engine, and needs none of the bundle's graphs."""
        self.bundle, self.manifest, self.task = bundle, bundle.manifest, task_for(bundle.manifest.task)
        self.newest = 0  # the camera's frame that `begin` is for
        self.answer = cache(self.task.answer)
        self.exit_steps = cache(lambda name: self.manifest.vehicle_steps(self.manifest.strategy(name)))
        self.sending_steps = cache(lambda name: self.manifest.sending_steps(self.manifest.strategy(name)))
        self._shots, self._step_ms, self._clock = shots, step_ms, clock

    def shot(self, number: int) -> Shot:
        """What a camera frame shows."""
        return self._shots[number % len(self._shots)]

    def begin(self, bgr_image: Image, streams: Streams | None = None) -> Inference:
        """Starts on the newest frame."""
        return _Replayed(self, self.newest, streams or self.streams())

    def encoder(self, codec_name: str) -> Encoder:
        """An encoder whose tensors are camera frames' numbers."""
        return _Sizes(self, codec_name)

    def take(self, steps: Iterable[str], taken_ms: dict[str, float]) -> None:
        """Lets the time of the steps that are new pass, so that replies, frames and deadlines come meanwhile."""
        new_ms = {step: self._step_ms[step] for step in steps if step not in taken_ms}
        taken_ms.update(new_ms)
        self._clock.run_until(self._clock.now_s + sum(new_ms.values()) / 1e3)


class _Replayed(Inference):
    model: RecordedModel

    def __init__(self, model: RecordedModel, number: int, streams: Streams) -> None:
        self.model, self.step_ms, self._streams = model, {}, streams
        self._number, self._shot = number, model.shot(number)
        self.frame_size = self._shot.size

    def encode(self, strategy: Strategy) -> bytes:
        assert strategy.codec is not None
        self.model.take(self.model.sending_steps(strategy.name), self.step_ms)
        return self._streams.encode(strategy.codec, np.array(self._number))

    def local(self, exit_name: str) -> Answer:
        self.model.take(self.model.exit_steps(exit_name), self.step_ms)
        return self.accept(self._shot.replies[exit_name])

    def accept(self, reply: bytes) -> Answer:
        return self.model.answer(reply, self.frame_size)


class _Sizes:
    def __init__(self, model: RecordedModel, codec: str) -> None:
        self._model, self._codec = model, codec
        self._last = KEY_FRAME

    def encode(self, tensor: Array) -> bytes:
        number, earlier = int(tensor), self._last
        shot = self._model.shot(number)
        if len(shot.sizes[self._codec]) > 1:
            self._last = number
        size = shot.payload_bytes(self._codec, math.inf if earlier == KEY_FRAME else number - earlier)
        return PAYLOAD.pack(number, earlier).ljust(size, b"\0")
