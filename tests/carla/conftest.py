import pytest


@pytest.fixture
def server(monkeypatch):
    from tests.carla import stand_in

    monkeypatch.setattr("carla.Client", stand_in.Client)
    monkeypatch.setattr(stand_in.Client, "_server", stand_in.Server())
    return stand_in.Client._server
