"""A user's ONNX file, and what it says about itself."""

from pathlib import Path

import onnx
from onnx import TensorProto

from tandem.bundle.folder import MAX_PART_BYTES
from tandem.core.errors import InputError
from tandem.core.frame import Array
from tandem.importing import names
from tandem.importing.nodes import MIN_OPSET

_MAX_BYTES = MAX_PART_BYTES - (16 << 20)  # leaves room for the nodes around it
_MASK = "pixel_mask"


class Exported:
    """A graph with its weights in memory, which takes one picture with channels first."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = _load(path)
        graph = self.model.graph
        self.metadata = {each.key: each.value for each in self.model.metadata_props}
        self.opset = max(
            (each.version for each in self.model.opset_import if each.domain in ("", "ai.onnx")), default=0
        )
        weights = {each.name for each in graph.initializer}
        self.inputs = [each for each in graph.input if each.name not in weights]
        self.mask = next((each for each in self.inputs if each.name == _MASK), None)
        pictures = [each for each in self.inputs if each is not self.mask]
        if self.opset < MIN_OPSET:
            raise self.refusal(f"its opset is {self.opset}", f"Export it with opset {MIN_OPSET} or later.")
        if self.metadata.get("task", "detect") != "detect":
            raise self.refusal(f"its task is {self.metadata['task']}", "Export a model that only detects.")
        if len(pictures) != 1:
            raise self.refusal(f"it has {len(pictures)} inputs", "Export it with one, the picture.")
        self.picture, self.shape = pictures[0], shape_of(pictures[0])
        is_float = self.picture.type.tensor_type.elem_type in (TensorProto.FLOAT, TensorProto.FLOAT16)
        if not is_float or len(self.shape) not in (3, 4) or self.shape[-3] not in (0, 3) or self.shape[-1] == 3:
            raise self.refusal("its input is no RGB picture", "Export it for floats of shape [1, 3, height, width].")
        if len(self.shape) == 4 and self.shape[0] > 1:
            raise self.refusal(f"it takes {self.shape[0]} pictures at once", "Export it with a batch of 1.")

    def class_names(self, asked: str) -> tuple[str, ...]:
        """Those that were asked for, else those in the metadata, else those in a file beside it."""
        if asked:
            return names.asked_names(asked)
        if "names" in self.metadata:
            origin = f"the metadata of {self.path}"
            return names.listed_names(names.parse_document(self.metadata["names"], origin), origin)
        for beside in (self.path.with_name(names.NAMES_FILE), self.path.with_name("config.json")):
            if beside.is_file():
                return names.read_names(beside)
        raise self.refusal(
            "it doesn't name its classes",
            f"Give them with --classes (`coco` for COCO's), or one a line in a {names.NAMES_FILE} beside it.",
        )

    def refusal(self, fault: str, remedy: str, outputs: dict[str, Array] | None = None) -> InputError:
        """An error that shows the graph's shapes: those of `outputs`, once it has run."""
        given = [f"{name} {list(each.shape)}" for name, each in (outputs or {}).items()]
        takes, gives = map(_described, self.inputs), given or map(_described, self.model.graph.output)
        return InputError(
            f"Can't import {self.path}: {fault}. It takes {', '.join(takes)} and gives {', '.join(gives)}. {remedy}"
        )


def shape_of(tensor: onnx.ValueInfoProto) -> list[int]:
    """The declared shape, with 0 for an axis of any length."""
    return [max(each.dim_value, 0) for each in tensor.type.tensor_type.shape.dim]


def _described(tensor: onnx.ValueInfoProto) -> str:
    kind = TensorProto.DataType.Name(tensor.type.tensor_type.elem_type).lower()
    return f"{tensor.name} {kind} [{', '.join(str(each or '?') for each in shape_of(tensor))}]"


def _load(path: Path) -> onnx.ModelProto:
    too_large = InputError(f"The model {path} is 2 GB or more, which a bundle can't hold. Export it in fp16.")
    if not path.is_file():
        raise InputError(f"The model {path} is not a file. Name a detector that was exported as ONNX.")
    if path.stat().st_size > _MAX_BYTES:
        raise too_large
    content = path.read_bytes()
    try:
        model = onnx.load_model_from_string(content)
    except Exception:  # protobuf's, which onnx doesn't export
        model = onnx.ModelProto()
    if not model.graph.node or not model.graph.output:
        raise InputError(
            f"{path} is not an ONNX model, or is cut off. Export one, as with `yolo export model=best.pt format=onnx`."
        )
    outside = [entry for each in model.graph.initializer for entry in each.external_data if entry.key == "length"]
    try:
        if len(content) + sum(int(entry.value) for entry in outside) > _MAX_BYTES:
            raise too_large
        onnx.load_external_data_for_model(model, str(path.parent))  # it reads nothing outside that folder
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise InputError(f"Can't read the weights of {path}: {error} Keep its data file beside it.") from error
    return model
