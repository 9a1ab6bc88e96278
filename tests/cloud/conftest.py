import os

import pytest


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """These tests cut no power, and make thousands of small durable writes."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
