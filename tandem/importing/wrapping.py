"""Puts a user's graph between nodes that take Tandem's `image` and give a list-shaped exit."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import IMAGE, Calibration, Graph, JpegCodec, Manifest, TaskSpec
from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.importing.exported import Exported
from tandem.importing.feeding import Feed, add_feed, feed_for
from tandem.importing.layouts import Layout, Size, layout_of
from tandem.importing.names import UNUSED, class_ids
from tandem.importing.nodes import Nodes
from tandem.importing.settings import ImportSettings

EXIT = "model"
SURE_SCORE = "sure score"  # in a bundle's origin: above this, the model's own score makes a box an oracle's truth
_JPEG_QUALITIES = (50, 85)
_INPUT = f"tandem/{IMAGE}"
_LEAST_SCORE = 1e-7  # keeps a logit finite


def wrapped(path: Path, settings: ImportSettings, frame_size: Size | None = None) -> Bundle:
    """The model as a bundle that has its own scores, and no profile yet."""
    model = Exported(path)
    feed, names = feed_for(model, settings.size, frame_size), model.class_names(settings.classes)
    add = Nodes(model.opset)
    shift = add_feed(add, model, feed, _INPUT)
    graph = model.model.graph
    _take_image(model, add, feed)
    layout = layout_of(model, _trial(model, feed), names, feed.own_size, settings.layout)
    used = [number for number, name in enumerate(layout.classes) if name != UNUSED]
    ids = class_ids(layout.classes)
    if not 0 < len(used) == len(ids) <= 4096:
        raise model.refusal("its classes don't each have a name of their own", "Give 1 to 4,096 with --classes.")

    add.made.clear()
    shape = [1, layout.boxes, len(used) + 4]
    output = add("Reshape", _read(add, layout, used, feed, shift), shape)
    graph.node.extend(add.made)
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, shape))
    part = model.model.SerializeToString()

    codecs = {f"jpeg-q{quality}": JpegCodec(quality=quality) for quality in _JPEG_QUALITIES}
    strategies = (Strategy(EXIT, "local", EXIT), *(Strategy(name, "pixels", EXIT, name, EXIT) for name in codecs))
    reading = Calibration(same_object_iou=settings.iou or layout.same_object_iou)
    width, height = feed.size
    manifest = Manifest(
        task=TaskSpec(kind="detect", classes=tuple(ids), class_ids=tuple(ids.values()), width=width, height=height),
        graphs={EXIT: Graph(part=digest(part), inputs=(IMAGE,))},
        codecs=dict(codecs),
        strategies=strategies,
        calibration={each.name: reading for each in strategies},
        origin={"imported from": path.name, "layout": layout.name, SURE_SCORE: str(layout.sure_score)},
    )
    return Bundle.of(manifest, {digest(part): part})


def _take_image(model: Exported, add: Nodes, feed: Feed) -> None:
    graph = model.model.graph
    for number, node in enumerate(add.made):
        graph.node.insert(number, node)
    model.inputs = [onnx.ValueInfoProto.FromString(each.SerializeToString()) for each in model.inputs]
    del graph.input[:], graph.value_info[:]
    graph.input.append(helper.make_tensor_value_info(_INPUT, TensorProto.UINT8, [1, *feed.size[::-1], 3]))
    model.model.ir_version = max(model.model.ir_version, 4)  # before that, weights had to be inputs too


def _trial(model: Exported, feed: Feed) -> dict[str, Array]:
    """The outputs for a picture of noise. Only a run shows their true shapes, and what their numbers are."""
    image = np.random.default_rng(0).integers(0, 256, (1, *feed.size[::-1], 3), np.uint8)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.model.SerializeToString(), options, ["CPUExecutionProvider"])
        outputs = session.run(None, {_INPUT: image})
    except Exception as error:  # its errors share no narrower base
        fault = f"it doesn't run at {feed.own_size[0]}x{feed.own_size[1]} ({' '.join(str(error).split())[:300]})"
        raise model.refusal(fault, "Give a --size that it takes, or export it with standard operators.") from error
    return {each.name: np.asarray(output) for each, output in zip(session.get_outputs(), outputs, strict=True)}


def _read(add: Nodes, layout: Layout, used: list[int], feed: Feed, shift: str) -> str:
    """The exit's rows: a logit for each class that is in use, and the corners in Tandem's input."""
    scores, corners = layout.read(add)
    if len(used) < len(layout.classes):
        scores = add("Gather", scores, used, axis=1)
    scores = add("Clip", scores, _LEAST_SCORE, 1 - _LEAST_SCORE)
    logits = add("Log", add("Div", scores, add("Sub", 1.0, scores)))
    corners = add("Sub", add("Mul", corners, np.tile(np.divide(feed.size, feed.own_size), 2)), shift)
    return add("Concat", logits, corners, axis=1)
