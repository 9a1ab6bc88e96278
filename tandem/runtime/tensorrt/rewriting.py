"""Turns a bundle's graph into one that TensorRT takes.

TensorRT allows uint8 only at a graph's ends, and quantises only around a zero point of 0. A bundle's graphs transpose
the image's bytes, and quantise activations to uint8 around any point.
"""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper

from tandem.core.frame import Array


def chained(graphs: Sequence[bytes]) -> bytes:
    """One graph in place of several that each feed the next, so that their tensors stay on the GPU."""
    whole, *later = (compose.add_prefix(onnx.load_from_string(each), f"{n}/") for n, each in enumerate(graphs))
    for each in later:
        whole.ir_version = each.ir_version = max(whole.ir_version, each.ir_version)
        whole = compose.merge_models(whole, each, [(whole.graph.output[0].name, each.graph.input[0].name)])
    return bytes(whole.SerializeToString())


def in_floats(graph: bytes) -> onnx.ModelProto:
    """The same function in float32, but for the rounding of its activations. Its inputs keep their types."""
    model = onnx.load_from_string(graph)
    constants = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    nodes = [*_casts(model.graph), *_unquantised(model.graph, constants)]
    read = {name for node in nodes for name in node.input}
    stale = {name for node in model.graph.node for name in node.input} - read
    for field in ("node", "initializer", "value_info"):
        model.graph.ClearField(field)
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(
        numpy_helper.from_array(value, name) for name, value in constants.items() if name not in stale
    )
    return model


def _casts(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Nodes that make floats of each input of bytes. The graph's own nodes are changed to read those."""
    floats = {
        each.name: f"{each.name}/floats" for each in graph.input if each.type.tensor_type.elem_type == TensorProto.UINT8
    }
    for node in graph.node:
        node.input[:] = [floats.get(name, name) for name in node.input]
    return [helper.make_node("Cast", [name], [cast], cast, to=TensorProto.FLOAT) for name, cast in floats.items()]


def _unquantised(graph: onnx.GraphProto, constants: dict[str, Array]) -> list[onnx.NodeProto]:
    """The graph's nodes without quantisation. The weights that this makes go into `constants`."""
    nodes: list[onnx.NodeProto] = []
    sources: dict[str, str] = {}  # of quantised activations
    for node in graph.node:
        is_quantising = node.op_type in ("QuantizeLinear", "DequantizeLinear")
        if not is_quantising or not all(name in constants for name in node.input[1:]):
            nodes.append(node)
            continue
        read, written, scale = node.input[0], node.output[0], constants[node.input[1]]
        zero = constants[node.input[2]] if len(node.input) > 2 else np.zeros(scale.shape, np.uint8)
        if node.op_type == "QuantizeLinear" and scale.size == 1:
            sources[written] = read
        elif read in sources:
            # The range is part of the function: a quantiser drops a ReLU that the range makes needless.
            levels = np.iinfo(zero.dtype)
            ends = {f"{written}/lowest": levels.min, f"{written}/highest": levels.max}
            constants |= {name: np.array((end - zero.item()) * scale.item(), np.float32) for name, end in ends.items()}
            nodes.append(helper.make_node("Clip", [sources[read], *ends], [written], written))
        elif node.op_type == "DequantizeLinear" and read in constants:
            shape = [1] * constants[read].ndim
            if scale.size > 1:
                shape[next((each.i for each in node.attribute if each.name == "axis"), 1)] = -1
            steps = constants[read].astype(np.int64) - zero.reshape(shape)
            constants[written] = np.asarray(steps * scale.reshape(shape), np.float32)
        else:
            nodes.append(node)
    return nodes
