import pytest

from tests.updates.fleets import Fleet


@pytest.fixture(autouse=True)
def _quick_to_compile(monkeypatch):
    monkeypatch.setenv("TANDEM_RUNTIME", "onnxruntime")


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)
