"""A classifier goes through the same fitting, cutting, export and serving as the detector."""

import queue

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import tandem
from tandem.bundle.manifest import IMAGE, TaskSpec
from tandem.core.errors import BundleError, InputError
from tandem.core.frame import Frame
from tandem.edge.server import EdgeServer
from tandem.edge.settings import EdgeSettings
from tandem.models.staged import Block, StagedModel
from tandem.policy.requirements import Requirements
from tandem.runtime.engine import open_engine
from tandem.training.export import ChannelsLast, check_graph
from tandem.training.finishing import finish
from tandem.training.fitting import fit_bottlenecks, fit_exits, new_bottlenecks
from tandem.training.lesson import Batch
from tandem.vehicle.driver import Vehicle
from tandem.vehicle.settings import VehicleSettings

CLASSES = ("blue", "green", "red")


def pictures(random, count):
    """Noise with a square of one colour somewhere, and that colour's number."""
    images, labels = random.integers(0, 100, (count, 32, 32, 3), np.uint8), random.integers(0, 3, count)
    for image, label, (x, y) in zip(images, labels, random.integers(0, 18, (count, 2)), strict=True):
        image[y : y + 14, x : x + 14, label] = 250
    return images, labels


class Colours:
    """Both lesson and exam."""

    truth = "made with the pictures"

    def __init__(self, seed):
        self.pictures, self.labels = pictures(np.random.default_rng(seed), 30)

    def images(self):
        return list(self.pictures)

    def batch(self, random, size):
        images, labels = pictures(random, size)
        return Batch(torch.from_numpy(images), (torch.from_numpy(labels),))

    def loss(self, output, targets):
        return functional.cross_entropy(output.float(), targets[0])

    def divergence(self, output, reference):
        return functional.kl_div(output.float().log_softmax(1), reference.float().softmax(1), reduction="none").sum(1)

    def accuracy(self, answers):
        return float(np.mean([answer.label for answer in answers] == self.labels)), {}

    def accuracy_by_age(self, answers):
        return []

    def marks(self, answers):
        return [(np.array([a.score]), np.array([a.label == b]), 1) for a, b in zip(answers, self.labels, strict=True)]


def stage(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU())


def head(inputs):
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, len(CLASSES)))


@pytest.fixture(scope="module")
def classifier_path(tmp_path_factory):
    torch.manual_seed(0)
    random, lesson = np.random.default_rng(0), Colours(1)
    blocks = {
        "front": Block(stage(3, 8), (IMAGE,)),
        "early": Block(head(8), ("front",)),
        "back": Block(stage(8, 16), ("front",)),
        "late": Block(head(16), ("back",)),
    }
    task = TaskSpec(kind="classify", classes=CLASSES, class_ids=(0, 1, 2), width=32, height=32)
    model = StagedModel(task, blocks, exits=["early", "late"], splits=["front"])
    fit_exits(model, lesson, np.linspace(0, 1, 200), random)
    bottlenecks = new_bottlenecks(model, lesson, random)
    fit_bottlenecks(model, bottlenecks, lesson, np.linspace(0, 1, 60), random)
    path = tmp_path_factory.mktemp("classifier") / "bundle"
    finish(model, bottlenecks, lesson, Colours(2)).save(path)
    return path


def test_each_kind_of_strategy_classifies_unseen_pictures(classifier_path):
    model, unseen = tandem.load(classifier_path), Colours(3)
    for name in ("late", "split1-r3", "jpeg-q75"):
        assert unseen.accuracy([model.run(image, name) for image in unseen.images()])[0] >= 0.9
    profile = model.bundle.profile.strategies
    assert 0 < profile["split1-r1"].bytes < profile["split1-r3"].bytes < 32 * 32 * 3
    assert len(profile["late"].confidence) == len(profile["late"].correctness) == 30


def test_an_edge_server_finishes_a_vehicles_classifications(classifier_path, tmp_path):
    unseen, outcomes, served = Colours(4), queue.Queue(), []
    server = EdgeServer(EdgeSettings(bundle=str(classifier_path), listen="127.0.0.1:0"))
    server.start()
    settings = VehicleSettings(bundle=str(classifier_path), edge=f"127.0.0.1:{server.port}", state_folder=str(tmp_path))
    vehicle = Vehicle(settings, Requirements(strategy="split1-r3", deadline_ms=2000), outcomes.put)
    try:
        for index in range(2000):
            vehicle.submit(Frame(index, unseen.pictures[index % 30]), unseen.labels[index % 30])
            outcome = outcomes.get(timeout=10)
            if outcome.answered_by == "edge":
                served.append(outcome.answer.label == outcome.context)
            if len(served) == 30:
                break
    finally:
        vehicle.close()
        server.stop()
    assert len(served) == 30 and np.mean(served) >= 0.9


def test_detect_names_the_task_of_a_classifier(classifier_path):
    with pytest.raises(InputError, match="classify"):
        tandem.load(classifier_path).detect(Colours(0).pictures[0])


def test_a_graph_that_differs_from_torch_is_refused():
    block, inputs = ChannelsLast(stage(3, 8)), [Colours(0).pictures[:1]]
    onnx, expected = block.onnx("front", [IMAGE], inputs), block.compute(inputs)
    check_graph("front", open_engine(), onnx, inputs, expected)
    with pytest.raises(BundleError, match="front differs from torch"):
        check_graph("front", open_engine(), onnx, inputs, expected * 1.3)
