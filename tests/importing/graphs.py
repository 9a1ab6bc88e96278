"""Small ONNX detectors. The first box's score is the mean of the red channel, so it shows how the picture was fed."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

NAMES = {"names": "{0: 'person', 1: 'car', 2: 'no'}"}
# Centre x, centre y, width, height, and a score for each class. The second repeats the first, and the last is faint.
BOXES = np.float32(
    [[20, 30, 20, 10, 0, 0, 0], [20, 30.5, 20, 10, 0, 0.3, 0], [44, 34, 8, 12, 0.6, 0.2, 0], [9] * 4 + [0.01] * 3]
)


def write(path, outputs, red=None, shape=(1, 3, 64, 64), metadata=NAMES, opset=17, kind=np.float32, **saving):
    """`outputs` are constants by name; the mean of the red channel is added to the first at the index `red`."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    outputs = {name: each.astype(kind) if each.dtype.kind == "f" else each for name, each in outputs.items()}
    first = next(iter(outputs))
    mask = np.zeros_like(outputs[first])
    if red:
        mask[red] = 1
    constants = {"mask": mask, "zero": np.int64(0), **{f"{name}0": each for name, each in outputs.items()}}
    nodes = [
        helper.make_node("Gather", ["image", "zero"], ["channel"], axis=len(shape) - 3),
        helper.make_node("ReduceMean", ["channel"], ["red"], keepdims=0),
        helper.make_node("Mul", ["red", "mask"], ["added"]),
        helper.make_node("Add", [f"{first}0", "added"], [first]),
        *(helper.make_node("Identity", [f"{name}0"], [name]) for name in list(outputs)[1:]),
    ]
    graph = helper.make_graph(
        nodes,
        "detector",
        [helper.make_tensor_value_info("image", element, shape)],
        [
            helper.make_tensor_value_info(name, element if each.dtype.kind == "f" else TensorProto.INT64, each.shape)
            for name, each in outputs.items()
        ],
        [numpy_helper.from_array(np.asarray(each), name) for name, each in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path, **saving)
    return path


def yolov8(path, **options):
    return write(path, {"output0": np.pad(BOXES, ((0, 80), (0, 0))).T[None]}, (0, 5, 0), **options)


def yolov5(path, boxes=252, **options):
    table = np.pad(np.insert(BOXES, 4, [0, 1, 1, 1], axis=1), ((0, boxes - 4), (0, 0)))
    table[0, 6], table[2, 4:7] = 1, (0.75, 0.8, 0.2)
    return write(path, {"output0": table[None]}, (0, 0, 4), **options)


def rows(path, **options):
    table = np.pad(np.float32([[10, 25, 30, 35, 0, 1], [40, 28, 48, 40, 0.6, 0]]), ((0, 298), (0, 0)))
    return write(path, {"output0": table[None]}, (0, 0, 4), **options)


def torchvision(path, **options):
    boxes = np.float32([[10, 25, 30, 35], [40, 28, 48, 40]])
    outputs = {"scores": np.float32([0, 0.6]), "boxes": boxes, "labels": np.int64([2, 1])}
    return write(path, outputs, (0,), shape=(3, 64, 64), **options)


def picture(width=64, height=64):
    return np.tile(np.uint8([10, 90, 204]), (height, width, 1))  # red is 0.8
