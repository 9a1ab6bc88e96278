"""A drive, a real bundle and an S3 server. The first two are kept in pytest's cache until `--cache-clear`."""

import os
import secrets
import subprocess
import sys

import pytest

from tests.storage.server import MINIO, S3Server
from tests.synthetic import write_drive


def cached_drive(config):
    video = config.cache.mkdir("tandem") / "drive.mp4"
    if not video.with_suffix(".json").exists():
        write_drive(video, video.with_suffix(".json"))
    return video


def cached_bundle(drive):
    out = drive.with_name("bundle")
    if not out.exists():
        options = ["--labels", drive.with_suffix(".json"), "--out", out, "--minutes", "1", "--size", "320x192"]
        subprocess.run([sys.executable, "-m", "tandem", "train", drive, *options], check=True)
    return out


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Training is bounded by the clock, so it has the machine to itself. After that each worker has one core."""
    cached_bundle(cached_drive(config))
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def drive(request):
    return cached_drive(request.config)


@pytest.fixture(scope="session")
def drive_labels(drive):
    return drive.with_suffix(".json")


@pytest.fixture(scope="session")
def bundle_path(drive):
    return cached_bundle(drive)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not MINIO.exists():
        pytest.skip("MinIO is not in .servers; .ci/run installs it")
    with S3Server(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def s3_url(s3_server, monkeypatch):
    """A store in a new bucket. Its keys, and no others, are in the environment."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    bucket = f"test-{secrets.token_hex(4)}"
    s3_server.client.create_bucket(Bucket=bucket)
    return f"{s3_server.endpoint}/{bucket}/fleet"
