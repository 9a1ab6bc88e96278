"""Cuts a chain of blocks and its autoencoders into a bundle. A classifier's has every exit, split and payload."""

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


class Cutting:
    """A bundle in the making, which starts with the model's blocks and exits. The model moves to the CPU."""

    def __init__(self, model: StagedModel, image: Image, engine: Engine) -> None:
        self._model, self._engine = model, engine
        self.tensors = {IMAGE: image[None]}
        self.modules: dict[str, nn.Module] = {}
        self.graphs: dict[str, Graph] = {}
        self._parts: list[bytes] = []
        self._codecs: dict[str, Codec] = {}
        self._strategies = [Strategy(name, "local", exit=name) for name in model.exits]
        for name, block in model.blocks.items():
            self.add_graph(name, block, *model.reads[name])

    def add_graph(self, name: str, module: nn.Module, reads: str) -> None:
        """Exports a module, and checks it against torch."""
        self.graphs[name], onnx = exported(name, module, (reads,), self.tensors, self._engine)
        self._parts.append(onnx)
        self.modules[name], self.tensors[name] = module, ChannelsLast(module).compute([self.tensors[reads]])

    def latent_codec(self, encoder: str, decoder: str, tables: Tables | None = None) -> Codec:
        """The codec between two graphs that were added. Without tables, it sends float32."""
        [split] = self.graphs[encoder].inputs
        if tables is None:
            return Float32Codec(source=encoder, shape=self.tensors[encoder].shape[1:], decoder=decoder, restores=split)
        self._parts.append(tables.model_dump_json().encode())
        return FeatureCodec(source=encoder, tables=digest(self._parts[-1]), decoder=decoder, restores=split)

    def add_codec(self, name: str, codec: Codec, tails: Mapping[str, str]) -> None:
        """Adds a strategy for each of the edge's exits in `tails`, shallowest first, by the strategy's name."""
        self._codecs[name], exits = codec, self._model.exits
        kind: Kind = "pixels" if codec.source in (IMAGE, INPUT) else "split"
        stand_in = exits[max(exits.index(next(iter(tails.values()))) - 1, 0)]  # the last one passed, or else the first
        self._strategies.extend(Strategy(each, kind, stand_in, name, tail) for each, tail in tails.items())

    def bundle(self) -> Bundle:
        """What was added, not measured yet."""
        task, strategies = self._model.task, tuple(self._strategies)
        manifest = Manifest(task=task, graphs=self.graphs, codecs=self._codecs, strategies=strategies)
        return Bundle.of(manifest, {digest(each): each for each in self._parts})


def cut(
    model: StagedModel, banks: Mapping[str, Autoencoders], latents: Mapping[str, Array], image: Image, engine: Engine
) -> tuple[Bundle, dict[str, Layer]]:
    """A classifier's bundle that isn't measured yet, and its graphs' sizes. `latents` set the tables."""
    cutting = Cutting(model, image, engine)

    def add_codec(name: str, codec: Codec, split: str) -> None:
        cutting.add_codec(name, codec, {strategy_name(name, tail): tail for tail in exits_after(model, split)})

    for split, bank in banks.items():
        add_codec(codec_name(split), Float32Codec(source=split, shape=cutting.tensors[split].shape[1:]), split)
        for number, channels in enumerate(LATENT_CHANNELS, 1):
            encoder, decoder = f"{split}-encoder{number}", f"{split}-decoder{number}"
            encoding, decoding = bank.single(number - 1)
            cutting.add_graph(encoder, encoding, split)
            cutting.add_graph(decoder, decoding, encoder)
            add_codec(codec_name(split, number), cutting.latent_codec(encoder, decoder), split)
            name, steps = codec_name(split, number, "coded"), bank.steps[number - 1, :channels, 0, 0].cpu().numpy()
            add_codec(name, cutting.latent_codec(encoder, decoder, Tables.fit(latents[name], steps)), split)
    for quality in JPEG_QUALITIES:
        add_codec(jpeg_name(quality), JpegCodec(quality=quality), INPUT)
    layers = {
        name: Layer(
            kind=name.split("-")[-1].rstrip("0123456789"),  # type: ignore[arg-type]
            input_values=cutting.tensors[graph.inputs[0]].size,
            output_values=cutting.tensors[name].size,
            parameters=sum(each.numel() for each in cutting.modules[name].parameters()),
        )
        for name, graph in cutting.graphs.items()
    }
    return cutting.bundle(), layers
