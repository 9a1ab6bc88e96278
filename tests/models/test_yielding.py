import secrets
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
import torch

from tandem.models import yielding
from tandem.models.yielding import LoadSign, yield_to_edge
from tests.edge.serving import eventually


@pytest.fixture
def rest_after(monkeypatch):
    """Gives the seconds that training rests after a step of so many, on a GPU and a clock that are made up."""
    clock, gpu = SimpleNamespace(now_s=0.0), secrets.token_hex(8)

    def sleep(seconds):
        clock.now_s += seconds + 1e-9

    def rest_after(step_s):
        yield_to_edge()
        clock.now_s = start_s = clock.now_s + step_s
        yield_to_edge()
        return clock.now_s - start_s

    monkeypatch.setattr(yielding, "time", SimpleNamespace(monotonic=lambda: clock.now_s, sleep=sleep))
    monkeypatch.setattr(yielding, "gpu_id", lambda: gpu)
    monkeypatch.setattr(yielding, "_PERIOD_S", 0.05)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    return rest_after


def test_training_rests_while_the_edge_is_under_load_and_never_for_long(rest_after):
    with closing(LoadSign(yielding.gpu_id())) as sign:
        assert rest_after(0.1) == 0
        eventually(lambda: sign.add(1000) or rest_after(0.1) == pytest.approx(0.9))
        eventually(lambda: sign.add(1000) or rest_after(60) == pytest.approx(2))
        eventually(lambda: rest_after(0.1) == 0)


def test_an_edge_on_another_gpu_holds_nothing_up(rest_after):
    with closing(LoadSign(other := secrets.token_hex(8))) as sign:
        eventually(lambda: sign.add(1000) or yielding._is_shown(other))
        assert rest_after(0.1) == 0


def test_with_no_gpu_in_use_nothing_is_looked_at(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(time, "sleep", pytest.fail)
    monkeypatch.setattr(yielding, "gpu_id", pytest.fail)
    yield_to_edge()
