"""What a bundle holds: its task, graphs, codecs and strategies."""

from __future__ import annotations

import graphlib
import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, model_serializer, model_validator

from tandem.core.errors import InputError
from tandem.core.record import Record
from tandem.core.strategy import Strategy

FORMAT = 1
IMAGE = "image"  # the tensor that every model starts from: uint8 [1, height, width, channels]
PREPARE = "prepare"  # the step that makes IMAGE from a frame
READ = "read"  # the step that makes an answer from an exit's tensor
LARGE_TAIL = "large tail"  # in an update's origin: what became of its parent's
HEAVY_FLOPS = 5e9  # a CPU core takes about 20 ms for this

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class TaskSpec(Record):
    """What the model answers, and the size of its input."""

    kind: Literal["detect", "classify", "act"]
    classes: tuple[str, ...] = Field(min_length=1, max_length=4096)  # a policy's are its actions
    class_ids: tuple[int, ...]  # each class's number in the labels that it was trained on
    width: int = Field(gt=0, le=4096)
    height: int = Field(gt=0, le=4096)
    channels: int = Field(default=3, gt=0, le=64)  # BGR, but for a policy

    @model_serializer(mode="wrap")
    def _as_stored(self, fields: Callable[[TaskSpec], dict[str, Any]]) -> dict[str, Any]:
        """Leaves out the usual three channels, so that a vehicle whose Tandem lacks the field reads new detectors."""
        return {name: value for name, value in fields(self).items() if (name, value) != ("channels", 3)}


class Graph(Record):
    """An ONNX graph that computes one tensor, named by its key in the manifest."""

    part: Digest
    inputs: tuple[str, ...] = Field(max_length=64)
    precision: Literal["float32", "int8"] = "float32"
    flops: int = 0


class FeatureCodec(Record):
    """Entropy-codes `source`; on the edge, the graph `decoder` makes `restores` from it."""

    kind: Literal["features"] = "features"
    source: str
    tables: Digest
    decoder: str
    restores: str
    changes: Digest | None = None  # with these tables, a payload holds the change from the one before it


class JpegCodec(Record):
    """Sends the model's input as a JPEG, `scale` times its size."""

    kind: Literal["jpeg"] = "jpeg"
    source: Literal["image"] = "image"
    quality: int = Field(ge=1, le=100)
    scale: float = Field(default=1.0, gt=0, le=1)


class H264Codec(Record):
    """Sends the model's input as low-latency H.264, `scale` times its size. A payload refers to the one before it."""

    kind: Literal["h264"] = "h264"
    source: Literal["image"] = "image"
    qp: int = Field(ge=1, le=51)  # the quantiser: 6 more is about 40% of the bytes
    scale: float = Field(default=1.0, gt=0, le=1)


class LosslessCodec(Record):
    """Sends the model's input exactly, whatever its channels: a byte for each value, or a PNG."""

    kind: Literal["raw", "png"]
    source: Literal["image"] = "image"


class Float32Codec(Record):
    """Sends `source` as it is. If that is a latent, the edge's graph `decoder` makes `restores` from it."""

    kind: Literal["float32"] = "float32"
    source: str
    shape: tuple[PositiveInt, ...]  # of `source`, without its batch axis
    decoder: str | None = None
    restores: str | None = None

    @model_validator(mode="after")
    def _decoder_restores(self) -> Float32Codec:
        if (self.decoder is None) != (self.restores is None):
            raise ValueError("a codec needs both a decoder and the tensor that it restores, or neither")
        return self


Codec = Annotated[FeatureCodec | JpegCodec | H264Codec | LosslessCodec | Float32Codec, Field(discriminator="kind")]


def decoders(codec: Codec) -> dict[str, str]:
    """The codec's decoder graph, by the tensor that it restores. Empty if the edge goes on from what was sent."""
    if not isinstance(codec, FeatureCodec | Float32Codec) or codec.decoder is None or codec.restores is None:
        return {}
    return {codec.restores: codec.decoder}


class Calibration(Record):
    """How a strategy's tensor is read. A raw logit becomes `scale * logit + bias`."""

    scale: float = Field(default=1.0, gt=0)
    bias: float = 0.0
    same_object_iou: float = Field(default=0.5, gt=0, le=1)  # a box that overlaps a better one by more is dropped


class Manifest(Record):
    """A staged model. A local strategy has the name of its exit's tensor."""

    task: TaskSpec
    graphs: dict[str, Graph] = Field(max_length=512)
    codecs: dict[str, Codec] = Field(max_length=1024)
    strategies: tuple[Strategy, ...] = Field(min_length=1, max_length=1024)
    calibration: dict[str, Calibration] = {}  # by strategy
    profile: Digest | None = None  # None only while training measures it
    weights: Digest | None = None  # safetensors to train on from; a vehicle doesn't need them
    origin: dict[str, str] = {}  # backbone, source of the labels, and the like

    @model_validator(mode="after")
    def _names_resolve(self) -> Manifest:
        known = {IMAGE, *self.graphs}
        for name, graph in self.graphs.items():
            if missing := set(graph.inputs) - known:
                raise ValueError(f"graph {name} reads {min(missing)}, which nothing computes")
        try:
            graphlib.TopologicalSorter({name: graph.inputs for name, graph in self.graphs.items()}).prepare()
        except graphlib.CycleError as error:
            raise ValueError(f"graph {error.args[1][0]} is computed from itself") from error
        for name, codec in self.codecs.items():
            if not {codec.source, *decoders(codec), *decoders(codec).values()} <= known:
                raise ValueError(f"codec {name} names a tensor that no graph computes")
        exits = set(self.exits) & set(self.graphs)
        for each in self.strategies:
            offloads = each.codec in self.codecs and each.tail in self.graphs
            if each.exit not in exits or not (each.codec is None if each.kind == "local" else offloads):
                raise ValueError(f"strategy {each.name} names an exit, codec or tail that isn't there")
        # Names go into messages, and a JSON escape can make half a character.
        "".join([*self.task.classes, *known, *self.codecs, *(each.name for each in self.strategies)]).encode()
        if len(self.task.class_ids) != len(self.task.classes):
            raise ValueError("there isn't one class id for each class")
        is_for_colour = any(isinstance(each, JpegCodec | H264Codec) for each in self.codecs.values())
        if self.task.channels != 3 and (is_for_colour or self.task.kind != "act"):
            raise ValueError("only a policy without JPEG and H.264 codecs can have other than three channels")
        return self

    @property
    def exits(self) -> list[str]:
        """The local strategies' names, shallowest first."""
        return [each.name for each in self.strategies if each.kind == "local"]

    def strategy(self, name: str) -> Strategy:
        """The strategy of that name."""
        for each in self.strategies:
            if each.name == name:
                return each
        names = ", ".join(each.name for each in self.strategies)
        raise InputError(f"The bundle has no strategy {name!r}. Choose one of: {names}.")

    def has_memory(self, strategy: Strategy) -> bool:
        """Whether the strategy's payloads form a stream, in which each but a key frame needs the one before it."""
        codec = self.codecs.get(strategy.codec or "")
        return isinstance(codec, H264Codec) or (isinstance(codec, FeatureCodec) and codec.changes is not None)

    def parts(self) -> set[str]:
        """The digests of the parts that inference needs."""
        return self._parts_with(self.graphs)

    def vehicle_parts(self) -> set[str]:
        """The digests of the parts that a vehicle needs, which leaves out what only the edge runs."""
        steps = {step for each in self.strategies for step in self.vehicle_steps(each)}
        return self._parts_with(self.graphs.keys() & steps)

    def _parts_with(self, graphs: Iterable[str]) -> set[str]:
        features = [codec for codec in self.codecs.values() if isinstance(codec, FeatureCodec)]
        tables = [part for codec in features for part in (codec.tables, codec.changes)]
        return {self.graphs[name].part for name in graphs} | set(filter(None, [*tables, self.profile]))

    def graphs_for(self, tensor: str, given: Iterable[str] = ()) -> list[str]:
        """The graphs that compute `tensor` from the `given` tensors, in the order in which they run."""
        have, order = {IMAGE, *given}, []

        def visit(name: str) -> None:
            if name not in have:
                have.add(name)
                for each in self.graphs[name].inputs:
                    visit(each)
                order.append(name)

        visit(tensor)
        return order

    def sending_steps(self, strategy: Strategy) -> list[str]:
        """The vehicle's steps until its request is ready; none for a local strategy."""
        if strategy.codec is None:
            return []
        return [PREPARE, *self.graphs_for(self.codecs[strategy.codec].source), f"encode:{strategy.codec}"]

    def vehicle_steps(self, strategy: Strategy) -> list[str]:
        """All the vehicle's steps, each once: those for the request, then those for the local exit."""
        local = [PREPARE, *self.graphs_for(strategy.exit), READ]
        return list(dict.fromkeys(self.sending_steps(strategy) + local))

    def edge_steps(self, strategy: Strategy) -> list[str]:
        """The edge's steps; none for a local strategy."""
        if strategy.codec is None or strategy.tail is None:
            return []
        codec = self.codecs[strategy.codec]
        graphs = [*decoders(codec).values(), *self.graphs_for(strategy.tail, [codec.source, *decoders(codec)])]
        return [f"decode:{strategy.codec}", *graphs, READ]

    def heavy_graphs(self, strategy: Strategy) -> tuple[str, ...]:
        """The edge's graphs, if they are worth a GPU and each feeds only the next; else none."""
        names = tuple(step for step in self.edge_steps(strategy) if step in self.graphs)
        is_chain = all(len(self.graphs[name].inputs) == 1 for name in names)
        return names if is_chain and sum(self.graphs[name].flops for name in names) >= HEAVY_FLOPS else ()

    def tail_id(self, strategy: Strategy) -> bytes:
        """Eight bytes that name all that the edge runs for an offloading strategy."""
        assert strategy.codec is not None
        records: list[Record] = [self.task, self.codecs[strategy.codec]]
        records += [self.graphs[step] for step in self.edge_steps(strategy) if step in self.graphs]
        records.append(self.calibration.get(strategy.name, Calibration()))
        # Defaults are left out so that a release that adds a field computes the same id.
        return bytes.fromhex(content_id([each.model_dump(mode="json", exclude_defaults=True) for each in records]))


def content_id(content: object) -> str:
    """Sixteen hex digits that name a JSON value, however it is laid out in a file."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
