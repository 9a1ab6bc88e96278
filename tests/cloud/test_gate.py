import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from tandem.bundle.folder import Bundle, digest
from tandem.cloud.gate import _roles, judge
from tandem.cloud.gate_settings import GateSettings
from tandem.cloud.gate_verdict import Verdict
from tandem.cloud.learning import Material, learn
from tandem.cloud.samples import Picture
from tandem.cloud.settings import CloudSettings
from tandem.cloud.status import WindowSummary
from tandem.core.answers import Detections
from tandem.core.frame import Frame
from tandem.runtime.model import Model
from tandem.scoring.truth import Truth
from tandem.training.frames import Example
from tests.cloud.tiny_bundles import (
    CARS,
    CLASSES,
    HEIGHT,
    LABELS,
    PEOPLE,
    PLACES,
    SMALL,
    TRUCKS,
    WIDTH,
    bundle,
    with_tail,
)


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

    return outcome_of(monkeypatch, retrain, parent, rival, promoted, refused).verdict


def outcome_of(monkeypatch, retrain, parent, rival, promoted=None, refused=None):
    monkeypatch.setitem(sys.modules, "tandem.training.retraining", SimpleNamespace(retrain=retrain))

    def pictures(examples, held_out):  # as PNG, which keeps the pixels that these bundles read
        png = cv2.imencode(".png", examples[0].frame.image)[1].tobytes()
        return [Picture("", each.frame.index, 0, (WIDTH, HEIGHT), png, each.truth, held_out) for each in examples]

    new = pictures(NEW[:1], False) + pictures(NEW, True)
    material = Material(new, pictures(OLDER, True), [], parent, [rival], None, CLASSES, promoted, refused)
    return learn(material, CloudSettings(store="-", credentials="-", margin=0.12))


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


def test_a_heavy_tail_is_judged_on_fewer_frames_where_there_is_no_gpu():
    settings = LENIENT.model_copy(update={"cpu_tail_frames": 2})
    bundles = with_tail(bundle(), CARS), with_tail(CURRENT), ()
    for on_gpu, share in ((None, 2 / len(NEW)), (Model, 1)):
        result = judge(*bundles, NEW, OLDER, (), settings, on_gpu=on_gpu)
        check = next(each for each in result.checks if each.strategy == "large")
        assert not result.passed and (check.outcome, check.objects) == ("failed", share * result.checks[0].objects)


def test_a_new_trunk_that_hurts_the_large_tail_gives_way_to_a_routine_update(monkeypatch):
    def retrain(_start, _task, _new, _earlier, settings, *_):
        if settings.whole_updates == "never":
            return with_tail(bundle(), update="routine", **{"large tail": "kept."})
        return with_tail(bundle(), CARS, update="whole")

    monkeypatch.setattr("tandem.cloud.learning._on_gpu", lambda _: None)
    outcome = outcome_of(monkeypatch, retrain, with_tail(CURRENT), with_tail(CURRENT))
    assert outcome.verdict.passed and outcome.candidate.manifest.origin["update"] == "routine"
    assert outcome.candidate.manifest.origin["oracle"] == CloudSettings.model_fields["oracle"].default
    summary = WindowSummary(number=1, bundle="b", reason="Why", large_tail=outcome.large_tail)
    assert summary.describe().endswith("Why. The large tail is kept. The gate had refused it on a new trunk.")


def test_a_first_bundle_must_find_something():
    assert verdict(bundle(CARS[:10]), None).passed and not verdict(bundle(CARS), None).passed


def test_a_retrained_encoders_rates_meet_earlier_ones_of_their_size_and_the_widest_its_namesake(bundle_path):
    def with_sizes(sizes, encoder):
        trained = Bundle.open(bundle_path)
        rows = dict(trained.profile.strategies)
        for rate, size in enumerate(sizes, 1):
            rows[f"split1-r{rate}"] = rows[f"split1-r{rate}"].model_copy(update={"bytes": 1, "key_bytes": size})
        part = trained.profile.model_copy(update={"strategies": rows}).model_dump_json().encode()
        graphs = trained.manifest.graphs | {"encoder1": trained.manifest.graphs["encoder1"].model_copy(update=encoder)}
        return Model(trained.changed([part], profile=digest(part), graphs=graphs))

    def rivals(candidate):
        roles = _roles(with_sizes([400, 800, 1600, 3200], {}), candidate)
        return [roles[name].name[-2:] if (name := f"split1-r{rate}") in roles else None for rate in range(1, 5)]

    assert rivals(with_sizes([200, 420, 1500, 2000], {"part": digest(b"other")})) == [None, "r1", "r3", "r4"]
    assert rivals(with_sizes([200, 420, 1500, 2000], {})) == ["r1", "r2", "r3", "r4"]
