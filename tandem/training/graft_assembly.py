"""Adds a large tail to a bundle: its graphs, codecs and strategies."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import onnx
import torch
from torch import Tensor

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import IMAGE, Calibration, Codec, FeatureCodec, Graph, H264Codec, JpegCodec
from tandem.coding.features import Tables
from tandem.core.errors import InputError
from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.models.graft import Graft
from tandem.models.onnx_module import OnnxModule
from tandem.runtime.model import Model
from tandem.training.export import ChannelsLast, check_graph
from tandem.training.graft_fitting import Trunk
from tandem.training.large_model import BOXES, CUT, LargeModel

LARGE_MODEL = "large model"  # in a bundle's origin
TRUNK = ("stage1", "stage2")  # each feeds the next, and the encoder reads both
ENCODER, DECODER = "large_encoder", "large_decoder"
FIRST = "first_"  # after a new trunk, before the names of the trunk and the encoder that the graft was trained with
PIXEL_CODECS: dict[str, Codec] = {
    **{f"large-h264-qp{qp}": H264Codec(qp=qp) for qp in (36, 32, 28, 24)},
    "large-jpeg-small": JpegCodec(quality=30, scale=0.75),
    **{f"large-jpeg-q{quality}": JpegCodec(quality=quality) for quality in (30, 75)},
}
_SAME_OBJECT_IOU = 0.7  # such models rarely repeat a box, and people in a crowd overlap


def trunk_of(bundle: Bundle, device: torch.device, prefix: str = "") -> Trunk:
    """The bundle's own graphs, int8 and all, so that the graft learns from what the vehicle computes."""
    first, second = (
        OnnxModule(onnx.load_from_string(bundle.parts[bundle.manifest.graphs[prefix + name].part])).to(device)
        for name in TRUNK
    )

    def features(pictures: Tensor) -> list[Tensor]:
        (fine,) = first(pictures)
        return [fine, *second(fine)]

    return features


def check_trunk(tensors: Collection[str]) -> None:
    """Refuses a network that isn't cut where the graft reads."""
    if not set(TRUNK) <= set(tensors):
        raise InputError("A large tail needs Tandem's own staged detector. Train one with a timm --backbone.")


def with_large_tail(model: Model, large: LargeModel, graft: Graft, images: Sequence[Array]) -> Bundle:
    """The model's bundle with the new strategies, still unmeasured, in place of any earlier large tail's."""
    manifest, encoder, decoder = model.manifest, ChannelsLast(graft.encoder), ChannelsLast(graft.decoder)
    parts: list[bytes] = []

    def graph(content: bytes, reads: tuple[str, ...], flops: int) -> Graph:
        parts.append(content)
        return Graph(part=digest(content), inputs=reads, flops=flops)

    def exported(name: str, block: ChannelsLast, reads: tuple[str, ...], inputs: Sequence[Array]) -> Graph:
        check_graph(name, model.engine, content := block.onnx(name, reads, inputs), inputs, block.compute(inputs))
        return graph(content, reads, block.flops(inputs))

    def features(image: Array) -> list[Array]:
        return list(map(model.begin(image).tensor, TRUNK))

    graphs = {
        ENCODER: exported(ENCODER, encoder, TRUNK, features(images[0])),
        CUT: graph(large.front.SerializeToString(), (IMAGE,), large.front_flops),
        BOXES: graph(large.back.SerializeToString(), (CUT,), large.back_flops),
    }
    encode = model.engine.compile(parts[0])
    latents = np.concatenate([encode(features(image)) for image in images])
    graphs[DECODER] = exported(DECODER, decoder, (ENCODER,), [latents[:1]])

    codecs: dict[str, Codec] = {}
    for rate, steps in enumerate(graft.steps["log"].detach().exp().numpy(), 1):
        parts.append(Tables.fit(latents, steps).model_dump_json().encode())
        codecs[f"large-r{rate}"] = FeatureCodec(source=ENCODER, tables=digest(parts[-1]), decoder=DECODER, restores=CUT)
    kept = {name: each for name, each in manifest.graphs.items() if not name.startswith(FIRST)}
    return with_rungs(model.bundle.changed(parts, graphs=kept | graphs), codecs | PIXEL_CODECS)


def with_rungs(bundle: Bundle, codecs: Mapping[str, Codec]) -> Bundle:
    """The bundle with an unmeasured strategy through its large model for each codec, and of the same name."""
    manifest = bundle.manifest
    fallback = manifest.exits[0]
    added = [
        Strategy(name, "split" if isinstance(codec, FeatureCodec) else "pixels", fallback, codec=name, tail=BOXES)
        for name, codec in codecs.items()
    ]
    return bundle.changed(
        codecs={**manifest.codecs, **codecs},
        strategies=(*(each for each in manifest.strategies if each.name not in codecs), *added),
        calibration=manifest.calibration | dict.fromkeys(codecs, Calibration(same_object_iou=_SAME_OBJECT_IOU)),
    )
