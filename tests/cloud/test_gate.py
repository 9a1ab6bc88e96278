"""The bundles here are real, and read their boxes off the picture: each copy has the faults that a test gives it."""

import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import Graph, Manifest, TaskSpec
from tandem.bundle.profile import Profile, StrategyProfile
from tandem.cloud.gate import Verdict, judge
from tandem.cloud.gate_settings import GateSettings
from tandem.cloud.learning import Material, learn
from tandem.cloud.samples import Picture
from tandem.cloud.settings import CloudSettings
from tandem.core.answers import Detections
from tandem.core.frame import Frame
from tandem.core.strategy import Strategy
from tandem.scoring.truth import Truth
from tandem.training.frames import Example

WIDTH, HEIGHT = 512, 288
# Every place where an object can be. The top left pixels of a frame say which are taken.
KINDS = ["car"] * 40 + ["person"] * 40 + ["small person"] * 8 + ["truck"] * 8
PLACES = np.array(
    [
        [n % 24 * 21, n // 24 * 70, n % 24 * 21 + 20, n // 24 * 70 + (20 if kind == "small person" else 60)]
        for n, kind in enumerate(KINDS)
    ],
    np.float32,
)
CARS, PEOPLE, SMALL, TRUCKS = range(40), range(40, 80), range(80, 88), range(88, 96)
CLASSES = ("person", "car", "truck")
LABELS = np.array([CLASSES.index(kind.split()[-1]) for kind in KINDS])


def graph(missed, classes):
    gains = np.zeros((1, len(KINDS), len(classes) + 4), np.float32)
    gains[0, np.arange(len(KINDS)), LABELS] = 0.1
    gains[0, list(missed)] = 0
    offsets = np.concatenate([np.full((len(KINDS), len(classes)), -10, np.float32), PLACES], 1)[None]
    constants = {"from": np.zeros(4, np.int64), "to": np.array([1, 1, len(KINDS), 1]), "gains": gains}
    constants |= {"offsets": offsets, "shape": np.array([1, len(KINDS), 1])}
    nodes = [
        helper.make_node("Cast", ["image"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Slice", ["floats", "from", "to"], ["corner"]),
        helper.make_node("Reshape", ["corner", "shape"], ["taken"]),
        helper.make_node("Mul", ["taken", "gains"], ["raised"]),
        helper.make_node("Add", ["raised", "offsets"], ["boxes"]),
    ]
    given = helper.make_tensor_value_info("image", TensorProto.UINT8, [1, HEIGHT, WIDTH, 3])
    result = helper.make_tensor_value_info("boxes", TensorProto.FLOAT, gains.shape)
    tensors = [numpy_helper.from_array(each, name) for name, each in constants.items()]
    network = helper.make_graph(nodes, "reader", [given], [result], tensors)
    return helper.make_model(network, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def bundle(missed=(), classes=CLASSES, **others):
    """Its default strategy misses those places, and each other strategy its own."""
    parts = {name: graph(each, classes) for name, each in {"deep": missed, **others}.items()}
    costs = {"bytes": 0, "vehicle_flops": 0, "edge_flops": 0, "vehicle_ms": 0, "edge_ms": 0}
    rows = {name: StrategyProfile(accuracy=float(name == "deep"), **costs) for name in parts}
    profile = Profile(strategies=rows, step_ms={}, frames=1, truth="", device="").model_dump_json().encode()
    manifest = Manifest(
        task=TaskSpec(kind="detect", classes=classes, class_ids=tuple(range(len(classes))), width=WIDTH, height=HEIGHT),
        graphs={name: Graph(part=digest(part), inputs=("image",)) for name, part in parts.items()},
        codecs={},
        strategies=tuple(Strategy(name, "local", name) for name in parts),
        profile=digest(profile),
    )
    return Bundle.of(manifest, {digest(each): each for each in (profile, *parts.values())})


def frames(places, count=8, classes=CLASSES):
    image, places = np.zeros((HEIGHT, WIDTH, 3), np.uint8), list(places)
    image[0, places, 0] = 200
    boxes = Detections(PLACES[places], np.ones(len(places), np.float32), LABELS[places], classes)
    return [Example(0, Frame(n, image), Truth(boxes, np.zeros(len(places), bool)), True) for n in range(count)]


NEW, OLDER = frames(CARS[:20]), frames([*CARS[20:], *PEOPLE, *SMALL, *TRUCKS])
LENIENT = GateSettings(margin=0.12)  # leaves room for a whole rare class in the overall figure
CURRENT = bundle(CARS[:10])


def verdict(candidate, current=CURRENT, earlier=(), new=NEW, older=OLDER, human=(), settings=LENIENT):
    return judge(candidate, current, earlier, new, older, human, settings)


def failures(result):
    assert not result.passed
    return {(each.frames, each.strategy, each.subject) for each in result.checks if each.outcome == "failed"}


def test_a_better_candidate_passes_and_the_report_says_what_was_not_judged():
    result = verdict(bundle())
    assert result.passed and (result.ap50, result.current_ap50) == pytest.approx((1, 0.5), abs=0.01)
    assert "human labels, default strategy, all classes: not judged (0 objects" in result.describe()
    assert Verdict.model_validate_json(result.model_dump_json()) == result


def test_a_candidate_that_is_only_as_good_is_refused():
    assert failures(verdict(bundle(CARS[10:20]))) == {("new window", "default", "all classes")}


def test_beating_a_weak_parent_is_not_enough_to_replace_the_promoted_bundle():
    promoted = bundle(CARS[:2])
    result = judge(bundle(CARS[:5]), CURRENT, [], NEW, [], [], LENIENT, promoted=promoted)
    assert failures(result) == {("new window", "default", "all classes")} and promoted.id in result.reason()
    assert result.current_ap50 == pytest.approx(0.5, abs=0.01)
    assert judge(bundle(), CURRENT, [], NEW, [], [], LENIENT, promoted=promoted).passed


def test_a_new_window_with_too_few_objects_passes_nothing():
    result = verdict(bundle(), new=frames(CARS[:2]))
    assert failures(result) == set() and "not judged (16 objects" in result.reason()
    assert not verdict(bundle(), new=[]).passed


def test_small_losses_cannot_add_up_because_the_best_earlier_bundle_is_the_mark():
    current, candidate = bundle([*CARS[:10], *PEOPLE[:2]]), bundle(PEOPLE[:4])
    assert verdict(candidate, current, settings=GateSettings()).passed
    result = verdict(candidate, current, earlier=[CURRENT], settings=GateSettings())
    assert failures(result) == {("older windows", "default", "all classes")} and CURRENT.id in result.reason()


def test_a_few_older_frames_refuse_only_a_loss_that_they_can_show():
    few, strict = frames(PEOPLE, count=2), GateSettings()
    assert verdict(bundle(PEOPLE[:2]), older=few, settings=strict).passed
    overall = {("older windows", "default", "all classes")}
    assert failures(verdict(bundle(PEOPLE[:4]), older=few, settings=strict)) == overall
    assert failures(verdict(bundle(PEOPLE[:2]), older=frames(PEOPLE, count=40), settings=strict)) == overall


@pytest.mark.parametrize(("lost", "subject"), [(TRUCKS, "truck"), (SMALL, "recall of small people")])
def test_losing_a_rare_kind_blocks_but_noise_in_it_does_not(lost, subject):
    assert ("older windows", "default", subject) in failures(verdict(bundle(lost)))
    assert verdict(bundle(lost[:2])).passed


def test_a_class_with_too_few_objects_is_not_judged():
    result = verdict(bundle(TRUCKS), older=frames([*PEOPLE, TRUCKS[0]]))
    assert result.passed and "truck: not judged (8 objects" in result.describe()


def test_a_broken_strategy_blocks_though_the_default_is_better():
    result = verdict(bundle(shallow=PEOPLE), bundle(CARS[:10], shallow=()))
    assert {strategy for _, strategy, _ in failures(result)} == {"shallow"}


def test_human_labels_are_judged_under_their_own_class_names():
    human = frames(PEOPLE, classes=("Pedestrian", "Van", "Lorry"))
    assert ("human labels", "default", "person") in failures(verdict(bundle(PEOPLE), older=[], human=human))


def test_an_imported_parent_with_other_classes_and_strategies_is_a_rival_like_any():
    imported = bundle(CARS[:10], classes=("pedestrian", "Car", "lorry", "zebra"), its_own=())
    result = verdict(bundle(), imported)
    assert result.passed and result.current_ap50 == pytest.approx(0.5, abs=0.01)
    assert "its_own strategy, all classes: not judged" in result.describe()
    assert ("older windows", "default", "truck") in failures(verdict(bundle(TRUCKS), imported))


def learnt(monkeypatch, candidate, parent, rival, promoted=None, refused=None):
    """The verdict that the loop's job gives, if its training makes that candidate."""

    def retrain(start, _task, _new, _earlier, settings, *_):
        assert (start, settings.whole_updates) == ((refused, "always") if refused else (parent, "auto"))
        return candidate

    monkeypatch.setitem(sys.modules, "tandem.training.retraining", SimpleNamespace(retrain=retrain))

    def pictures(examples, held_out):  # as PNG, which keeps the pixels that these bundles read
        png = cv2.imencode(".png", examples[0].frame.image)[1].tobytes()
        return [Picture("", each.frame.index, 0, (WIDTH, HEIGHT), png, each.truth, held_out) for each in examples]

    new = pictures(NEW[:1], False) + pictures(NEW, True)
    material = Material(new, pictures(OLDER, True), [], parent, [rival], None, CLASSES, promoted, refused)
    return learn(material, CloudSettings(store="-", credentials="-", margin=0.12)).verdict


def test_the_loop_judges_a_class_that_the_parent_has_lost(monkeypatch):
    fewer = ("person", "car", "boat")
    result = learnt(monkeypatch, bundle(classes=fewer), bundle(CARS[:10], classes=fewer), CURRENT)
    assert ("older windows", "default", "truck") in failures(result)


def test_the_loop_judges_against_the_promoted_bundle(monkeypatch):
    candidate, good = bundle(CARS[:5]), bundle()
    assert learnt(monkeypatch, candidate, CURRENT, good).passed
    assert not learnt(monkeypatch, candidate, CURRENT, good, promoted=good).passed


def test_the_loop_trains_on_from_a_refused_candidate_and_judges_against_the_parent(monkeypatch):
    result = learnt(monkeypatch, bundle(CARS[:12]), CURRENT, CURRENT, refused=bundle(CARS[:18]))
    assert not result.passed and CURRENT.id in result.reason()


def test_a_first_bundle_must_find_something():
    assert verdict(bundle(CARS[:10]), None).passed and not verdict(bundle(CARS), None).passed
