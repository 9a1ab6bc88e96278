import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

import tandem
from tandem.bundle.folder import Bundle
from tandem.core.errors import InputError
from tandem.runtime.engine import open_engine
from tandem.runtime.model import Model
from tests.synthetic import scene

IMAGE, BOXES = scene(85)  # from the stretch that training held out
CORNERS = {class_id: np.array([x, y, x + w, y + h]) for class_id, (x, y, w, h) in BOXES}
TOLERANCE = 18  # pixels, a quarter of the car: the model trains by the clock, so less on a busy machine


@pytest.fixture(scope="module")
def model(bundle_path):
    return tandem.load(bundle_path, threads=1)


def assert_finds_both(found, scale=1):
    for name, class_id in (("person", 1), ("car", 3)):
        assert found.xyxy[found.names.index(name)] / scale == pytest.approx(CORNERS[class_id], abs=TOLERANCE)


def test_every_strategy_finds_the_objects(model):
    assert {each.kind for each in model.manifest.strategies} == {"local", "split", "pixels"}
    for strategy in model.manifest.strategies:
        assert_finds_both(model.detect(IMAGE, strategy.name))


def test_boxes_are_in_the_pixels_of_a_larger_frame(model):
    assert_finds_both(model.detect(cv2.resize(IMAGE, None, fx=8, fy=8)), scale=8)


def test_a_view_into_a_bgra_frame_gives_the_same_boxes(model):
    view = cv2.cvtColor(IMAGE, cv2.COLOR_BGR2BGRA)[..., :3]
    assert np.array_equal(model.detect(view).xyxy, model.detect(IMAGE).xyxy)


def test_one_runtime_finishes_what_another_began(model, bundle_path):
    other = Model(Bundle.open(bundle_path), engine=open_engine(1, "onnxruntime"))
    strategy = model.manifest.strategy("split1-r3")
    for vehicle, edge in ((model, other), (other, model)):
        inference = vehicle.begin(IMAGE)
        assert_finds_both(inference.accept(edge.finish(strategy, inference.encode(strategy))))


def test_the_steps_that_run_are_those_that_the_manifest_lists(model):
    for strategy in (each for each in model.manifest.strategies if each.kind != "local"):
        inference, edge_ms = model.begin(IMAGE), {}
        model.finish(strategy, inference.encode(strategy), edge_ms)
        inference.local(strategy.exit)
        assert list(inference.step_ms) == model.manifest.vehicle_steps(strategy)
        assert list(edge_ms) == model.manifest.edge_steps(strategy)


def test_threads_that_share_a_model_get_their_own_answers(model):
    images = [scene(index)[0] for index in range(0, 90, 3)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(model.detect, images))
    assert all(
        np.array_equal(found.xyxy, model.detect(image).xyxy) for found, image in zip(together, images, strict=True)
    )


@pytest.mark.parametrize("image", [None, IMAGE[..., 0], IMAGE.astype(np.float32), IMAGE[:0], "frame.jpg"])
def test_what_is_not_a_bgr_image_is_refused(model, image):
    with pytest.raises(InputError, match="uint8 array"):
        model.detect(image)


def test_an_unknown_strategy_lists_those_that_exist(model):
    with pytest.raises(InputError, match="exit1, exit2, exit3"):
        model.detect(IMAGE, "fastest")


def test_inference_loads_neither_torch_nor_a_telemetry_client(bundle_path):
    script = (
        "import sys, numpy, tandem; tandem.load(sys.argv[1]).detect(numpy.zeros((9, 9, 3), 'uint8'));"
        "print([name for name, module in sys.modules.items() if module and name in ('torch', 'openvino_telemetry')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, bundle_path], text=True).strip() == "[]"
