"""The nodes that turn Tandem's input into the picture that a user's model was trained on."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from tandem.importing.exported import Exported, shape_of
from tandem.importing.layouts import Size, family_of
from tandem.importing.names import read_document
from tandem.importing.nodes import Nodes
from tandem.runtime.detect import PADDING, fitted_size

_CELL = 32
_MAX_SIDE = 4096
_USUAL_SIZE = {"yolo": (640, 640), "detr": (1344, 800), "torchvision": (1344, 800)}
_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_JPEG_NOISE = 2.5  # in flat grey


@dataclass(frozen=True)
class Feed:
    """A frame is fitted into `size`, which is then stretched to `own_size` if that is another."""

    size: Size
    own_size: Size
    centred: bool
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)
    deviation: tuple[float, ...] = (1.0, 1.0, 1.0)


def feed_for(model: Exported, asked_size: str, frame_size: Size | None) -> Feed:
    """How the model takes its pictures, from a camera of `frame_size` if that is known."""
    family, (height, width) = family_of(model), model.shape[-2:]
    asked = _size_in(asked_size)
    if width and height:
        own = size = (width, height)
        if family != "yolo":  # these stretch a picture, so Tandem's input keeps the camera's shape and needs no grey
            size = asked or (frame_size and _covering(frame_size, own)) or own
    else:
        exported = _size_in(model.metadata.get("imgsz", ""))
        size = exported[::-1] if exported else _USUAL_SIZE[family]
        if frame_size:
            size = fitted_size(frame_size, *size)
            if family == "yolo":
                size = (-(-size[0] // _CELL) * _CELL, -(-size[1] // _CELL) * _CELL)
        size = asked or size
        own = size = (width or size[0], height or size[1])
    if asked and asked != size:
        raise model.refusal(f"its size is fixed, and not {asked_size}", "Leave out --size, or export it at that size.")
    if not all(0 < side <= _MAX_SIDE for side in (*size, *own)):
        raise model.refusal(f"its input would be {size[0]}x{size[1]}", f"Keep each side within {_MAX_SIDE}.")
    return Feed(size, own, family == "yolo", *(_normalisation(model) if family == "detr" else ()))


def add_feed(add: Nodes, model: Exported, feed: Feed, image: str) -> str:
    """Computes the model's inputs from `image`. Gives the tensor of how far the frame was moved: x, y, x, y."""
    pixels = add("Gather", add("Transpose", add.floats(image), perm=[0, 3, 1, 2]), [2, 1, 0], axis=1)
    shifts: list[Any] = [[0], [0]]
    if feed.centred:
        # YOLO's makers put a frame in the middle of the grey, and its boxes change a little with its place.
        contrast = add("Abs", add("Sub", pixels, float(PADDING)))
        for number, (axis, length) in enumerate(zip((3, 2), feed.size, strict=True)):
            in_use = add.floats(add("Greater", add.largest(contrast, [0, 1, 5 - axis]), _JPEG_NOISE))
            grey_lines = add("ArgMax", add("Gather", in_use, np.arange(length)[::-1]))
            shifts[number] = add("Gather", np.arange(length) // 2, grey_lines)
            lines = add("Gather", np.tile(np.arange(length), 2), add("Sub", np.arange(length) + length, shifts[number]))
            pixels = add("Gather", pixels, lines, axis=axis)
    if feed.own_size != feed.size:
        pixels = add("Resize", pixels, np.zeros(0), np.zeros(0), [1, 3, *feed.own_size[::-1]], mode="linear")
    mean, deviation = (255 * np.reshape(each, (3, 1, 1)).astype(float) for each in (feed.mean, feed.deviation))
    pixels = add("Div", add("Sub", pixels, mean), deviation)
    pixels = add("Reshape", pixels, [1, 3, *feed.own_size[::-1]][-len(model.shape) :])
    add("Cast", pixels, to=model.picture.type.tensor_type.elem_type, output=model.picture.name)
    if model.mask is not None:
        shape = [own or side for own, side in zip(shape_of(model.mask), (1, *feed.own_size[::-1]), strict=False)]
        ones = add("ConstantOfShape", shape, value=numpy_helper.from_array(np.ones(1, np.float32)))
        add("Cast", ones, to=model.mask.type.tensor_type.elem_type or TensorProto.INT64, output=model.mask.name)
    return add.floats(add("Concat", *shifts, *shifts, axis=0))


def _size_in(text: str) -> Size | None:
    numbers = [int(each) for each in re.findall(r"\d{1,9}", text)]
    return (numbers[0], numbers[-1]) if numbers else None


def _covering(frame_size: Size, own: Size) -> Size:
    """The smallest size of the frame's shape that has the model's detail both ways, or else the frame's own."""
    scale = min(1.0, max(own[0] / frame_size[0], own[1] / frame_size[1]))
    return round(frame_size[0] * scale), round(frame_size[1] * scale)


def _normalisation(model: Exported) -> tuple[tuple[float, ...], ...]:
    """Some of DETR's kin normalise their pixels and some don't, and the graph doesn't say which."""
    path = model.path.with_name("preprocessor_config.json")
    if not path.is_file():
        raise model.refusal("it doesn't say how to scale its pixels", f"Put the model's {path.name} beside it.")
    config: Any = read_document(path)
    try:
        if config.get("do_normalize", "true") != "true":
            return ()
        given = (config.get(key, usual) for key, usual in zip(("image_mean", "image_std"), _IMAGENET, strict=True))
        return tuple((float(red), float(green), float(blue)) for red, green, blue in given)
    except (AttributeError, TypeError, ValueError) as error:
        raise model.refusal(f"{path} has no image_mean and image_std", "Copy that file again.") from error
