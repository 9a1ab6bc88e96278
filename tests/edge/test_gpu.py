import numpy as np
import pytest

from tandem.edge.gpu import WithTensorRt
from tandem.runtime.model import Model
from tests.edge.serving import PATIENCE_S, eventually
from tests.edge.streamed import OneByOne, streamed_bundle
from tests.policy.toy import picture
from tests.runtime.gpu import StandInGpu


class InTorch(OneByOne):
    """Said to be slow for one or two frames, and quick for more."""

    calls = 0

    def __call__(self, inputs):
        self.calls += 1
        return super().__call__(inputs)

    def batch_ms(self, count):
        return 1e6 if count < 3 else 1e-6


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    with StandInGpu(tmp_path, monkeypatch) as stand_in:
        yield stand_in


@pytest.fixture
def start():
    model = Model(streamed_bundle(), 1)
    strategy = model.manifest.strategy("heavy")
    frames = [model.task.prepare(picture(label)) for label in range(3)]
    in_torch = InTorch(model, strategy)
    wanted = in_torch(frames)

    def started():
        graphs = WithTensorRt(in_torch, model, strategy)

        def runs_in(count):
            calls = in_torch.calls
            np.testing.assert_allclose(graphs(frames[:count]), wanted[:count], rtol=0.02)
            return "torch" if in_torch.calls > calls else "tensorrt"

        return graphs, runs_in

    return started


def test_tensorrt_takes_the_batches_that_it_is_quicker_for_once_built_and_until_it_fails(gpu, start, caplog):
    gpu.hold.touch()
    graphs, runs_in = start()
    eventually(gpu.builds)
    assert runs_in(1) == "torch"
    gpu.hold.unlink()
    graphs.builder.join(PATIENCE_S)
    assert [runs_in(count) for count in (1, 2, 3)] == ["tensorrt", "tensorrt", "torch"] and graphs.batch_ms(1) < 1e6
    graphs, runs_in = start()
    graphs.builder.join(PATIENCE_S)
    assert (runs_in(1), gpu.builds()) == ("tensorrt", ["half"])
    gpu.fail("run")
    assert (runs_in(1), graphs.batch_ms(1)) == ("torch", 1e6) and "so torch does" in caplog.text


def test_torch_goes_on_if_the_build_fails(gpu, start, caplog):
    gpu.fail("builder")
    graphs, runs_in = start()
    graphs.builder.join(PATIENCE_S)
    assert runs_in(1) == "torch" and "OutOfMemory" in caplog.text
