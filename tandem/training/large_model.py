"""A large pretrained detector as an ONNX graph, cut where one tensor carries all that its later layers need."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn
from torch.nn import functional

from tandem.bundle.manifest import IMAGE, TaskSpec
from tandem.core.errors import InputError
from tandem.models.hugging_face import load_detector
from tandem.runtime.detect import PADDING
from tandem.scoring.class_names import map_classes
from tandem.training.export import ChannelsLast

CUT, BOXES = "large_features", "large"  # the tensors' names in a bundle
CUT_STRIDE = 8
_JPEG_NOISE = 3.0
_LEAST_SHARE = 1e-4  # keeps a logarithm finite in float16


@dataclass(frozen=True)
class LargeModel:
    """`front` makes CUT from the task's picture, or from one that is `scale` times its size. `back` makes BOXES."""

    name: str
    front: onnx.ModelProto
    back: onnx.ModelProto
    scale: int
    channels: int  # of CUT
    deeper: tuple[str, ...]  # in `back`, the last tensor of each coarser stride that all later layers depend on
    front_flops: int
    back_flops: int


def open_large_model(name: str, task: TaskSpec, scale: int) -> LargeModel:
    """A Hugging Face detector, run at `scale` times the task's size; InputError if it can't be loaded or cut."""
    picture = np.zeros((1, task.height, task.width, 3), np.uint8)
    whole = _simplified(ChannelsLast(LargeDetector(name, task, scale)).onnx(BOXES, [IMAGE], [picture]))
    shapes = {
        each.name: [side.dim_value for side in each.type.tensor_type.shape.dim] for each in whole.graph.value_info
    }
    by_stride = {
        task.width * scale // shape[3]: tensor
        for tensor in _narrows(whole.graph)
        if len(shape := shapes.get(tensor, [])) == 4 and shape[2] * task.width == shape[3] * task.height
    }
    if CUT_STRIDE not in by_stride:
        raise InputError(f"The large model {name} can't be cut at stride {CUT_STRIDE}. Name one with a CNN backbone.")
    cut = by_stride[CUT_STRIDE]
    extractor = onnx.utils.Extractor(whole)
    front, back = extractor.extract_model([IMAGE], [cut]), extractor.extract_model([cut], [BOXES])
    # Like every tensor that a bundle's graphs exchange, it has its channels last.
    exchanged = onnx.helper.make_tensor_value_info(
        CUT, onnx.TensorProto.FLOAT, np.take(shapes[cut], [0, 2, 3, 1]).tolist()
    )
    front.graph.node.append(onnx.helper.make_node("Transpose", [cut], [CUT], perm=[0, 2, 3, 1]))
    back.graph.node.insert(0, onnx.helper.make_node("Transpose", [CUT], [cut], perm=[0, 3, 1, 2]))
    front.graph.output[0].CopyFrom(exchanged)
    back.graph.input[0].CopyFrom(exchanged)
    deeper = tuple(tensor for stride, tensor in by_stride.items() if stride > CUT_STRIDE)
    shapes |= {each.name: list(each.dims) for each in whole.graph.initializer}
    return LargeModel(name, front, back, scale, shapes[cut][1], deeper, _flops(front, shapes), _flops(back, shapes))


class LargeDetector(nn.Module):
    """From the task's picture to a list of boxes in the task's classes, as `tandem.runtime.detect` reads it."""

    def __init__(self, name: str, task: TaskSpec, scale: int) -> None:
        super().__init__()
        advice = "Name a detection model on the Hugging Face hub, or a folder that holds one."
        processor, self.model = load_detector(name, "large model", advice, attn_implementation="eager")
        numbers = {label: number for number, label in self.model.config.id2label.items()}
        pairs = map_classes(task.classes, list(numbers)).pairs
        if unknown := [each for each in task.classes if not pairs[each]]:
            raise InputError(
                f"The large model {name} doesn't know {', '.join(unknown)}. Name one that has every class."
            )
        self.labels = nn.Buffer(torch.tensor([numbers[pairs[each][0]] for each in task.classes]))
        self.size = (task.height * scale, task.width * scale)
        self.corners = nn.Buffer(torch.tensor([task.width, task.height] * 2))
        mean, deviation = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0] * 3, [1] * 3)
        self.mean, self.deviation = (nn.Buffer(255 * torch.tensor(each).view(3, 1, 1)) for each in (mean, deviation))

    def forward(self, image: Tensor) -> Tensor:
        """[batch, boxes, classes + 4] for BGR pictures from 0 to 255."""
        # DETR takes a grey margin for its own padding, and stretches its boxes. So rows and columns of it turn black.
        contrast = (image - PADDING).abs()
        rows, columns = ((contrast.mean(axes, keepdim=True) - _JPEG_NOISE).clamp(0, 1) for axes in ((1, 3), (1, 2)))
        pixels = functional.interpolate(
            ((image * rows * columns).flip(1) - self.mean) / self.deviation, self.size, mode="bilinear"
        )
        output = self.model(pixels)
        logits = output.logits[..., self.labels]
        if output.logits.shape[-1] > self.model.config.num_labels:  # the classes and "nothing" share one softmax
            shares = output.logits.softmax(-1)[..., self.labels]
            logits = (shares + _LEAST_SHARE).log() - (1 - shares + _LEAST_SHARE).log()
        centres, sizes = output.pred_boxes.split(2, -1)
        return torch.cat([logits, torch.cat([centres - sizes / 2, centres + sizes / 2], -1) * self.corners], -1)


def _simplified(graph: bytes) -> onnx.ModelProto:
    """The graph with its norms and all that doesn't depend on the picture folded, in standard operators."""
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(scratch, "simplified.onnx"))
        options.log_severity_level = 3
        onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        model = onnx.load(options.optimized_model_filepath)
    standard = [each for each in model.opset_import if not each.domain]
    del model.opset_import[:]
    model.opset_import.extend(standard)
    return onnx.shape_inference.infer_shapes(model)


def _narrows(graph: onnx.GraphProto) -> list[str]:
    """The tensors that every path from the picture to the boxes goes through, in order."""
    last_read = {name: number for number, node in enumerate(graph.node) for name in node.input}
    alive, narrows = {IMAGE}, list[str]()
    for number, node in enumerate(graph.node):
        if alive.intersection(node.input):
            alive = {name for name in (*alive, *node.output) if last_read.get(name, -1) > number}
            if len(alive) == 1:
                narrows += alive
    return narrows


def _flops(model: onnx.ModelProto, shapes: dict[str, list[int]]) -> int:
    """Multiplications and additions in convolutions and matrix products."""

    def depth(node: onnx.NodeProto) -> Sequence[int]:
        return shapes[node.input[1]][1:] if node.op_type == "Conv" else shapes[node.input[0]][-1:]

    products = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm", "MatMul")]
    return sum(2 * int(np.prod([*shapes[node.output[0]], *depth(node)])) for node in products)
