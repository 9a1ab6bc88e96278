import time

import numpy as np
import pytest
import torch
import transformers

import tandem
from tandem.bundle.folder import Bundle
from tandem.core.errors import InputError
from tandem.models.accelerated import AcceleratedModel
from tandem.models.onnx_module import OnnxModule
from tandem.runtime.detect import PADDING
from tandem.sources.inputs import open_source
from tandem.training import graft_fitting
from tandem.training.frames import examples
from tandem.training.graft_assembly import trunk_of
from tandem.training.job import open_job
from tandem.training.large_model import LargeDetector, open_large_model
from tandem.training.pipeline import train_onto
from tandem.training.retrain_settings import RetrainSettings
from tandem.training.retraining import retrain
from tandem.training.settings import TrainSettings


@pytest.fixture(scope="module")
def task(bundle_path):
    return Bundle.open(bundle_path).manifest.task


@pytest.fixture(scope="module")
def large_folder(tmp_path_factory, task):
    """A DETR with random weights, and a backbone other than the default's."""
    torch.manual_seed(0)
    folder, labels = tmp_path_factory.mktemp("large"), ["kite", *task.classes]
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16, 24, 32], depths=[1] * 4, layer_type="basic", out_features=["stage4"]
    )
    sizes = dict.fromkeys(("d_model", "encoder_ffn_dim", "decoder_ffn_dim"), 32)
    config = transformers.DetrConfig(
        backbone_config=backbone,
        encoder_layers=1,
        decoder_layers=1,
        num_queries=12,
        id2label=dict(enumerate(labels)),
        **sizes,
    )
    transformers.DetrForObjectDetection(config).save_pretrained(folder)
    transformers.DetrImageProcessor().save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def grafted_path(tmp_path_factory, bundle_path, drive, drive_labels, large_folder):
    out, settings = tmp_path_factory.mktemp("grafted") / "bundle", TrainSettings(minutes=0.5, large_tail=large_folder)
    train_onto(bundle_path, [str(drive)], out, settings, [drive_labels], time.monotonic(), lambda *_: None)
    return out


@torch.no_grad()
def test_the_two_halves_give_what_the_whole_large_model_does(large_folder, task):
    large, image = open_large_model(large_folder, task, 2), 255 * torch.rand(1, task.height, task.width, 3)
    (cut,) = OnnxModule(large.front)(image)
    assert cut.shape == (1, task.height // 4, task.width // 4, 16) and len(large.deeper) == 2
    wanted = LargeDetector(large_folder, task, 2).eval()(image.permute(0, 3, 1, 2))
    assert torch.allclose(OnnxModule(large.back)(cut)[0], wanted, atol=0.01)


@torch.no_grad()
def test_the_large_model_sees_the_grey_margin_as_black(large_folder, task):
    detector, black = LargeDetector(large_folder, task, 1).eval(), 255 * torch.rand(1, 3, task.height, task.width)
    black[..., 100:, :] = 0
    assert torch.allclose(detector(black), detector(torch.where(black == 0, PADDING + 1, black)), atol=1e-3)


def test_a_large_model_that_lacks_a_class_is_refused(large_folder, task):
    with pytest.raises(InputError, match="doesn't know pallet"):
        open_large_model(large_folder, task.model_copy(update={"classes": ("pallet",), "class_ids": (1,)}), 1)


def test_fitting_brings_the_decoded_features_near_the_large_models_own(bundle_path, drive, large_folder, task):
    torch.manual_seed(0)
    small = task.model_copy(update={"width": 96, "height": 64})
    images = [each.image[40:104, 60:156] for each in open_source(drive).frames(range(0, 80, 4))]
    trunk, large = trunk_of(Bundle.open(bundle_path), torch.device("cpu")), open_large_model(large_folder, small, 1)
    graft = graft_fitting.fit_graft(trunk, large, small, images, [0.05] * 100 + [0.99], torch.device("cpu"))
    pictures = graft_fitting._Views(images, small, 1, torch.device("cpu")).batch(len(images))[0]
    with torch.no_grad():
        wanted = OnnxModule(large.front)(pictures)[0].permute(0, 3, 1, 2)
        restored, _ = graft(*(each.permute(0, 3, 1, 2) for each in trunk(pictures)), torch.full((len(images),), 3))
    assert (restored - wanted).square().mean() < 0.8 * wanted.var((0, 2, 3)).mean()


def test_a_graft_keeps_the_vehicles_model_and_adds_only_its_encoder_to_the_vehicle(bundle_path, grafted_path):
    before, after = (Bundle.open(each, weights=True).manifest for each in (bundle_path, grafted_path))
    assert before.graphs.items() <= after.graphs.items() and after.weights == before.weights
    new_graphs = {name for name, graph in after.graphs.items() if graph.part in after.vehicle_parts() - before.parts()}
    assert new_graphs == {"large_encoder"}
    measured = Bundle.open(grafted_path).profile.strategies
    assert 0 < measured["large-r1"].bytes < measured["large-r4"].bytes
    assert after.calibration["large-r1"].same_object_iou == 0.7


@pytest.mark.parametrize("name", ["large-r4", "large-jpeg-q75"])
def test_a_batch_gives_each_frame_what_the_cpu_runtime_gives_it(grafted_path, drive, name, monkeypatch):
    monkeypatch.setattr("tandem.bundle.manifest.HEAVY_FLOPS", 0)
    monkeypatch.setenv("TANDEM_RUNTIME", "onnxruntime")
    plain = tandem.load(grafted_path, 1)
    strategy, accelerated = plain.manifest.strategy(name), AcceleratedModel(plain.bundle, torch.device("cpu"))
    payloads = [plain.begin(each.image).encode(strategy) for each in open_source(drive).frames([0, 30, 60])]
    outputs = accelerated.batched(strategy)([plain.coder(name).decode(each) for each in payloads])
    for payload, output in zip(payloads, outputs, strict=True):
        wanted = plain.coder(name).decode(payload)
        for graph in plain.manifest.heavy_graphs(strategy):
            wanted = plain.graph(graph)([wanted])
        assert np.allclose(output, wanted, atol=0.02)
        assert len(accelerated.finish(strategy, payload)) == len(plain.finish(strategy, payload))


def test_an_update_keeps_the_large_tail_that_the_edge_already_holds(grafted_path, drive, drive_labels):
    parent = Bundle.open(grafted_path, weights=True)
    task, job = parent.manifest.task, open_job([str(drive)], TrainSettings(size="320x192"), [drive_labels])
    window = list(examples(job.drives, job.choices[:16], task.width, task.height))
    child = retrain(parent, task, window, [], RetrainSettings(steps=2, batch=4), "drawn", 0)
    strategy = parent.manifest.strategy("large-r2")
    assert child.manifest.origin["update"] == "routine"
    assert child.manifest.tail_id(strategy) == parent.manifest.tail_id(strategy)
