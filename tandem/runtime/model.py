"""A bundle, ready to run: the vehicle's half, the edge's half, or both."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cached_property
from typing import ParamSpec, TypeVar

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import IMAGE, PREPARE, READ, Calibration, decoders
from tandem.coding.codec import Coder, Decoder, Encoder, StreamCoder
from tandem.core.answers import Answer, Detections
from tandem.core.errors import BundleError, InputError
from tandem.core.frame import Array, Image
from tandem.core.strategy import Strategy
from tandem.runtime.coders import coder_for
from tandem.runtime.engine import CompiledGraph, Engine, open_engine
from tandem.runtime.streams import Streams
from tandem.runtime.task import task_for

_P = ParamSpec("_P")
_T = TypeVar("_T")
_UNCALIBRATED = Calibration()


class Model:
    """Compiles each graph when it is first used. Any thread may call any method."""

    def __init__(self, bundle: Bundle, threads: int | None = None, engine: Engine | None = None) -> None:
        self.bundle = bundle
        self.manifest = bundle.manifest
        self.task = task_for(bundle.manifest.task)
        self.engine = engine or open_engine(threads)
        self._graphs: dict[str, CompiledGraph] = {}
        self._coders: dict[str, Coder] = {}

    @cached_property
    def default_strategy(self) -> Strategy:
        """The most accurate local strategy."""
        local = [each for each in self.manifest.strategies if each.kind == "local"]
        return max(reversed(local), key=lambda each: self.bundle.profile.strategies[each.name].accuracy)

    def detect(self, bgr_image: Image, strategy: str | None = None, streams: Streams | None = None) -> Detections:
        """The objects in a uint8 [height, width, 3] image, in its pixels, down to a score of 0.05."""
        answer = self.run(bgr_image, strategy, streams)
        if not isinstance(answer, Detections):
            raise InputError(f"This bundle's task is to {self.manifest.task.kind}, not to detect. Call run().")
        return answer

    def run(self, bgr_image: Image, strategy: str | None = None, streams: Streams | None = None) -> Answer:
        """A strategy's answer to a picture or an observation. One that offloads runs both halves, through its bytes."""
        chosen = self.manifest.strategy(strategy) if strategy else self.default_strategy
        return self.begin(bgr_image, streams).answer(chosen)[0]

    def begin(self, bgr_image: Image, streams: Streams | None = None) -> Inference:
        """The vehicle's half: resizes a frame, and computes the rest on demand. With no `streams`, key frames."""
        return Inference(self, bgr_image, streams or self.streams())

    def streams(self) -> Streams:
        """New encoders for one vehicle's frames."""
        return Streams(self)

    def finish(self, strategy: Strategy, payload: bytes, step_ms: dict[str, float] | None = None) -> bytes:
        """The edge's half: the reply to a payload that needs no other, or PayloadError. Times go into `step_ms`."""
        assert strategy.codec is not None
        work = _Work(self, {} if step_ms is None else step_ms)
        tensor = work.timed(f"decode:{strategy.codec}", self.coder(strategy.codec).decode, payload)
        return self.finish_decoded(strategy, tensor, step_ms)

    def finish_decoded(self, strategy: Strategy, tensor: Array, step_ms: dict[str, float] | None = None) -> bytes:
        """The reply to a payload that a `decoder` has made a tensor of."""
        assert strategy.codec is not None and strategy.tail is not None
        work = _Work(self, {} if step_ms is None else step_ms)
        codec = self.manifest.codecs[strategy.codec]
        work.tensors[codec.source] = tensor
        for restored, decoder in decoders(codec).items():
            work.tensors[restored] = work.tensor(decoder)
        return work.reply(strategy.tail, strategy.name)

    def read(self, output: Array, strategy_name: str) -> bytes:
        """The answer in an exit's tensor, as bytes, with the strategy's calibration."""
        return self.task.reply(output, self.manifest.calibration.get(strategy_name, _UNCALIBRATED))

    def graph(self, name: str) -> CompiledGraph:
        """The compiled graph that computes a tensor."""
        if name not in self._graphs:
            try:
                self._graphs[name] = self.engine.compile(self.bundle.parts[self.manifest.graphs[name].part])
            except Exception as error:  # the runtimes' errors share no narrower base
                cause = str(error).strip().rpartition("\n")[2] or type(error).__name__
                raise BundleError(f"{self.engine.name} can't load the bundle's graph {name}: {cause}") from error
        return self._graphs[name]

    def encoder(self, codec_name: str) -> Encoder:
        """An encoder for one vehicle, whose first payload is a key frame."""
        coder = self.coder(codec_name)
        return coder.encoder() if isinstance(coder, StreamCoder) else coder

    def decoder(self, codec_name: str) -> Decoder:
        """A decoder for one vehicle's payloads, in their order. It raises KeyWanted, and never gives a wrong tensor."""
        coder = self.coder(codec_name)
        return coder.decoder() if isinstance(coder, StreamCoder) else coder

    def coder(self, name: str) -> Coder:
        """The coder of a codec. For one with memory, it codes key frames."""
        if name not in self._coders:
            self._coders[name] = coder_for(self.bundle, name)
        return self._coders[name]


class _Work:
    """The tensors of one frame. Each is computed once, whoever asks for it."""

    def __init__(self, model: Model, step_ms: dict[str, float]) -> None:
        self.model = model
        self.tensors: dict[str, Array] = {}
        self.step_ms = step_ms

    def tensor(self, name: str) -> Array:
        """A named tensor."""
        if name not in self.tensors:
            inputs = [self.tensor(each) for each in self.model.manifest.graphs[name].inputs]
            self.tensors[name] = self.timed(name, self.model.graph(name), inputs)
        return self.tensors[name]

    def reply(self, exit_name: str, strategy_name: str) -> bytes:
        """An exit's answer as bytes, with the strategy's calibration."""
        return self.timed(READ, self.model.read, self.tensor(exit_name), strategy_name)

    def timed(self, step: str, call: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """The call's result; its time goes into `step_ms`."""
        start_s = time.perf_counter()
        result = call(*args, **kwargs)
        self.step_ms[step] = (time.perf_counter() - start_s) * 1e3
        return result


class Inference(_Work):
    """The vehicle's work on one frame. The trunk is computed once, and serves both request and exit."""

    def __init__(self, model: Model, image: Image, streams: Streams) -> None:
        super().__init__(model, {})
        self._streams = streams
        self.tensors[IMAGE] = self.timed(PREPARE, model.task.prepare, image)
        self.frame_size = (image.shape[1], image.shape[0])

    def encode(self, strategy: Strategy) -> bytes:
        """The payload that an offloading strategy sends."""
        assert strategy.codec is not None
        source = self.tensor(self.model.manifest.codecs[strategy.codec].source)
        return self.timed(f"encode:{strategy.codec}", self._streams.encode, strategy.codec, source)

    def local(self, exit_name: str) -> Answer:
        """A local exit's answer."""
        return self.accept(self.reply(exit_name, exit_name))

    def answer(self, strategy: Strategy) -> tuple[Answer, int]:
        """A strategy's answer with both halves in this process, and the bytes that it would have sent."""
        if strategy.kind == "local":
            return self.local(strategy.exit), 0
        tensor, size = self.through_codec(strategy)
        return self.accept(self.model.finish_decoded(strategy, tensor)), size

    def through_codec(self, strategy: Strategy) -> tuple[Array, int]:
        """The tensor that the edge would decode, and the payload's bytes. Both ends of the stream move on."""
        assert strategy.codec is not None
        payload = self.encode(strategy)
        return self._streams.decode(strategy.codec, payload), len(payload)

    def accept(self, reply: bytes) -> Answer:
        """The answer in the edge's reply, for this frame's size. PayloadError if it is malformed."""
        return self.model.task.answer(reply, self.frame_size)
