"""Makes a graph's int8 twin, in the QDQ form that OpenVINO and ONNX Runtime both fuse."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

from onnxruntime import quantization, set_default_logger_severity

from tandem.core.frame import Array


class _Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, examples: Sequence[dict[str, Array]]) -> None:
        self._examples = iter(examples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._examples, None)


def to_int8(onnx: bytes, examples: Sequence[dict[str, Array]]) -> bytes:
    """The graph with int8 weights for each channel, and activations scaled to the range that the examples reach."""
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "float32.onnx"), Path(scratch, "int8.onnx")
        source.write_bytes(onnx)
        set_default_logger_severity(3)  # errors only
        logging.disable(logging.WARNING)  # it advises, on the root logger, steps that the export has already done
        try:
            quantization.quantize_static(
                source,
                target,
                _Examples(examples),
                op_types_to_quantize=["Conv", "Add", "Resize"],
                per_channel=True,
                reduce_range=True,  # 8-bit weights overflow on x86 CPUs without VNNI
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"CalibMovingAverage": True, "OpTypesToExcludeOutputQuantization": ["Conv"]},
            )
        finally:
            logging.disable(logging.NOTSET)
        return target.read_bytes()
