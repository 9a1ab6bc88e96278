import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import Graph
from tandem.core.errors import BundleError
from tandem.runtime.engine import open_engine
from tandem.runtime.model import Model
from tandem.updates import known_frame
from tests.updates.fleets import STORED

RUNTIMES = ["openvino", "onnxruntime"]


def listed(bundle):
    """The same detector, with exits that give their grid's cells as a list."""
    graphs, parts, width = {}, [], len(bundle.manifest.task.classes) + 4
    cells = bundle.manifest.task.height // 8, bundle.manifest.task.width // 8
    graph = helper.make_graph(
        [helper.make_node("Reshape", ["grid", "shape"], ["list"])],
        "list",
        [helper.make_tensor_value_info("grid", TensorProto.FLOAT, [1, *cells, width])],
        [helper.make_tensor_value_info("list", TensorProto.FLOAT, [1, cells[0] * cells[1], width])],
        [numpy_helper.from_array(np.array([1, -1, width]), "shape")],
    )
    parts.append(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
    )
    for name, each in bundle.manifest.graphs.items():
        if name.startswith("exit"):
            graphs |= {f"grid-{name}": each, name: Graph(part=digest(parts[0]), inputs=(f"grid-{name}",))}
        else:
            graphs[name] = each
    return bundle.changed(parts, graphs=graphs)


def spoilt(model, name, change):
    """The model as a faulty device would run it."""
    faulty = Model(model.bundle, engine=model.engine)
    faulty.graph = lambda each: (
        (lambda inputs: change(model.graph(name)(inputs))) if each == name else model.graph(each)
    )
    return faulty


@pytest.fixture(scope="module", params=["grid", "list", "classifier"])
def models(request, bundle_path):
    bundle = Bundle.open(STORED if request.param == "classifier" else bundle_path)
    bundle = listed(bundle) if request.param == "list" else bundle
    return [Model(bundle, engine=open_engine(1, name)) for name in RUNTIMES]


def test_the_picture_is_the_same_everywhere():
    assert digest(known_frame.picture("known frame 1", 320, 192).tobytes())[:16] == "20e4848d649f5472"


def test_each_runtime_accepts_the_others_results(models):
    for publisher, vehicle in (models, models[::-1]):
        known_frame.check(vehicle, known_frame.record(publisher))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda tensor: tensor + 10 * abs(tensor).max() + 1, "wrong results"),
        (lambda tensor: np.where(tensor == tensor.max(), np.nan, tensor), "NaN"),
        (lambda tensor: tensor[3], "fails under"),
    ],
)
def test_a_device_that_gets_any_graph_wrong_is_refused(models, change, cause):
    known = known_frame.record(models[1])
    for name in models[0].manifest.graphs:
        with pytest.raises(BundleError, match=cause):
            known_frame.check(spoilt(models[0], name, change), known)


@pytest.mark.parametrize("change", [np.zeros_like, np.negative, lambda tensor: tensor * 2])
def test_an_exit_with_plausible_but_wrong_values_is_refused(models, change):
    known = known_frame.record(models[1])
    for name in {each.exit for each in models[0].manifest.strategies}:
        with pytest.raises(BundleError, match=f"wrong results for {name}"):
            known_frame.check(spoilt(models[0], name, change), known)


def test_a_list_may_come_in_another_order(bundle_path):
    model = Model(listed(Bundle.open(bundle_path)), threads=1)
    known_frame.check(spoilt(model, "exit3", lambda tensor: tensor[:, ::-1]), known_frame.record(model))


def test_a_bundle_that_does_not_run_is_not_published(fleet):
    bundle = Bundle.open(STORED)
    graphs = {name: each.model_copy(update={"part": digest(b"?")}) for name, each in bundle.manifest.graphs.items()}
    with pytest.raises(BundleError, match="can't load"):
        fleet.cloud.publish(bundle.changed([b"?"], graphs=graphs), {})
    assert not fleet.releases.exists()
