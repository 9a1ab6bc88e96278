from contextlib import ExitStack, closing

import pytest

import tandem
from tests.edge.jobs import Jobs
from tests.edge.streamed import Caller, streamed_bundle


@pytest.fixture
def jobs():
    with closing((made := Jobs()).loop):
        yield made


@pytest.fixture(scope="module")
def streamed(tmp_path_factory):
    """The folder of a bundle with H.264 and a heavy tail."""
    streamed_bundle().save(folder := tmp_path_factory.mktemp("streamed") / "bundle")
    return folder


@pytest.fixture
def caller(streamed):
    """Gives a new vehicle for a server of that bundle."""
    model = tandem.load(streamed, 1)
    with ExitStack() as callers:
        yield lambda server, credentials="": callers.enter_context(closing(Caller(server, model, credentials)))
