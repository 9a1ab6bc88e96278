"""Real bundles of a few kilobytes. They read their boxes off the picture, with the faults that a test gives them."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import Graph, JpegCodec, Manifest, TaskSpec
from tandem.bundle.profile import Profile, StrategyProfile
from tandem.core.strategy import Strategy

WIDTH, HEIGHT = 512, 288
# Every place where an object can be. The top left pixels of a frame say which are taken.
KINDS = ["car"] * 40 + ["person"] * 40 + ["small person"] * 8 + ["truck"] * 8
PLACES = np.array(
    [
        [n % 24 * 21, n // 24 * 70, n % 24 * 21 + 20, n // 24 * 70 + (20 if kind == "small person" else 60)]
        for n, kind in enumerate(KINDS)
    ],
    np.float32,
)
CARS, PEOPLE, SMALL, TRUCKS = range(40), range(40, 80), range(80, 88), range(88, 96)
CLASSES = ("person", "car", "truck")
LABELS = np.array([CLASSES.index(kind.split()[-1]) for kind in KINDS])


def graph(missed, classes):
    gains = np.zeros((1, len(KINDS), len(classes) + 4), np.float32)
    gains[0, np.arange(len(KINDS)), LABELS] = 0.1
    gains[0, list(missed)] = 0
    offsets = np.concatenate([np.full((len(KINDS), len(classes)), -10, np.float32), PLACES], 1)[None]
    constants = {"from": np.zeros(4, np.int64), "to": np.array([1, 1, len(KINDS), 1]), "gains": gains}
    constants |= {"offsets": offsets, "shape": np.array([1, len(KINDS), 1])}
    nodes = [
        helper.make_node("Cast", ["image"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Slice", ["floats", "from", "to"], ["corner"]),
        helper.make_node("Reshape", ["corner", "shape"], ["taken"]),
        helper.make_node("Mul", ["taken", "gains"], ["raised"]),
        helper.make_node("Add", ["raised", "offsets"], ["boxes"]),
    ]
    given = helper.make_tensor_value_info("image", TensorProto.UINT8, [1, HEIGHT, WIDTH, 3])
    result = helper.make_tensor_value_info("boxes", TensorProto.FLOAT, gains.shape)
    tensors = [numpy_helper.from_array(each, name) for name, each in constants.items()]
    network = helper.make_graph(nodes, "reader", [given], [result], tensors)
    return helper.make_model(network, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def bundle(missed=(), classes=CLASSES, **others):
    """Its default strategy misses those places, and each other strategy its own."""
    parts = {name: graph(each, classes) for name, each in {"deep": missed, **others}.items()}
    costs = {"bytes": 0, "vehicle_flops": 0, "edge_flops": 0, "vehicle_ms": 0, "edge_ms": 0}
    rows = {name: StrategyProfile(accuracy=float(name == "deep"), **costs) for name in parts}
    profile = Profile(strategies=rows, step_ms={}, frames=1, truth="", device="").model_dump_json().encode()
    manifest = Manifest(
        task=TaskSpec(kind="detect", classes=classes, class_ids=tuple(range(len(classes))), width=WIDTH, height=HEIGHT),
        graphs={name: Graph(part=digest(part), inputs=("image",)) for name, part in parts.items()},
        codecs={},
        strategies=tuple(Strategy(name, "local", name) for name in parts),
        profile=digest(profile),
    )
    return Bundle.of(manifest, {digest(each): each for each in (profile, *parts.values())})


def with_tail(plain, missed=(), **origin):
    """That bundle with a strategy `large`, whose heavy tail misses those places."""
    manifest, part = plain.manifest, graph(missed, CLASSES)
    rows = plain.profile.strategies | {"large": plain.profile.strategies["deep"]}
    profile = plain.profile.model_copy(update={"strategies": rows}).model_dump_json().encode()
    return plain.changed(
        [part, profile],
        graphs=manifest.graphs | {"large": Graph(part=digest(part), inputs=("image",), flops=10**11)},
        codecs={"large": JpegCodec(quality=100)},
        strategies=(*manifest.strategies, Strategy("large", "pixels", "deep", "large", "large")),
        profile=digest(profile),
        origin=origin,
    )
