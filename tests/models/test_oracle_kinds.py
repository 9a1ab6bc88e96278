import numpy as np
import pytest
import safetensors.torch
import torch
import torchvision
import transformers

from tandem.core.errors import InputError
from tandem.core.frame import Frame
from tandem.importing.costs import with_costs
from tandem.importing.settings import ImportSettings
from tandem.importing.wrapping import wrapped
from tandem.models.oracle import open_oracle
from tandem.training.labelling import Labeller
from tests.importing import graphs
from tests.synthetic import scene

RCNN = "fasterrcnn_mobilenet_v3_large_320_fpn"


def true_names(oracle):
    truth = Labeller(oracle, cache=False).truth(Frame(0, graphs.picture()))
    return truth.boxes[~truth.ignored].names


def test_a_yolos_boxes_are_true_at_a_lower_score_than_detrs_or_at_the_users(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    path = graphs.yolov8(tmp_path / "m.onnx")  # a car at 0.8, and a person at 0.6
    assert true_names(str(path)) == true_names(str(tmp_path)) == ["car", "person"]
    assert true_names(f"{path}@0.7") == ["car"] and true_names(f"{path}@.9") == []
    assert open_oracle(f"{path}@0.7").id != open_oracle(str(path)).id
    assert not (tmp_path / "cache").exists()
    with pytest.raises(InputError, match="sure score is 70"):
        open_oracle(f"{path}@70")


def test_an_imported_bundle_is_an_oracle(tmp_path):
    path = graphs.yolov8(tmp_path / "m.onnx", metadata={})
    with_costs(wrapped(path, ImportSettings(classes="cone,cart,dog"))).save(tmp_path / "bundle")
    assert true_names(str(tmp_path / "bundle")) == ["cart", "cone"]


@torch.no_grad()
def test_faster_rcnn_from_a_file_gives_torchvisions_boxes(tmp_path):
    torch.manual_seed(0)
    model = torchvision.models.get_model(RCNN, weights_backbone=None, num_classes=3).eval()
    torch.save({"model": model.state_dict(), "epoch": 3}, tmp_path / "rcnn_320.pth")
    with pytest.raises(InputError, match=r"has 2 classes.*classes\.txt"):
        open_oracle(str(tmp_path))
    (tmp_path / "classes.txt").write_text("cone\ncart\n")
    oracle, image = open_oracle(f"{tmp_path}@0.3"), scene(0)[0]
    (expected,) = model([torch.from_numpy(image[..., ::-1].copy()).permute(2, 0, 1) / 255])
    found = oracle.detect(image)
    assert oracle.classes == ("N/A", "cone", "cart") and len(found) == len(expected["boxes"]) > 0
    np.testing.assert_allclose(found.xyxy[:5], expected["boxes"][:5], atol=0.1)
    safetensors.torch.save_file(model.state_dict(), tmp_path / "w.safetensors")
    assert open_oracle(f"{RCNN}:{tmp_path / 'w.safetensors'}@0.3").id == oracle.id
    with pytest.raises(InputError, match=r"holds rcnn_320\.pth, w\.safetensors"):
        open_oracle(str(tmp_path))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_code_in_a_file_of_weights_is_never_run(tmp_path):
    torch.save({"model": Trap(tmp_path / "ran")}, tmp_path / "best.pt")
    with pytest.raises(InputError, match="never loaded"):
        open_oracle(str(tmp_path / "best.pt"))
    assert not (tmp_path / "ran").exists()


@torch.no_grad()
def test_an_rt_detr_from_a_folder_is_sure_of_what_scores_above_a_half(tmp_path):
    torch.manual_seed(0)
    backbone = transformers.RTDetrResNetConfig(
        embedding_size=8, hidden_sizes=[8, 16, 16, 16], depths=[1] * 4, layer_type="basic", out_indices=[2, 3, 4]
    )
    widths = dict.fromkeys(("d_model", "encoder_hidden_dim", "encoder_ffn_dim", "decoder_ffn_dim"), 32)
    channels = {"encoder_in_channels": [16] * 3, "decoder_in_channels": [32] * 3}
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        decoder_layers=1,
        num_queries=10,
        id2label={0: "cone", 1: "cart"},
        **widths,
        **channels,
    )
    model = transformers.RTDetrForObjectDetection(config)
    model.model.decoder.class_embed[-1].weight.zero_()
    model.model.decoder.class_embed[-1].bias.copy_(torch.logit(torch.tensor([0.6, 0.3])))
    model.half().save_pretrained(tmp_path)
    transformers.RTDetrImageProcessor(size={"height": 128, "width": 128}).save_pretrained(tmp_path)
    found = open_oracle(str(tmp_path)).detect(scene(0)[0])
    assert set(found[found.scores > 0.9].names) == {"cone"}
