import numpy as np
import pytest

from tandem.core.answers import Detections
from tandem.training.labelling import Labeller
from tests.synthetic import scene


class CountingOracle:
    classes = ("car",)

    def __init__(self, name):
        self.id, self.calls = name, 0

    def detect(self, image):
        self.calls += 1
        return Detections(np.float32([[0, 0, image.mean(), 9]]), np.float32([0.9]), np.int64([0]), self.classes)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_a_picture_is_labelled_once_for_each_oracle():
    first, second = CountingOracle("a"), CountingOracle("b")
    fresh, cached = Labeller(first).label(scene(0)[0]), Labeller(first).label(scene(0)[0])
    assert first.calls == 1 and np.array_equal(fresh.xyxy, cached.xyxy) and cached.names == ["car"]
    Labeller(first).label(scene(1)[0])
    Labeller(second).label(scene(0)[0])
    assert (first.calls, second.calls) == (2, 1)


@pytest.mark.parametrize("kept_bytes", [0, 3, 200])
def test_an_entry_that_was_cut_off_is_made_again(tmp_path, kept_bytes):
    labeller = Labeller(CountingOracle("a"))
    labeller.label(scene(0)[0])
    (entry,) = tmp_path.rglob("*.npz")
    entry.write_bytes(entry.read_bytes()[:kept_bytes])
    assert len(labeller.label(scene(0)[0])) == 1 and labeller.oracle.calls == 2
