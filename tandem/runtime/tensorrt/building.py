"""Builds an engine in a process of its own, so that neither the builder's memory nor its crash is the vehicle's."""

import atexit
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Any

import numpy as np
import onnxruntime as ort

from tandem.core.frame import Array
from tandem.core.programs import module_command
from tandem.runtime.tensorrt.plans import Plan

LONGEST_BUILD_S = 3600.0
_WORKSPACE_BYTES = 1 << 30  # a Jetson's GPU shares the vehicle's memory
_NICENESS = 10
_GRAPH, _INPUTS, _PLAN = "graph.onnx", "inputs.npz", "plan"


def build(graph: bytes, inputs: Sequence[Array], in_half: bool) -> Plan:
    """The graph's plan, not yet checked. RuntimeError says why there is none."""
    with tempfile.TemporaryDirectory(prefix="tandem-tensorrt-") as scratch:
        Path(scratch, _GRAPH).write_bytes(graph)
        np.savez(Path(scratch, _INPUTS), *inputs)
        command = [*module_command(__name__), scratch, "float16" if in_half else "float32"]
        # In a session of its own, Ctrl-C doesn't reach it, to be taken for a failed build.
        with subprocess.Popen(command, stdout=PIPE, stderr=STDOUT, start_new_session=True) as builder:
            atexit.register(builder.kill)
            try:
                said = builder.communicate(timeout=LONGEST_BUILD_S)[0].decode(errors="replace")
            except subprocess.TimeoutExpired:
                builder.kill()
                raise RuntimeError(f"its build took over {LONGEST_BUILD_S:.0f} s") from None
            finally:
                atexit.unregister(builder.kill)
        if builder.returncode < 0:
            raise RuntimeError(f"its builder died of signal {-builder.returncode}, perhaps for lack of memory")
        if builder.returncode:
            errors = [line.partition("[E] ")[2] for line in said.splitlines() if "[E] " in line]
            raise RuntimeError(": ".join([*said.strip().splitlines()[-1:], *errors[:1]]))
        return Plan.decode(Path(scratch, _PLAN).read_bytes())


def _plan(graph: bytes, inputs: tuple[Array, ...], in_half: bool) -> Plan:
    import tensorrt as trt
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    from tandem.runtime.tensorrt.rewriting import in_floats

    model, options = in_floats(graph), ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    expected = session.run(None, dict(zip(names, inputs, strict=True)))[0]
    has_flag = hasattr(trt.BuilderFlag, "FP16")  # from 11 on, the graph's own types decide
    if in_half and not has_flag:
        model = convert_float_to_float16(model, keep_io_types=True)
    OnnxModel.graph_topological_sort(model.graph)  # that conversion, here or by a model's maker, appends its casts
    engine = _serialised(trt, model.SerializeToString(), in_half, has_flag)
    return Plan(engine, (*names, session.get_outputs()[0].name), inputs, expected)


def _serialised(trt: Any, graph: bytes, in_half: bool, has_flag: bool) -> bytes:
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    is_old = int(trt.__version__.partition(".")[0]) < 10
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if is_old else 0)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        sys.exit(f"its parser refuses it: {' '.join(parser.get_error(0).desc().split())}")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    if not in_half:
        config.clear_flag(trt.BuilderFlag.TF32)  # it has no more digits than float16
    elif has_flag:
        config.set_flag(trt.BuilderFlag.FP16)
    if (engine := builder.build_serialized_network(network, config)) is None:
        sys.exit("its build failed")
    return bytes(engine)


def _main(folder: Path, precision: str) -> None:
    os.nice(_NICENESS)
    inputs = tuple(np.load(folder / _INPUTS).values())
    (folder / _PLAN).write_bytes(_plan((folder / _GRAPH).read_bytes(), inputs, precision == "float16").encode())


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2])
