"""Carries a large tail over to a new trunk, from nothing but the parent's own graphs.

The encoder learns to give, from the new trunk, the latent that the graft was first trained to send. So the decoder, the
tables and the large model stay byte for byte the same, and none of them has to run.
"""

from collections.abc import Sequence

import onnx
import torch
from torch import Tensor, nn

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import IMAGE, Graph
from tandem.core.frame import Image
from tandem.models.graft import GraftEncoder
from tandem.models.hardware import best_device
from tandem.runtime.engine import open_engine
from tandem.runtime.model import Model
from tandem.training.assembly import exported
from tandem.training.fitting import Progress, descend
from tandem.training.graft_assembly import DECODER, ENCODER, FIRST, TRUNK, trunk_of
from tandem.training.graft_fitting import Views
from tandem.training.large_model import BOXES, CUT

_BATCH = {"cpu": 4, "cuda": 32}
_PACE = 0.2
_LAYERS = ("fine", "coarse", "mix", "gate", "latent")  # the encoder's convolutions, in the order in which they run


def can_regraft(bundle: Bundle, parent: Bundle) -> bool:
    """Whether the parent's large tail answers the same task, and its encoder fits the bundle's trunk."""
    if bundle.manifest.task != parent.manifest.task or not set(TRUNK) <= set(bundle.manifest.graphs):
        return False
    return all(_graph(bundle, name).output[0].type == _graph(parent, name).output[0].type for name in TRUNK)


def regrafted(bundle: Bundle, parent: Bundle, images: Sequence[Image], progress: Progress) -> Bundle:
    """The bundle with the parent's large tail, under the parent's calibration and figures."""
    theirs, own, device = parent.manifest, bundle.manifest, best_device()
    # Every generation learns from the first, so that losses don't add up.
    first = {
        FIRST + name: theirs.graphs.get(FIRST + name) or _as_first(theirs.graphs[name]) for name in (*TRUNK, ENCODER)
    }
    graphs = first | {name: theirs.graphs[name] for name in (ENCODER, DECODER, CUT, BOXES)}
    rungs = {each.name: each for each in theirs.strategies if each.tail == BOXES}
    rows = bundle.profile.strategies | {name: parent.profile.strategies[name] for name in rungs}
    step_ms = parent.profile.step_ms | bundle.profile.step_ms
    profile = bundle.profile.model_copy(update={"strategies": rows, "step_ms": step_ms}).model_dump_json().encode()
    bundle = Bundle.of(own, {**parent.parts, **bundle.parts}).changed(
        [profile],
        profile=digest(profile),
        graphs=own.graphs | graphs,
        codecs=own.codecs | {name: theirs.codecs[name] for name in rungs},
        strategies=(*own.strategies, *rungs.values()),
        calibration=own.calibration | {name: theirs.calibration[name] for name in rungs},
    )

    teacher, encoder = (_encoder_of(_graph(bundle, name)).to(device) for name in (FIRST + ENCODER, ENCODER))
    trunks, views = [trunk_of(bundle, device, prefix) for prefix in (FIRST, "")], Views(images, own.task, 1, device)

    def loss() -> Tensor:
        with torch.no_grad():
            pictures = views.batch(_BATCH[device.type])[0]
            old, new = ([each.permute(0, 3, 1, 2) for each in trunk(pictures)] for trunk in trunks)
            wanted = teacher(*old)
        return nn.functional.mse_loss(encoder(*new), wanted)

    descend({encoder: _PACE}, loss, progress)
    engine = open_engine(1)
    inference = Model(bundle, engine=engine).begin(images[0])
    graph, part = exported(ENCODER, encoder, TRUNK, {name: inference.tensor(name) for name in TRUNK}, engine)
    return bundle.changed([part], graphs=bundle.manifest.graphs | {ENCODER: graph})


def _as_first(graph: Graph) -> Graph:
    return graph.model_copy(update={"inputs": tuple(name if name == IMAGE else FIRST + name for name in graph.inputs)})


def _graph(bundle: Bundle, name: str) -> onnx.GraphProto:
    return onnx.load_from_string(bundle.parts[bundle.manifest.graphs[name].part]).graph


def _encoder_of(graph: onnx.GraphProto) -> GraftEncoder:
    """An exported encoder as a module that can learn. Its norms stay folded into its convolutions."""
    values = {each.name: torch.from_numpy(onnx.numpy_helper.to_array(each).copy()) for each in graph.initializer}
    values |= {each.output[0]: values[each.input[0]] for each in graph.node if each.op_type == "Identity"}
    encoder = GraftEncoder(1, 1)
    for name, node in zip(_LAYERS, (each for each in graph.node if each.op_type == "Conv"), strict=True):
        weight, bias = (values[each] for each in node.input[1:])
        stride, padding = (onnx.helper.get_node_attr_value(node, each)[0] for each in ("strides", "pads"))
        layer = nn.Conv2d(weight.shape[1], weight.shape[0], weight.shape[2], stride, padding)
        layer.load_state_dict({"weight": weight, "bias": bias})
        setattr(encoder, name, layer)
    return encoder
