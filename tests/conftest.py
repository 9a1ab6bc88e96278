"""A drive and a real bundle for every test. They are kept in pytest's cache; `--cache-clear` makes them afresh."""

import subprocess
import sys

import pytest

from tests.synthetic import write_drive


@pytest.fixture(scope="session")
def drive(request):
    video = request.config.cache.mkdir("tandem") / "drive.mp4"
    if not video.with_suffix(".json").exists():
        write_drive(video, video.with_suffix(".json"))
    return video


@pytest.fixture(scope="session")
def drive_labels(drive):
    return drive.with_suffix(".json")


@pytest.fixture(scope="session")
def bundle_path(drive, drive_labels):
    out = drive.with_name("bundle")
    if not out.exists():
        options = ["--labels", drive_labels, "--out", out, "--minutes", "1", "--size", "320x192"]
        subprocess.run([sys.executable, "-m", "tandem", "train", drive, *options], check=True)
    return out
