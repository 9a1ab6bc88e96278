"""Cuts a classifier and its autoencoders into a bundle with a strategy for every exit, split and payload."""

from collections.abc import Mapping

from torch import nn

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import IMAGE, Codec, FeatureCodec, Float32Codec, Graph, JpegCodec, Manifest
from tandem.coding.features import Tables
from tandem.core.frame import Array, Image
from tandem.core.strategy import Kind, Strategy
from tandem.models.autoencoders import LATENT_CHANNELS, Autoencoders
from tandem.models.classifiers import INPUT, exits_after
from tandem.models.staged import StagedModel
from tandem.runtime.engine import Engine
from tandem.studies.measured_network import Layer, codec_name, jpeg_name, strategy_name
from tandem.studies.sitting import JPEG_QUALITIES
from tandem.training.assembly import exported
from tandem.training.export import ChannelsLast


def cut(
    model: StagedModel, banks: Mapping[str, Autoencoders], latents: Mapping[str, Array], image: Image, engine: Engine
) -> tuple[Bundle, dict[str, Layer]]:
    """A bundle that isn't measured yet, and its graphs' sizes. `latents` set the tables. The model moves to the CPU."""
    tensors = {IMAGE: image[None]}
    parts: list[bytes] = []
    graphs: dict[str, Graph] = {}
    layers: dict[str, Layer] = {}
    codecs: dict[str, Codec] = {}
    strategies = [Strategy(name, "local", exit=name) for name in model.exits]

    def add_graph(name: str, module: nn.Module, reads: str) -> None:
        graphs[name], onnx = exported(name, module, (reads,), tensors, engine)
        parts.append(onnx)
        tensors[name] = ChannelsLast(module).compute([tensors[reads]])
        layers[name] = Layer(
            kind=name.split("-")[-1].rstrip("0123456789"),  # type: ignore[arg-type]
            input_values=tensors[reads].size,
            output_values=tensors[name].size,
            parameters=sum(each.numel() for each in module.parameters()),
        )

    def add_codec(name: str, codec: Codec, split: str) -> None:
        codecs[name], tails = codec, exits_after(model, split)
        kind: Kind = "pixels" if codec.source in (IMAGE, INPUT) else "split"
        stand_in = model.exits[max(model.exits.index(tails[0]) - 1, 0)]  # the last one passed, or else the first
        strategies.extend(Strategy(strategy_name(name, tail), kind, stand_in, name, tail) for tail in tails)

    for name, block in model.blocks.items():
        add_graph(name, block, *model.reads[name])
    for split, bank in banks.items():
        add_codec(codec_name(split), Float32Codec(source=split, shape=tensors[split].shape[1:]), split)
        for number, channels in enumerate(LATENT_CHANNELS, 1):
            encoder, decoder = f"{split}-encoder{number}", f"{split}-decoder{number}"
            encoding, decoding = bank.single(number - 1)
            add_graph(encoder, encoding, split)
            add_graph(decoder, decoding, encoder)
            plain = Float32Codec(source=encoder, shape=tensors[encoder].shape[1:], decoder=decoder, restores=split)
            add_codec(codec_name(split, number), plain, split)
            name, steps = codec_name(split, number, "coded"), bank.steps[number - 1, :channels, 0, 0].cpu().numpy()
            parts.append(Tables.fit(latents[name], steps).model_dump_json().encode())
            add_codec(
                name, FeatureCodec(source=encoder, tables=digest(parts[-1]), decoder=decoder, restores=split), split
            )
    for quality in JPEG_QUALITIES:
        add_codec(jpeg_name(quality), JpegCodec(quality=quality), INPUT)
    manifest = Manifest(task=model.task, graphs=graphs, codecs=codecs, strategies=tuple(strategies))
    return Bundle.of(manifest, {digest(each): each for each in parts}), layers
