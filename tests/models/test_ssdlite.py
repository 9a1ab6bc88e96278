import numpy as np
import pytest
import timm
import torch
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

from tandem.bundle.manifest import IMAGE, Calibration, TaskSpec
from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.runtime.engine import open_engine
from tandem.runtime.model import Model
from tandem.scoring.truth import Truth
from tandem.training.architectures import lesson_for, new_detector
from tandem.training.assembly import assemble
from tandem.training.fitting import fit_exits
from tandem.training.frames import Example
from tests.synthetic import scene

CLASSES = ("person", "car")
TASK = TaskSpec(kind="detect", classes=CLASSES, class_ids=(1, 3), width=320, height=320)
PICTURE = np.vstack([scene(0)[0], scene(50)[0]])[:320]


def rgb(image):
    return torch.from_numpy(image[..., ::-1].copy()).permute(2, 0, 1) / 255


def bgr(image):
    return torch.from_numpy(image).permute(2, 0, 1)[None].float()


@torch.no_grad()
def saved_ssd(path, classes):
    torch.manual_seed(0)
    model = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=classes, nms_thresh=1.0)
    for layer in model.modules():
        layer.momentum = 1.0  # one batch gives the norms their statistics
    model.head(
        list(model.backbone(torch.stack([rgb(PICTURE), rgb(PICTURE[::-1]), rgb(255 - PICTURE)]) * 2 - 1).values())
    )
    torch.save(model.state_dict(), path)
    return model.eval()


@pytest.fixture(scope="module")
def ssd(tmp_path_factory):
    path = tmp_path_factory.mktemp("ssdlite") / "weights.pth"
    return saved_ssd(path, 3), f"ssdlite:{path}"


@torch.no_grad()
def test_the_bundles_boxes_are_torchvisions(ssd):
    reference, backbone = ssd
    engine = open_engine(1, "onnxruntime")
    bundle, _ = assemble(new_detector(TASK, backbone).eval(), {}, [PICTURE[None]], engine)
    bundle = bundle.changed(calibration={"exit1": Calibration(same_object_iou=reference.nms_thresh)})
    found, (expected,) = Model(bundle, engine=engine).detect(PICTURE, "exit1")[:10], reference([rgb(PICTURE)])
    np.testing.assert_allclose(found.xyxy, expected["boxes"][:10], atol=0.1)
    np.testing.assert_allclose(found.scores, expected["scores"][:10], atol=1e-3)
    assert (found.labels + 1).tolist() == expected["labels"][:10].tolist()


@torch.no_grad()
def test_the_lessons_loss_is_torchvisions(ssd, monkeypatch):
    reference, backbone = ssd
    boxes = Detections(np.float32([[13, 105, 92, 171], [201, 22, 263, 148]]), np.ones(2), np.int64([1, 0]), CLASSES)
    lesson = lesson_for(backbone, [Example(0, Frame(0, PICTURE), Truth(boxes, np.zeros(2, bool)), validates=False)])
    monkeypatch.setattr("tandem.training.ssdlite_lesson._CROPS", ((320, 320),))
    monkeypatch.setattr("tandem.training.ssdlite_lesson.augmented", lambda scenes, *_: scenes[0])
    batch = lesson.batch(np.random.default_rng(0), 2)
    output = new_detector(TASK, backbone).eval()({IMAGE: batch.images.permute(0, 3, 1, 2).float()}, ["exit1"])["exit1"]
    monkeypatch.setattr(reference, "training", True)  # its layers stay as they are
    expected = reference([rgb(PICTURE)], [{"boxes": torch.tensor(boxes.xyxy), "labels": torch.tensor([2, 1])}])
    assert lesson.loss(output, batch.targets).item() == pytest.approx(sum(expected.values()).item(), rel=1e-3)


@torch.no_grad()
def test_cocos_weights_are_kept_for_the_classes_of_the_same_name(tmp_path):
    reference = saved_ssd(tmp_path / "coco.pth", 91)
    task = TASK.model_copy(update={"classes": ("car", "Pedestrian")})
    output = new_detector(task, f"ssdlite:{tmp_path / 'coco.pth'}").eval()({IMAGE: bgr(PICTURE)}, ["exit1"])["exit1"]
    logits = reference.head(list(reference.backbone(rgb(PICTURE)[None] * 2 - 1).values()))["cls_logits"]
    np.testing.assert_allclose(output[..., :2].sigmoid(), logits[..., [0, 3, 1]].softmax(-1)[..., 1:], atol=2e-3)


@torch.no_grad()
def test_the_imagenet_start_has_timms_features():
    try:
        source = timm.create_model("mobilenetv3_large_100.ra_in1k", pretrained=True).eval()
    except OSError:
        pytest.skip("needs timm's mobilenetv3_large_100.ra_in1k")
    mean, deviation = (torch.tensor(source.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    features = new_detector(TASK, "ssdlite:imagenet").eval()({IMAGE: bgr(PICTURE)}, ["stage2"])["stage2"]
    np.testing.assert_allclose(features, source.forward_features((rgb(PICTURE)[None] - mean) / deviation), atol=2e-2)


def test_a_few_steps_lower_the_loss_and_keep_every_weight_finite(ssd):
    image, boxes = scene(0)
    xyxy = np.float32([[x, y, x + w, y + h] for _, (x, y, w, h) in boxes])
    truth = Truth(Detections(xyxy, np.ones(2), np.int64([1, 0]), CLASSES), np.zeros(2, bool))
    model, lesson = new_detector(TASK, ssd[1]), lesson_for(ssd[1], [Example(0, Frame(0, image), truth, False)])
    batch = lesson.batch(np.random.default_rng(1), 8)

    @torch.no_grad()
    def loss():
        output = model.train()({IMAGE: batch.images.permute(0, 3, 1, 2).float()}, ["exit1"])["exit1"]
        return lesson.loss(output, batch.targets)

    before, lesson.batch = loss(), lambda *_: batch
    fit_exits(model, lesson, [0.0] * 8, np.random.default_rng(0))
    assert loss() < 0.9 * before and all(each.isfinite().all() for each in model.parameters())


def test_another_models_weights_are_refused(tmp_path):
    torch.save(torch.nn.Linear(2, 2).state_dict(), tmp_path / "other.pth")
    with pytest.raises(InputError, match="don't fit"):
        new_detector(TASK, f"ssdlite:{tmp_path / 'other.pth'}")
