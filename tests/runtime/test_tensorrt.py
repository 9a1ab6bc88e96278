import ctypes
import gc
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import pytest

from tandem.bundle.folder import Bundle
from tandem.core.errors import InputError
from tandem.runtime.engine import open_engine, open_vehicle_engine
from tandem.runtime.model import Model
from tandem.runtime.tensorrt import plans
from tandem.runtime.tensorrt.rewriting import in_floats
from tandem.sources.inputs import open_source
from tests.runtime.gpu import StandInGpu

HERE = Path(__file__).parent
SIGNATURES = json.loads((HERE / "tensorrt_signatures.json").read_bytes())
IMAGE = np.random.default_rng(0).integers(0, 256, (1, 8, 8, 3), np.uint8)
STEP = 0.25


def graph(seed=0, shape=(1, 8, 8, 6)):
    """As in a bundle: bytes with channels last, int8 weights, and uint8 activations whose range cuts them off."""
    text = f"""<ir_version: 8, opset_import: ["" : 17]>
        exit (uint8[1, 8, 8, 3] image) => (float{list(shape)} exit) {{
            planes = Transpose <perm = [0, 3, 1, 2]> (image)
            pixels = Cast <to = 1> (planes)
            weights = DequantizeLinear <axis = 0> (levels, scales, zeros)
            mixed = Conv (pixels, weights)
            rounded = QuantizeLinear (mixed, step, zero)
            restored = DequantizeLinear (rounded, step, zero)
            last = Transpose <perm = [0, 2, 3, 1]> (restored)
            exit = Reshape (last, shape)
        }}"""
    model = onnx.parser.parse_model(text)
    constants = {
        "levels": np.random.default_rng(seed).integers(-63, 64, (6, 3, 1, 1), np.int8),
        "scales": np.linspace(0.002, 0.004, 6, dtype=np.float32),
        "zeros": np.zeros(6, np.int8),
        "step": np.array(STEP, np.float32),
        "zero": np.array(40, np.uint8),
        "shape": np.array(shape),
    }
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    return model.SerializeToString()


def on_cpu(content, image=IMAGE):
    return open_engine(1, "onnxruntime").compile(content)([image])


def started(content=None, building="at once"):
    engine = open_vehicle_engine(1, building)
    run = engine.compile(content or graph())
    run([IMAGE])
    return engine, run


def wait_until(is_done):
    deadline_s = time.monotonic() + 120
    while not is_done():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def is_on_gpu(engine):
    return engine.status().summary.endswith("on Orin, for 1 of 1 graphs")


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    with StandInGpu(tmp_path, monkeypatch) as stand_in:
        yield stand_in


def test_the_stored_signatures_are_those_of_the_real_bindings():
    if find_spec("tensorrt_bindings") is None:
        pytest.skip("TensorRT's bindings are not installed")
    real = json.loads(subprocess.check_output([sys.executable, HERE / "tensorrt_signatures.py"]))
    assert real and real.items() <= SIGNATURES.items()


def test_a_rewritten_graph_differs_only_by_the_rounding_of_its_activations():
    original, rewritten = on_cpu(graph()), on_cpu(in_floats(graph()).SerializeToString())
    assert (original == -40 * STEP).any()
    assert 0 < abs(original - rewritten).max() <= STEP / 2 + 1e-4


def test_a_real_bundle_finds_the_same_objects_once_rewritten(bundle_path, drive):
    bundle, cpu = Bundle.open(bundle_path), open_engine(1, "onnxruntime")
    original, rewritten = Model(bundle, engine=cpu), Model(bundle, engine=open_engine(1, "onnxruntime"))
    rewritten.engine.compile = lambda content: cpu.compile(in_floats(content).SerializeToString())
    image = next(open_source(drive).frames()).image
    exit_name = original.default_strategy.exit
    expected, found = (model.begin(image).tensor(exit_name) for model in (original, rewritten))
    assert np.corrcoef(expected.ravel(), found.ravel())[0, 1] > 0.98
    for each in bundle.manifest.graphs.values():
        assert not any("Quantize" in node.op_type for node in in_floats(bundle.parts[each.part]).graph.node)


@pytest.mark.parametrize("release", SIGNATURES)
def test_each_release_builds_a_quantised_graph_in_half_precision(gpu, release):
    gpu.install(release)
    engine, run = started()
    assert (engine.status().fault, gpu.builds()) == ("", ["half"]) and is_on_gpu(engine)
    assert abs(run([IMAGE[:, ::-1]]) - on_cpu(graph(), IMAGE[:, ::-1].copy())).max() < STEP


def test_the_cpu_answers_until_the_engine_is_built(gpu):
    gpu.hold.touch()
    engine, run = started(building="background")
    wait_until(gpu.builds)
    assert np.array_equal(run([IMAGE]), on_cpu(graph())) and engine.status().unbuilt == 1
    gpu.hold.unlink()
    wait_until(lambda: is_on_gpu(engine))
    images = [np.roll(IMAGE, shift, 1) for shift in range(16)]
    with ThreadPoolExecutor(4) as threads:
        outputs = list(threads.map(lambda image: run([image]), images))
    for image, output in zip(images, outputs, strict=True):
        assert 0 < abs(output - on_cpu(graph(), image)).max() < STEP
    allocations = ctypes.c_int.in_dll(ctypes.CDLL(str(gpu.library)), "allocations")
    assert allocations.value == 2
    run = None
    wait_until(lambda: gc.collect() >= 0 and allocations.value == 0)


def test_a_list_of_boxes_is_built_in_full_precision(gpu):
    engine, _run = started(graph(shape=(1, 64, 6)))
    assert is_on_gpu(engine) and gpu.builds() == ["full"]


def test_an_engine_is_reused_only_for_the_same_weights_gpu_and_release(gpu, monkeypatch):
    def is_stored(content=None):
        engine, _run = started(content, "never")
        return is_on_gpu(engine)

    started()
    assert is_stored() and not is_stored(graph(seed=1))
    with monkeypatch.context() as patch:
        patch.setenv("STAND_IN_LARGE_GPU", "1")
        assert not is_stored()
    gpu.install("10.16.1.11")
    assert not is_stored() and len(gpu.builds()) == 1


def test_a_damaged_or_stale_engine_is_built_again(gpu):
    started()
    (path,) = gpu.cache.iterdir()
    whole = path.read_bytes()
    stale = plans.Plan.decode(whole)
    stale = plans.Plan(stale.engine.replace(b"10.3.0", b"10.2.0"), stale.names, stale.inputs, stale.expected)
    for content in (b"", whole[:-9], whole[:900] + bytes([whole[900] ^ 1]) + whole[901:], stale.encode()):
        path.write_bytes(content)
        engine, _run = started(building="never")
        assert engine.status().unbuilt == 1
    engine, _run = started()
    assert is_on_gpu(engine) and len(gpu.builds()) == 2 and path.read_bytes() != stale.encode()


def test_an_engine_that_is_wrong_in_half_precision_is_built_in_full(gpu):
    gpu.fail("wrong in half")
    engine, _run = started()
    assert is_on_gpu(engine) and gpu.builds() == ["half", "full"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("parser", "its parser refuses it: UINT8 is only allowed at"),
        ("builder", "its build failed: Error Code 2: OutOfMemory"),
        ("crash", "died of signal 9"),
        ("wrong", "differ from ONNX Runtime's"),
    ],
)
def test_a_graph_that_tensorrt_fails_on_stays_on_the_cpu_and_says_why(gpu, caplog, fault, cause):
    gpu.fail(fault)
    content = graph(shape=(1, 64, 6))
    engine, run = started(content)
    assert np.array_equal(run([IMAGE]), on_cpu(content)) and not list(gpu.cache.glob("*.plan"))
    later, _run = started(content, "never")
    assert cause in engine.status().fault and cause in caplog.text and cause in later.status().fault


def test_an_engine_that_fails_in_use_costs_no_answer(gpu):
    for fault, cause in (("run", "failed to run"), ("overflow", "infinity")):
        gpu.fail("")
        engine, run = started()
        gpu.fail(fault)
        assert np.array_equal(run([IMAGE]), on_cpu(graph())) and cause in engine.status().fault


def test_a_cache_that_cannot_be_written_costs_no_engine(gpu, caplog):
    gpu.cache.parent.mkdir(parents=True)
    gpu.cache.touch()
    engine, _run = started()
    assert is_on_gpu(engine) and "Can't keep engines" in caplog.text


def test_the_cache_drops_what_has_gone_unused_longest(gpu, monkeypatch):
    plan, cache = plans.Plan(b"engine", ("image", "exit"), (IMAGE,), IMAGE), plans.PlanCache("Orin")
    monkeypatch.setattr(plans, "MAX_FOLDER_BYTES", 2 * len(plan.encode()))
    for age, key in enumerate("ab"):
        cache.keep(key, plan)
        os.utime(gpu.cache / f"{key}.plan", (age, age))
    cache.plan("a")
    cache.keep("c", plan)
    assert sorted(each.stem for each in gpu.cache.iterdir()) == ["a", "c"]


def test_without_a_gpu_the_cpu_stands_in_and_says_why(gpu, monkeypatch, caplog):
    monkeypatch.setenv("STAND_IN_NO_GPU", "1")
    engine, run = started()
    assert abs(run([IMAGE]) - on_cpu(graph())).max() < 2
    assert "CUDA_ERROR_NO_DEVICE" in engine.status().fault and "CUDA_ERROR_NO_DEVICE" in caplog.text
    with pytest.raises(InputError, match="CUDA_ERROR_NO_DEVICE"):
        open_engine(1, "tensorrt")


def test_only_a_vehicle_takes_tensorrt_unasked(gpu, monkeypatch):
    assert open_vehicle_engine(1, "never").name == "tensorrt" != open_engine(1).name
    monkeypatch.setenv("TANDEM_RUNTIME", "onnxruntime")
    assert open_vehicle_engine(1).name == "onnxruntime"


def test_a_process_that_ends_in_mid_build_leaves_no_builder_and_no_fault(gpu, tmp_path):
    gpu.hold.touch()
    (tmp_path / "graph").write_bytes(graph())
    code = (
        "import sys, numpy; from tandem.runtime.engine import open_vehicle_engine;"
        "run = open_vehicle_engine(1).compile(open(sys.argv[1], 'rb').read());"
        "run([numpy.zeros((1, 8, 8, 3), 'uint8')]); input(); assert 'torch' not in sys.modules"
    )
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "graph"], stdin=subprocess.PIPE) as vehicle:
        wait_until(gpu.builds)
        vehicle.communicate(b"\n", timeout=120)

    def has_ended():
        try:
            return " Z " in Path(f"/proc/{gpu.builders()[0]}/stat").read_text()
        except OSError:
            return True

    wait_until(has_ended)
    assert vehicle.returncode == 0 and gpu.builds() == ["half"] and not gpu.cache.exists()
