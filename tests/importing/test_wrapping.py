import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

import tandem
from tandem.cli.main import app
from tandem.core.errors import InputError
from tandem.importing import names
from tandem.importing.settings import ImportSettings
from tandem.importing.wrapping import wrapped
from tandem.link.wire import Reply, Request
from tandem.policy.auto import AutoSelector
from tandem.policy.ladder import Ladder
from tandem.policy.requirements import Requirements
from tandem.policy.selector import Observation
from tandem.runtime.engine import open_engine
from tandem.runtime.model import Model
from tests.edge.serving import call, serving
from tests.importing import graphs

EXPECTED = np.float32([[10, 25, 30, 35], [40, 28, 48, 40]])


def detect(path, image=None, engine="onnxruntime", frame_size=None, **settings):
    model = Model(wrapped(path, ImportSettings(**settings), frame_size), engine=open_engine(1, engine))
    return model.detect(graphs.picture() if image is None else image, "model")


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


@pytest.mark.parametrize("engine", ["onnxruntime", None])
@pytest.mark.parametrize(
    ("make", "options"),
    [
        (graphs.yolov8, {}),
        (graphs.yolov8, {"opset": 11}),
        (graphs.yolov8, {"opset": 20, "kind": np.float16}),
        (graphs.yolov8, {"shape": ("n", 3, "h", "w"), "metadata": {**graphs.NAMES, "imgsz": "[64, 64]"}}),
        (graphs.yolov8, {"save_as_external_data": True, "location": "weights.data", "size_threshold": 100}),
        (graphs.yolov5, {}),
        (graphs.rows, {}),
        (graphs.torchvision, {}),
    ],
)
def test_a_bundle_gives_the_models_own_boxes(tmp_path, make, options, engine):
    found = detect(make(tmp_path / "m.onnx", **options), engine=engine)
    assert found.names == ["car", "person"]
    np.testing.assert_allclose(found.xyxy, EXPECTED, atol=0.01)
    np.testing.assert_allclose(found.scores, [0.8, 0.6], atol=0.005)


@pytest.mark.parametrize(("width", "height", "shift"), [(128, 64, [0, 16]), (98, 128, [7, 0])])
def test_a_yolo_sees_the_frame_in_the_middle_of_its_input(tmp_path, width, height, shift):
    found = detect(graphs.yolov8(tmp_path / "m.onnx"), graphs.picture(width, height))
    np.testing.assert_allclose(found.xyxy[found.labels == 1][0], (EXPECTED[0] - shift * 2) * 2, atol=0.01)


def test_a_model_that_stretches_gets_the_whole_frame_with_no_grey(tmp_path):
    found = detect(graphs.torchvision(tmp_path / "m.onnx"), graphs.picture(256, 128), frame_size=(256, 128))
    np.testing.assert_allclose(found.xyxy, EXPECTED * [4, 2, 4, 2], atol=0.01)
    assert found.scores[0] == pytest.approx(0.8, abs=1e-3)


@pytest.mark.parametrize("has_background", [True, False])
def test_detr_is_read_with_the_files_beside_it(tmp_path, has_background):
    logits = np.float32([[[-20, -20, 0, 0], [-20, -20, -20, 0]]])[..., : 3 + has_background]
    outputs = {"logits": logits, "pred_boxes": graphs.BOXES[None, :2, :4] / 64}
    path = graphs.write(tmp_path / "model.onnx", outputs, (0, 0, 2), metadata={})
    (tmp_path / "config.json").write_text('{"id2label": {"0": "N/A", "1": "person", "2": "car"}}')
    with pytest.raises(InputError, match="how to scale its pixels"):
        detect(path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"do_normalize": has_background}))
    found, red = detect(path), (0.8 - 0.485) / 0.229 if has_background else 0.8
    assert found.names == ["car"] and found.classes == ("person", "car")
    assert found.scores[0] == pytest.approx(1 / (1 + np.exp(-red)), abs=1e-3)
    np.testing.assert_allclose(found.xyxy, EXPECTED[:1], atol=0.01)


@pytest.mark.parametrize(
    ("make", "settings", "fault"),
    [
        (graphs.yolov8, {"classes": "a,b"}, r"doesn't fit 2 classes.*output0 \[1, 7, 84\]"),
        (graphs.yolov8, {"classes": "a,b,a"}, "a name of their own"),
        (graphs.yolov8, {"size": "96x96"}, "size is fixed"),
        (lambda path: graphs.yolov8(path, metadata={}), {}, "--classes"),
        (lambda path: graphs.yolov8(path, metadata={"task": "pose"}), {}, "its task is pose"),
        (lambda path: graphs.yolov8(path, shape=(4, 3, 64, 64)), {}, "4 pictures at once"),
        (lambda path: graphs.yolov8(path, shape=(1, 64, 64, 3)), {}, r"no RGB picture.*\[1, 64, 64, 3\]"),
        (lambda path: graphs.yolov5(path, boxes=84), {}, "YOLOX"),
        (graphs.rows, {"classes": "a"}, "could be yolov5 or rows"),
        (graphs.rows, {"classes": "a", "layout": "rows"}, "no scores from 0 to 1 for 1 classes"),
        (lambda path: graphs.write(path, {"out": graphs.BOXES.T[None] / 64}), {}, "shares of the picture"),
        (lambda path: graphs.write(path, {"out": np.zeros((1, 1000))}), {}, r"no known kind.*\[1, 1000\]"),
        (lambda path: path.write_bytes(graphs.yolov8(path).read_bytes()[:500]), {}, "not an ONNX model"),
        (lambda path: None, {}, "not a file"),
    ],
)
def test_what_is_ambiguous_or_unsupported_is_refused(tmp_path, make, settings, fault):
    make(tmp_path / "m.onnx")
    with pytest.raises(InputError, match=fault):
        detect(tmp_path / "m.onnx", **settings)


def test_missing_external_weights_are_named(tmp_path):
    path = graphs.yolov8(tmp_path / "m.onnx", save_as_external_data=True, location="w.data", size_threshold=100)
    (tmp_path / "w.data").unlink()
    with pytest.raises(InputError, match=r"w\.data"):
        detect(path)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("c.txt", "stop sign\r\nno\r\n\r\n".encode("utf-16")),
        ("c.names", "stop sign, no".encode("utf-8-sig")),
        ("c.yaml", b"path: data\nnames:\n  1: no\n  0: stop sign\n"),
        ("c.yaml", b"nc: 2\nnames: ['stop sign', no]"),
    ],
)
def test_class_names_are_read_as_people_keep_them(tmp_path, file, content):
    (tmp_path / file).write_bytes(content)
    assert names.asked_names(str(tmp_path / file)) == names.asked_names("stop sign, no") == ("stop sign", "no")


def test_cocos_classes_keep_cocos_numbers():
    from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights as Weights

    assert list(names.COCO_BY_ID[1:]) == Weights.COCO_V1.meta["categories"][1:]
    assert names.class_ids(names.asked_names("coco"))["stop sign"] == 13


def test_an_import_with_no_drive_needs_no_torch_and_claims_no_accuracy(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from tandem.cli.main import main; main()"
    arguments = ["import", graphs.yolov8(tmp_path / "m.onnx"), "--out", tmp_path / "b"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    assert "Accuracy is unmeasured" in run("info", tmp_path / "b", "--json", tmp_path / "info.json")
    local, pixels, _ = json.loads((tmp_path / "info.json").read_text())["strategies"]
    assert local["ap50"] is None and local["vehicle_ms"] > 0 and pixels["bytes"] > 0
    model = tandem.load(tmp_path / "b")
    np.testing.assert_allclose(model.detect(graphs.picture(), pixels["name"]).xyxy, EXPECTED, atol=0.01)

    ladder = Ladder(model.manifest, model.bundle.profile, Requirements(), has_edge=True)
    for model_ms, kind in ((10, "local"), (5000, "pixels")):
        step_ms = {**dict.fromkeys(ladder.steps, 1.0), "model": model_ms}
        assert AutoSelector(ladder).choose(Observation(1000, step_ms, can_offload=True)).kind == kind


def test_the_edge_serves_an_imported_bundle(tmp_path):
    run("import", graphs.rows(tmp_path / "m.onnx"), "--out", tmp_path / "b")
    model = tandem.load(tmp_path / "b")
    strategy, inference = model.manifest.strategy("jpeg-q85"), model.begin(graphs.picture())
    request = Request(1, 0, model.manifest.tail_id(strategy), 60_000, inference.encode(strategy))
    with serving(tmp_path / "b") as server:
        reply = Reply.decode(call(server.port, request.encode()).response)
    np.testing.assert_allclose(inference.accept(reply.body).xyxy, EXPECTED, atol=0.01)


def test_a_drive_measures_the_classes_that_its_labels_mark(tmp_path, drive):
    annotations = [{"image_id": index, "category_id": 1, "bbox": [200, 80, 40, 60]} for index in range(20)]
    content = {"images": [{"id": index} for index in range(20)], "categories": [{"id": 1, "name": "Pedestrian"}]}
    (tmp_path / "labels.json").write_text(json.dumps({**content, "annotations": annotations}))
    run(
        "import",
        graphs.yolov8(tmp_path / "m.onnx"),
        drive,
        "--labels",
        tmp_path / "labels.json",
        "--out",
        tmp_path / "b",
    )
    bundle = tandem.load(tmp_path / "b").bundle
    assert bundle.profile.frames == 20 and bundle.profile.strategies["model"].class_accuracy == {"person": 1.0}
    calibration = bundle.manifest.calibration["model"]
    assert calibration.scale * np.log(0.6 / 0.4) + calibration.bias > 2  # a person at 0.6 was always right
    assert calibration.same_object_iou == 0.7
