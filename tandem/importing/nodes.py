"""Writes ONNX nodes that mean the same in every opset from 11 on."""

import itertools
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MIN_OPSET = 11
_AXES_AS_INPUT_OPSET = 18


class Nodes:
    """A growing list of nodes. Their tensors' names can't clash with a user's."""

    def __init__(self, opset: int) -> None:
        self.made: list[onnx.NodeProto] = []
        self._opset = opset
        self._names = (f"tandem/{number}" for number in itertools.count())

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """The name of a new node's tensor. An input is a tensor's name, or a constant: float32 or int64."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or next(self._names)
        self.made.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def floats(self, tensor: str) -> str:
        """The tensor as float32."""
        return self("Cast", tensor, to=TensorProto.FLOAT)

    def columns(self, table: str, start: int, end: int) -> str:
        """Those columns of a matrix."""
        return self("Slice", table, [start], [end], [1])

    def largest(self, tensor: str, axes: list[int]) -> str:
        """The maximum along those axes, which go."""
        if self._opset >= _AXES_AS_INPUT_OPSET:
            return self("ReduceMax", tensor, axes, keepdims=0)
        return self("ReduceMax", tensor, axes=axes, keepdims=0)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        return self("Constant", value=numpy_helper.from_array(array.astype("f4" if array.dtype.kind == "f" else "i8")))
