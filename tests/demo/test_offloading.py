from dataclasses import replace

import cv2
import numpy as np
import pytest

from tandem.bundle.folder import Bundle
from tandem.demo.offloading import write_report
from tandem.demo.plan import Plan
from tandem.demo.settings import DemoSettings
from tandem.scoring.labels import read_labels
from tandem.sources.inputs import open_source
from tandem.training.frames import Example
from tests.reports.test_page import Parsed


@pytest.fixture
def report(tmp_path, drive, bundle_path, monkeypatch):
    """Writes the report from those labelled frames, with an oracle that can't be had."""
    monkeypatch.setattr("tandem.demo.offloading._RUN_S", 2.0)
    source, settings = open_source(drive), DemoSettings(oracle="missing.onnx")
    path, bundle = tmp_path / "report.html", Bundle.open(bundle_path)
    return lambda unseen: write_report(path, source, bundle, Plan.of(source), unseen, settings)


@pytest.fixture(scope="module")
def halved(drive, drive_labels):
    """As the demo labels a large drive: at a smaller size."""
    source, labels, examples = open_source(drive), read_labels(drive_labels), []
    for frame in source.frames(Plan.of(source).unseen[:10]):
        truth, small = labels.truth(source, frame), cv2.resize(frame.image, None, fx=0.5, fy=0.5)
        truth = replace(truth, boxes=truth.boxes.scaled(0.5, 0.5))
        examples.append(Example(0, replace(frame, image=small), truth, True))
    return examples


def test_the_labels_that_the_demo_has_serve_the_report(report, tmp_path, halved):
    assert "Offloading" in report(halved)
    texts = Parsed(tmp_path / "report.html").texts
    assert float(texts[texts.index("exit3 (alone)") + 1]) > 30


def test_the_summary_says_why_there_is_no_report(report, tmp_path, halved):
    empty = [replace(each, truth=replace(each.truth, ignored=np.ones(2, bool))) for each in halved]
    assert "no report on offloading. The truth for frames" in report(empty)
    assert "missing.onnx" in report([])
    assert not list(tmp_path.iterdir())
