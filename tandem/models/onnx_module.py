"""Runs an ONNX graph in torch, which gives it batches, gradients and a GPU."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from tandem.core.errors import BundleError

_Attributes = dict[str, Any]


class OnnxModule(nn.Module):
    """The graph is for one frame, with static shapes. Each tensor that goes in or out has a batch as its first axis."""

    def __init__(self, model: onnx.ModelProto, conv_dtype: torch.dtype = torch.float32) -> None:
        """BundleError names an operator that isn't supported."""
        super().__init__()
        graph = model.graph
        if unknown := {node.op_type for node in graph.node} - _OPERATORS.keys():
            raise BundleError(f"The graph uses {', '.join(sorted(unknown))}, which Tandem can't run in torch.")
        constants = {each.name: _tensor(each) for each in graph.initializer}
        self._inputs = [each.name for each in graph.input if each.name not in constants]
        self._output = graph.output[0].name
        self._steps: list[tuple[Callable[..., Any], list[str], list[str]]] = []
        for node in graph.node:
            attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
            # Sizes and axes are read now: reading them from a GPU would stall it, and can't be recorded.
            names = _SETTINGS.get(node.op_type, ())
            attributes |= {
                key: constants[name].tolist() for key, name in zip(names, node.input[1:], strict=False) if name
            }
            reads = [name for name in node.input[: 1 if names else None] if name]
            if node.op_type == "Conv":  # under names of their own, since other operators may share them
                constants |= {f"{name}/conv": constants[name].to(conv_dtype) for name in reads[1:]}
                reads[1:] = [f"{name}/conv" for name in reads[1:]]
            operator = functools.partial(_OPERATORS[node.op_type], attributes)
            if all(name in constants for name in reads):
                constants.update(_named(node.output, operator(*(constants[name] for name in reads))))
            else:
                self._steps.append((operator, reads, list(node.output)))
        self._last_read = {name: number for number, (_, reads, _) in enumerate(self._steps) for name in reads}
        self._constants = [name for name in self._last_read if name in constants]
        for number, name in enumerate(self._constants):
            self.register_buffer(f"constant{number}", constants[name], persistent=False)

    def forward(self, *inputs: Tensor, outputs: Sequence[str] = ()) -> list[Tensor]:
        """The graph's output for a batch, or the named tensors. Pictures too are given as floats."""
        one = functools.partial(self._one, outputs or [self._output])
        return [each[:, 0] for each in torch.vmap(one)(*(each[:, None] for each in inputs))]

    def _one(self, outputs: Sequence[str], *inputs: Tensor) -> list[Tensor]:
        constants = [each for _, each in self.named_buffers(remove_duplicate=False)]
        tensors = dict(zip([*self._constants, *self._inputs], [*constants, *inputs], strict=True))
        for number, (operator, reads, writes) in enumerate(self._steps):
            tensors.update(_named(writes, operator(*(tensors[name] for name in reads))))
            if all(name in tensors for name in outputs):
                break
            for name in reads:
                if self._last_read[name] == number and name not in outputs:
                    tensors.pop(name, None)
        return [tensors[name] for name in outputs]


def _tensor(stored: onnx.TensorProto) -> Tensor:
    return torch.from_numpy(onnx.numpy_helper.to_array(stored).copy())


def _named(names: Sequence[str], result: Tensor | Sequence[Tensor]) -> dict[str, Tensor]:
    return dict(zip(names, [result] if isinstance(result, Tensor) else result, strict=True))


def _padding(attributes: _Attributes) -> list[int]:
    pads = attributes.get("pads", [0] * 4)
    if pads[:2] != pads[2:] or attributes.get("auto_pad", b"NOTSET") != b"NOTSET":
        raise BundleError("The graph pads a picture unevenly, which Tandem can't run in torch.")
    return list(pads[:2])


def _conv(attributes: _Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    strides, dilations, groups = (attributes.get(key, 1) for key in ("strides", "dilations", "group"))
    return functional.conv2d(x.to(weight.dtype), weight, bias, strides, _padding(attributes), dilations, groups)


def _gemm(attributes: _Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    assert (attributes.get("alpha", 1), attributes.get("beta", 1), attributes.get("transA", 0)) == (1, 1, 0)
    return functional.linear(x.to(weight.dtype), weight if attributes.get("transB") else weight.T, bias)


def _resize(attributes: _Attributes, x: Tensor) -> Tensor:
    scales = attributes.get("scales")
    size = [int(side * scale) for side, scale in zip(x.shape, scales, strict=True)] if scales else attributes["sizes"]
    mode = {b"nearest": "nearest", b"linear": "bilinear", b"cubic": "bicubic"}[attributes.get("mode", b"nearest")]
    return x if list(x.shape) == size else functional.interpolate(x, size[2:], mode=mode)


def _slice(attributes: _Attributes, x: Tensor) -> Tensor:
    starts, index = attributes["starts"], [slice(None)] * x.ndim
    axes, steps = attributes.get("axes", range(len(starts))), attributes.get("steps", [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, attributes["ends"], steps, strict=True):
        if step > 0:
            index[axis] = slice(start, end, step)
        else:  # torch slices only forwards
            x, index[axis] = x.flip(axis), slice(-1 - start, -1 - max(end, -1 - x.shape[axis]), -step)
    return x[tuple(index)]


def _gather(attributes: _Attributes, x: Tensor, indices: Tensor) -> Tensor:
    axis = attributes.get("axis", 0) % x.ndim
    chosen = x.index_select(axis, indices.flatten() % x.shape[axis])
    return chosen.reshape(*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])


def _along(attributes: _Attributes, x: Tensor, values: Tensor) -> Tensor:
    """A number, or one for each channel, in a shape that suits `x`."""
    return values.reshape(-1, *[1] * (x.ndim - 1 - attributes.get("axis", 1))) if values.numel() > 1 else values


def _quantise(attributes: _Attributes, x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    limits = torch.iinfo(zero.dtype)
    return ((x / _along(attributes, x, scale)).round() + _along(attributes, x, zero)).clamp(limits.min, limits.max)


def _dequantise(attributes: _Attributes, x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    return (x.to(scale.dtype) - _along(attributes, x, zero)) * _along(attributes, x, scale)


def _plain(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda _, *inputs: function(*inputs)


# The inputs after the first that say how an operator works.
_SETTINGS = {
    "Expand": ("shape",),
    "Reshape": ("shape",),
    "Resize": ("roi", "scales", "sizes"),
    "Slice": ("starts", "ends", "axes", "steps"),
    "Split": ("split",),
    "Squeeze": ("axes",),
    "Unsqueeze": ("axes",),
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "Abs": _plain(torch.abs),
    "Add": _plain(torch.add),
    "Cast": lambda _, x: x if x.is_floating_point() else x.float(),
    "Clip": _plain(torch.clamp),
    "Concat": lambda attributes, *inputs: torch.cat(inputs, attributes["axis"]),
    "Constant": lambda attributes: _tensor(attributes["value"]),
    "Conv": _conv,
    "DepthToSpace": lambda attributes, x: functional.pixel_shuffle(x, attributes["blocksize"]),
    "DequantizeLinear": _dequantise,
    "Div": _plain(torch.div),
    "Erf": _plain(torch.erf),
    "Exp": _plain(torch.exp),
    "Expand": lambda attributes, x: x.expand(torch.broadcast_shapes(x.shape, attributes["shape"])),
    "Gather": _gather,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda _, x: x.mean((2, 3), keepdim=True),
    "HardSigmoid": lambda attributes, x: (x * attributes.get("alpha", 0.2) + attributes.get("beta", 0.5)).clamp(0, 1),
    "HardSwish": _plain(functional.hardswish),
    "Identity": lambda _, x: x,
    "LayerNormalization": lambda attributes, x, weight, bias=None: functional.layer_norm(
        x, weight.shape, weight, bias, attributes.get("epsilon", 1e-5)
    ),
    "Log": _plain(torch.log),
    "MatMul": lambda _, x, y: x.to(y.dtype) @ y,
    "MaxPool": lambda attributes, x: functional.max_pool2d(
        x,
        attributes["kernel_shape"],
        attributes.get("strides", 1),
        _padding(attributes),
        1,
        bool(attributes.get("ceil_mode")),
    ),
    "Mul": _plain(torch.mul),
    "QuantizeLinear": _quantise,
    "ReduceMean": lambda attributes, x: x.mean(attributes["axes"], bool(attributes.get("keepdims", 1))),
    "Relu": _plain(torch.relu),
    "Reshape": lambda attributes, x: x.reshape(
        [side or x.shape[axis] for axis, side in enumerate(attributes["shape"])]
    ),
    "Resize": _resize,
    "Sigmoid": _plain(torch.sigmoid),
    "Slice": _slice,
    "Softmax": lambda attributes, x: x.softmax(attributes.get("axis", -1)),
    "Split": lambda attributes, x: x.split(attributes["split"], attributes.get("axis", 0)),
    "Squeeze": lambda attributes, x: x.squeeze(attributes["axes"]),
    "Sub": _plain(torch.sub),
    "Transpose": lambda attributes, x: x.permute(attributes["perm"]),
    "Unsqueeze": lambda attributes, x: functools.reduce(torch.unsqueeze, sorted(attributes["axes"]), x),
}
