"""Cuts a trained staged model into the graphs, codecs and strategies of a bundle."""

from collections.abc import Mapping, Sequence

import numpy as np
from torch import nn

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import IMAGE, Codec, FeatureCodec, Graph, JpegCodec, Manifest
from tandem.coding.features import Tables
from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.models.bottleneck import Bottleneck
from tandem.models.staged import StagedModel
from tandem.runtime.engine import Engine
from tandem.training.export import ChannelsLast, check_graph

_JPEG_QUALITIES = (30, 75)

Tensors = dict[str, Array]  # one frame's, by name, as a bundle's graphs exchange them


def exported(
    name: str, module: nn.Module, reads: tuple[str, ...], example: Tensors, engine: Engine
) -> tuple[Graph, bytes]:
    """A block's float32 graph and its part, checked against torch. The block moves to the CPU."""
    block, inputs = ChannelsLast(module.cpu()), [example[each] for each in reads]
    onnx = block.onnx(name, reads, inputs)
    check_graph(name, engine, onnx, inputs, block.compute(inputs))
    return Graph(part=digest(onnx), inputs=reads, flops=block.flops(inputs)), onnx


def assemble(
    model: StagedModel, bottlenecks: Mapping[str, Bottleneck], inputs: Sequence[Array], engine: Engine
) -> tuple[Bundle, list[Tensors]]:
    """A float32 bundle that is checked against torch but not yet measured, and its graphs' inputs for those frames."""
    examples: list[Tensors] = [{IMAGE: each} for each in inputs]
    parts: dict[str, bytes] = {}
    graphs: dict[str, Graph] = {}
    codecs: dict[str, Codec] = {}
    strategies = [Strategy(name, "local", exit=name) for name in model.exits]

    def add_part(content: bytes) -> str:
        parts[digest(content)] = content
        return digest(content)

    def add_graph(name: str, module: nn.Module, reads: tuple[str, ...], is_read: bool = True) -> None:
        graphs[name], onnx = exported(name, module, reads, examples[0], engine)
        add_part(onnx)
        block = ChannelsLast(module)
        for tensors in examples if is_read else ():
            tensors[name] = block.compute([tensors[each] for each in reads])

    for name, reads in model.reads.items():
        add_graph(name, model.blocks[name], reads, any(name in each for each in model.reads.values()))
    for number, (split, bottleneck) in enumerate(bottlenecks.items(), 1):
        encoder, decoder = f"encoder{number}", f"decoder{number}"
        add_graph(encoder, bottleneck.encoder, (split,))
        add_graph(decoder, bottleneck.decoder, (encoder,), is_read=False)
        latents = np.concatenate([tensors[encoder] for tensors in examples])
        for rate, steps in enumerate(bottleneck.log_steps.detach().exp().cpu().numpy(), 1):
            name, tables = f"split{number}-r{rate}", add_part(Tables.fit(latents, steps).model_dump_json().encode())
            codecs[name] = FeatureCodec(source=encoder, tables=tables, decoder=decoder, restores=split)
            strategies.append(Strategy(name, "split", exit=model.exits[0], codec=name, tail=model.exits[-1]))
    for quality in _JPEG_QUALITIES:
        codecs[name := f"jpeg-q{quality}"] = JpegCodec(quality=quality)
        strategies.append(Strategy(name, "pixels", exit=model.exits[0], codec=name, tail=model.exits[-1]))
    manifest = Manifest(task=model.task, graphs=graphs, codecs=codecs, strategies=tuple(strategies))
    return Bundle.of(manifest, parts), examples
