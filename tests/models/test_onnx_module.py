import numpy as np
import onnx
import pytest
import torch
from torch import nn

from tandem.bundle.folder import Bundle
from tandem.core.errors import BundleError
from tandem.models.onnx_module import OnnxModule
from tandem.runtime.engine import open_engine
from tandem.runtime.model import Model
from tandem.sources.inputs import open_source
from tandem.training.export import ChannelsLast


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.linear = nn.Conv2d(3, 8, 3, 2, 1), nn.LayerNorm(8), nn.Linear(8, 6)

    def forward(self, image):
        features = nn.functional.max_pool2d(self.conv(image.flip(1)[:, :, 1:-1]).relu(), 3, 1, 1)
        tokens = self.norm(features.reshape(1, 8, 20).transpose(1, 2))
        left, right = self.linear((tokens @ tokens.transpose(1, 2)).softmax(-1) @ tokens).split(3, -1)
        return torch.cat([left.sigmoid().log(), right[..., [2, 0]].abs()], -1)


def test_a_graph_for_one_frame_gives_torchs_results_and_gradients_for_a_batch():
    torch.manual_seed(0)
    block, images = ChannelsLast(Mixed()), torch.randn(3, 10, 10, 3, requires_grad=True)
    module = OnnxModule(onnx.load_from_string(block.onnx("out", ["image"], [images[:1].detach().numpy()])))
    (found,), wanted = module(images), torch.cat([block(each[None]) for each in images])
    assert torch.allclose(found, wanted, atol=1e-5)
    assert torch.allclose(*(torch.autograd.grad(each.sum(), images)[0] for each in (found, wanted)), atol=1e-4)


def test_a_bundles_graphs_give_what_onnx_runtime_gives(bundle_path, drive):
    model = Model(Bundle.open(bundle_path), engine=open_engine(1, "onnxruntime"))
    inference = model.begin(next(open_source(drive).frames()).image)
    for name, graph in model.manifest.graphs.items():
        module = OnnxModule(onnx.load_from_string(model.bundle.parts[graph.part]))
        (found,) = module(*(torch.from_numpy(inference.tensor(each)).float() for each in graph.inputs))
        wanted = inference.tensor(name)
        share = 0.15 if graph.precision == "int8" else 1e-3  # a level that rounds the other way spreads
        assert np.linalg.norm(found.numpy() - wanted) < share * np.linalg.norm(wanted), name


def test_an_unknown_operator_is_named():
    graph = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) {y = Tan(x)}'
    )
    with pytest.raises(BundleError, match="uses Tan"):
        OnnxModule(graph)
