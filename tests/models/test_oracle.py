from pathlib import Path

import pytest
import timm
import torch

from tandem.core.errors import InputError
from tandem.models.folding import fold_norms
from tandem.models.oracle import HuggingFaceOracle
from tandem.scoring.labels import read_labels
from tandem.scoring.precision import ap50
from tandem.sources.inputs import open_source
from tandem.training.settings import DEFAULT_ORACLE

DATA = Path(__file__).parents[3] / "shared" / "data"


@pytest.mark.skipif(not DATA.exists(), reason="needs the real drives in ../shared/data")
def test_the_tuned_oracle_agrees_with_plain_float32_detr():
    oracle, source = HuggingFaceOracle(DEFAULT_ORACLE), open_source(DATA / "drives" / "eth_sunnyday.mp4")
    labels, frames = read_labels(DATA / "oracle_labels" / "eth_sunnyday.json"), list(source.frames([0, 100]))
    scores = ap50([oracle.detect(frame.image) for frame in frames], [labels.truth(source, frame) for frame in frames])
    assert scores["person"] > 0.95
    assert oracle.classes.index("car") == 3


def test_a_folder_with_no_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="Can't load the oracle"):
        HuggingFaceOracle(str(tmp_path))


@pytest.mark.parametrize("name", ["resnet10t", "mobilenetv2_050", "resnetv2_18"])
@torch.no_grad()
def test_folding_removes_norms_and_keeps_the_result(name):
    torch.manual_seed(0)
    network, example = timm.create_model(name), torch.randn(4, 3, 64, 64)
    network.train()(example)  # gives the norms statistics

    def norms():
        return sum(isinstance(each, torch.nn.BatchNorm2d) for each in network.modules())

    before, count = network.eval()(example), norms()
    fold_norms(network, example)
    assert norms() < count and torch.allclose(network(example), before, atol=1e-4)
