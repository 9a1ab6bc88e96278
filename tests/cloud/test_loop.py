"""The loop's decisions, with a canned training job. The Ray test of test_service.py trains for real."""

import itertools
import json
import threading
import time
from dataclasses import dataclass, field, replace

import numpy as np
import pytest

from tandem.bundle.folder import Bundle, digest
from tandem.cloud import labelling, loop, provided, window_labelling, window_learning
from tandem.cloud.gate_verdict import ALL, DEFAULT, NEW, Check, Verdict
from tandem.cloud.learning import Material, Outcome, check_detector, learn, training_s
from tandem.cloud.lease import RivalError
from tandem.cloud.ledger import Window
from tandem.cloud.reporting import report_on
from tandem.cloud.settings import CloudSettings
from tandem.cloud.status import read_status
from tandem.core.errors import InputError, TandemError
from tandem.runtime.model import Model
from tandem.storage import retention
from tandem.storage.folder import FolderStore
from tandem.storage.opening import open_store
from tandem.storage.segment import MAX_BYTES
from tandem.storage.store import StoreError
from tandem.updates import known_frame
from tests.cloud.depot import ColourOracle, Depot, segment
from tests.cloud.tiny_bundles import bundle


@dataclass
class Trainer:
    base: Bundle
    passes: bool = True
    meanwhile: list = field(default_factory=list)  # each is called during one training
    materials: list = field(default_factory=list)

    def __call__(self, material, settings):
        self.materials.append(material)
        if self.meanwhile:
            self.meanwhile.pop(0)()
        outcome = "passed" if self.passes else "failed"
        check = Check(frames=NEW, strategy=DEFAULT, subject=ALL, objects=30, outcome=outcome, value=0.5, needed=0.4)
        verdict = Verdict(passed=self.passes, ap50=0.5, current_ap50=None, checks=(check,))
        origin = {"run": str(len(self.materials)), "backbone": settings.backbone}
        return Outcome(self.base.changed(origin=origin), verdict, {})

    @property
    def parents(self):
        return [each.parent and each.parent.id for each in self.materials]


@pytest.fixture
def oracle(monkeypatch):
    oracle = ColourOracle()
    monkeypatch.setattr(labelling, "loaded", lambda _: oracle)
    monkeypatch.setattr(loop, "prepare", lambda _: oracle.classes)
    monkeypatch.setattr(provided, "check_detector", lambda *_: None)
    return oracle


@pytest.fixture(scope="module")
def bundle_path(tmp_path_factory):
    """In place of the trained one, which is slow to store."""
    folder, weights = tmp_path_factory.mktemp("tiny") / "bundle", b"never read"
    tiny = bundle(classes=("person", "car", "bicycle"), shallow=[0])
    tiny.changed([weights], weights=digest(weights)).save(folder)
    return folder


@pytest.fixture(scope="module")
def known(bundle_path):
    return known_frame.record(Model(Bundle.open(bundle_path), threads=1))


@pytest.fixture
def trainer(monkeypatch, bundle_path, known):
    trainer = Trainer(Bundle.open(bundle_path, weights=True))
    monkeypatch.setattr(window_learning, "learn", trainer)
    monkeypatch.setattr(known_frame, "record", lambda _: known)  # every candidate here has the same graphs
    return trainer


@pytest.fixture
def depot(tmp_path, oracle, trainer):
    return Depot(tmp_path)


class Kill(BaseException):
    pass


class FaultyStore(FolderStore):
    def __init__(self, depot, fault):
        super().__init__(depot.store._root)
        self._fault = fault

    def put(self, key, content, pace=None):
        self._fault("put", key)
        super().put(key, content)
        self._fault("written", key)

    def get(self, key, start=0, count=None):
        self._fault("get", key)
        return super().get(key, start, count)


def ids(depot):
    return [each.id for each in depot.publisher.published()]


def test_candidates_build_on_each_other_and_wait_for_a_person(depot, trainer):
    depot.upload(count=6)
    status = depot.run()
    assert [each.bundle for each in status.windows] == ids(depot) and len(ids(depot)) == 2
    assert trainer.parents == [None, ids(depot)[0]]
    assert depot.publisher.current() is None and status.backlog.segments == 0
    assert f"tandem fleet promote FLEET {ids(depot)[1]}" in "\n".join(depot.said)
    assert "against the oracle" in status.describe()


def test_a_refused_candidate_is_kept_where_that_was_asked_for(depot, trainer, tmp_path):
    trainer.passes = False
    depot.upload()
    (window,) = depot.run(candidates=str(tmp_path / "kept")).windows
    assert Bundle.open(tmp_path / "kept" / window.bundle).id == window.bundle and not ids(depot)


def test_training_goes_on_from_the_refused_candidate_until_one_beats_an_imported_parent(depot, trainer, tmp_path):
    imported = trainer.base.changed(weights=None)
    imported.save(tmp_path / "imported")
    for passes, backbone in ((False, "a"), (False, "b"), (False, "b"), (True, "b"), (False, "b")):
        trainer.passes = passes
        depot.upload(count=1)
        windows = depot.run(bundle=str(tmp_path / "imported"), backbone=backbone).windows
    starts = [each.refused and each.refused.id for each in trainer.materials]
    assert starts == [None, None, windows[1].bundle, windows[2].bundle, None]
    assert trainer.parents == [imported.id] * 4 + [windows[3].bundle]
    assert not list(depot.store.entries("loop/refused/"))


def test_refused_candidate_that_learnt_from_forgotten_video_is_not_trained_on(depot, trainer):
    trainer.passes = False
    depot.upload("bus"), depot.run(), depot.upload(), depot.run()
    retention.forget(depot.store, "bus")
    depot.upload(), depot.run()
    assert [bool(each.refused) for each in trainer.materials] == [False, True, False]


def test_only_the_first_window_has_the_first_training_time(depot, trainer):
    trainer.passes = False
    depot.upload(count=6)
    depot.run()
    usual, quick = (CloudSettings.checked(depot.settings(first_training_s=each)) for each in (0, 20))
    assert [training_s(each, quick) for each in trainer.materials] == [20, 300]
    assert training_s(trainer.materials[0], usual) == 300


def test_failed_candidate_is_not_published_and_its_frames_are_replayed_in_their_roles(depot, trainer):
    trainer.passes = False
    depot.upload(count=6)
    assert not any(each.passed for each in depot.run(promote=True).windows) and not ids(depot)
    first, second = (
        {(each.drive, each.index, each.held_out) for each in group}
        for group in (trainer.materials[0].new, trainer.materials[1].earlier)
    )
    assert first == second and len(first) == 24


def test_given_bundle_is_the_first_parent_and_a_rollback_outlasts_a_restart(depot, trainer, bundle_path):
    given = trainer.base.id
    depot.upload()
    depot.run(bundle=str(bundle_path), promote=True)
    assert depot.publisher.current() == ids(depot)[1]
    depot.publisher.rollback()
    depot.publisher.rollback()
    depot.run(bundle=str(bundle_path), promote=True)
    assert depot.publisher.current() is None
    depot.publisher.promote(given)
    depot.upload()
    depot.run(bundle=str(bundle_path))
    assert trainer.parents == [given, given]


def test_candidate_whose_parent_is_revoked_in_mid_training_is_trained_again(depot, trainer):
    depot.upload(count=6)
    trainer.meanwhile = [lambda: None, lambda: depot.publisher.revoke_bundle(ids(depot)[0])]
    depot.run(promote=True)
    assert trainer.parents == [None, ids(depot)[0], None] and len(ids(depot)) == 2


def test_kill_after_any_write_labels_and_publishes_nothing_twice(tmp_path, oracle, trainer):
    for number in itertools.count():
        depot, writes, oracle.calls = Depot(tmp_path / str(number)), itertools.count(), 0
        depot.upload(count=2)
        seen = {"dead": False, "parts": 0}

        def die(action, key, writes=writes, number=number, seen=seen):
            is_step = action == "written" and "status" not in key and "/parts/" not in key and "claims" not in key
            if seen["dead"] or (is_step and next(writes) == number):
                seen["dead"] = True
                raise Kill

        try:
            depot.run(FaultyStore(depot, die), promote=True)
        except Kill:
            depot.store.delete(each.key for each in depot.store.entries("loop/claims/"))
        status = depot.run(promote=True)
        assert oracle.calls == len(depot.pictures()) == 20
        assert [each.bundle for each in status.windows] == ids(depot) == [depot.publisher.current()]
        if not seen["dead"]:
            break
    assert number > 8


def test_bad_segments_are_set_aside_and_named(depot, oracle, monkeypatch):
    (damaged,) = depot.upload(count=1, content=segment(0)[:-99])
    (huge,) = depot.upload(count=1, content=bytes(MAX_BYTES + 1))
    (crashing,), (unreadable,), good = depot.upload(count=1), depot.upload(count=1), depot.upload()
    depot.store.put("uploads/van/notes.txt", b"no segment")

    def label(content, part, *others):
        if part.name == crashing:
            raise MemoryError
        return labelling.label_segment(content, part, *others)

    def refuse(action, key):
        if key == unreadable.upload_key:
            raise StoreError("Access denied.")

    monkeypatch.setattr(window_labelling, "label_segment", label)
    status = depot.run(FaultyStore(depot, refuse), window_s=14)
    reasons = depot.report(1).set_aside
    assert [
        word in reasons[name.upload_key]
        for name, word in (
            (damaged, "cut off"),
            (huge, "over 64 MB"),
            (crashing, "MemoryError"),
            (unreadable, "denied"),
        )
    ] == [True] * 4
    assert [each.name for each in depot.samples()] == good
    assert status.set_aside == 4 and status.windows[0].passed


def test_labelling_jobs_carry_only_what_the_students_default_strategy_needs(depot, trainer, monkeypatch, bundle_path):
    students = []
    monkeypatch.setattr(
        window_labelling, "label_segment", lambda *given: students.append(given[4]) or labelling.label_segment(*given)
    )
    depot.upload(count=1)
    depot.run(bundle=str(bundle_path))
    manifest = trainer.base.manifest
    assert set(students[0].parts) == {manifest.profile, manifest.graphs["deep"].part}
    assert "car" in Model(students[0], threads=1).detect(np.full((288, 512, 3), 200, np.uint8)).names


def test_oracle_that_never_runs_stops_the_loop_and_blames_no_segment(depot, monkeypatch):
    depot.upload()
    monkeypatch.setattr(loop, "prepare", lambda _: 1 / 0)
    with pytest.raises(TandemError, match="oracle can't run"):
        depot.run()
    assert read_status(depot.store).backlog.segments == 3


def test_wrong_backbone_is_refused_before_any_window_is_taken(depot, monkeypatch):
    monkeypatch.setattr(provided, "check_detector", check_detector)
    depot.upload()
    with pytest.raises(InputError, match="backbone no_such_net"):
        depot.run(backbone="no_such_net")
    assert read_status(depot.store).backlog.segments == 3


@pytest.mark.parametrize("fault", [InputError("The download failed."), MemoryError("The download failed.")])
def test_training_that_fails_through_no_fault_of_the_window_keeps_it_for_the_next_run(depot, trainer, fault):
    def fail():
        raise fault

    depot.upload(count=4)
    trainer.meanwhile = [fail] * 3
    with pytest.raises(TandemError, match="download failed"):
        depot.run()
    assert not read_status(depot.store).windows
    trainer.meanwhile = []
    assert [each.passed for each in depot.run().windows] == [True, True]


def test_human_set_with_none_of_the_models_classes_is_refused(depot, drive, drive_labels, tmp_path):
    content = json.loads(drive_labels.read_text())
    content["categories"] = [{**each, "name": f"Klasse {each['id']}"} for each in content["categories"]]
    (tmp_path / "other.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match="mark Klasse 1, Klasse 3, and the model detects person, bicycle, car"):
        depot.run(human=str(drive), human_labels=str(tmp_path / "other.json"))


def test_later_bundle_is_announced_once_and_its_candidates_face_the_promoted_one(depot, trainer, tmp_path):
    depot.upload(count=1)
    depot.run(promote=True)
    later = trainer.base.changed(origin={"run": "later"})
    later.save(tmp_path / "later")
    depot.run(bundle=str(tmp_path / "later"), promote=True)
    assert depot.publisher.current() == ids(depot)[0]
    depot.upload(count=1)
    depot.run(bundle=str(tmp_path / "later"))
    assert sum(f"Published {later.id}, which the next candidates build on" in each for each in depot.said) == 1
    assert trainer.parents[1] == later.id and trainer.materials[1].promoted.id == ids(depot)[0]


def test_store_that_fails_every_third_call_costs_nothing(depot, oracle, trainer):
    calls = itertools.count()

    def fail(action, key):
        if action != "written" and next(calls) % 3 == 0:
            raise StoreError("Slow down.")

    depot.upload()
    assert depot.run(FaultyStore(depot, fail)).windows[0].passed
    assert oracle.calls == 24 and len(trainer.materials) == 1


def until(condition):
    deadline_s = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


@pytest.fixture
def serve():
    running = []

    def serve(service):
        running.append((service, threading.Thread(target=service.run)))
        running[-1][1].start()
        until(lambda: service.chores.status.activity.startswith("waiting"))
        return service

    yield serve
    for service, thread in running:
        service.stop()
        thread.join()


def test_service_outlasts_an_outage_and_takes_a_short_window_after_the_longest_wait(depot, serve):
    down = threading.Event()

    def fail(action, key):
        if down.is_set():
            raise StoreError("No route.")

    service = serve(depot.loop(FaultyStore(depot, fail), once=False, longest_wait_s=0.3))
    down.set()
    until(lambda: service.chores.fault == "No route.")
    depot.upload(count=1)
    down.clear()
    until(lambda: service.chores.status.windows and not service.chores.fault)
    assert depot.report(1).vehicles["van"].segments == 1


def test_second_cloud_is_refused_and_the_first_goes_on(depot, serve):
    first = serve(depot.loop(once=False, lease_s=2))
    with pytest.raises(RivalError, match="Another cloud"):
        depot.run(lease_s=600)
    depot.upload()
    until(lambda: first.chores.status.windows)


def test_waiting_service_expires_video_and_renews_signatures(depot, serve, bundle_path):
    serve(depot.loop(once=False, upkeep_s=0.05, window_s=600, bundle=str(bundle_path)))
    signed = {each.key for each in depot.store.entries("releases/") if each.key.endswith("timestamp.json")}
    depot.upload()
    depot.store.delete(signed)
    retention.keep_days(depot.store, 0.01)
    until(lambda: not list(depot.store.entries("uploads/")))
    until(lambda: signed and signed <= {each.key for each in depot.store.entries("releases/")})


def test_forget_in_mid_labelling_leaves_no_sample(depot, trainer):
    first, *rest = depot.upload()

    def forget(action, key):
        if action == "put" and key.startswith(first.sample_key("")):
            retention.forget(depot.store, "van", first.start_ms, first.start_ms)

    depot.run(FaultyStore(depot, forget))
    assert [each.name for each in depot.samples()] == rest
    assert first.upload_key not in {each.drive for each in trainer.materials[0].new}


def test_forget_in_mid_training_discards_the_candidate(depot, trainer):
    depot.upload("van"), depot.upload("bus")
    trainer.meanwhile = [lambda: retention.forget(depot.store, "bus")]
    depot.run(window_s=12)
    vehicles = [{each.drive.split("/")[1] for each in material.new} for material in trainer.materials]
    assert vehicles == [{"van", "bus"}, {"van"}]
    assert [depot.publisher.fetch(each).manifest.origin["run"] for each in ids(depot)] == ["2"]


def test_revoked_vehicle_is_neither_labelled_nor_replayed(depot, trainer):
    depot.upload("stolen")
    depot.run()
    depot.publisher.revoke_vehicles(["stolen"])
    depot.upload("stolen"), depot.upload("van")
    assert len(depot.run().windows) == 2
    assert list(depot.report(2).vehicles) == ["van"] and not trainer.materials[1].earlier


def test_window_with_no_objects_gives_no_candidate(depot, monkeypatch):
    monkeypatch.setattr(window_learning, "learn", learn)
    depot.upload(is_empty=True)
    (window,) = depot.run().windows
    assert window.bundle is None and "show none of these: person, bicycle, car" in window.reason


def test_long_backlog_skips_the_oldest_of_the_busiest_vehicle_and_says_so(depot, caplog):
    depot.upload("bus", count=1)
    busy = depot.upload("van", count=8)
    status = depot.run(backlog_hours=6 / 3600)
    assert status.skipped.segments == 6 and "skipping the oldest 12 s of video in 6 segments from van" in caplog.text
    assert "behind" in caplog.text and "Skipped, to catch up, from van" in depot.report(1).describe()
    assert [each.name for each in depot.samples() if each.name.vehicle == "van"] == busy[-2:]


def test_spent_budget_leaves_a_backlog_across_restarts(depot):
    depot.upload(count=6)
    for _ in range(2):
        status = depot.run(day_share=0.01)
        assert len(status.windows) == 1 and status.backlog.video_s == 6 and status.spent_s > 0
    assert "compute budget is spent" in depot.said[-1]


def test_labelling_stops_when_its_time_is_up(depot, oracle):
    depot.upload()
    depot.run(labelling_s=1e-6, sampler="density")
    assert oracle.calls == 4 and depot.report(1).cut_short == 3


def test_drives_to_replay_and_the_human_set_reach_every_window_and_not_the_store(depot, trainer, drive, drive_labels):
    depot.upload()
    depot.run(replay=str(drive), replay_frames=40, human=str(drive), human_labels=str(drive_labels))
    (material,) = trainer.materials
    assert len(material.earlier) == 20 and all(len(each.truth.boxes) == 2 for each in material.earlier)
    held_out, training = ([each.index for each in material.earlier if each.held_out == kind] for kind in (True, False))
    assert min(held_out) > max(training) + 1
    assert len(material.human) == 90 and len(depot.pictures()) == 24


def test_class_that_the_oracle_lacks_needs_a_drive_to_replay(depot, oracle, bundle_path):
    oracle.classes = ("person",)
    with pytest.raises(InputError, match=r"detects car, bicycle, which the oracle doesn't know.*--replay"):
        depot.run(bundle=str(bundle_path))
    assert not ids(depot)


def test_candidate_that_unlearnt_such_a_class_fails_whatever_the_gate_says(trainer):
    material = Material([], [], [], None, [], None, ())
    outcome = replace(
        trainer(material, CloudSettings(store="-", credentials="-")), agreement={"cone": 0.2, "buggy": None}
    )
    report = report_on(Window(number=1, parts=[], skipped={}), material, outcome, 0)
    assert not report.summary.passed and "cone" in report.summary.reason
    assert "buggy, which the oracle doesn't know, is not judged" in report.gate


def test_loop_runs_on_a_bucket(tmp_path, oracle, trainer, s3_url):
    depot = Depot(tmp_path, open_store(s3_url))
    depot.upload(count=6)
    assert [each.bundle for each in depot.run(promote=True, keep_days=3).windows] == ids(depot)
    assert depot.publisher.current() == ids(depot)[1] and len(trainer.materials[1].earlier) == 24
    assert retention.keep_days(depot.store) == 3


def test_poll_reads_no_upload_and_no_sample(depot):
    depot.upload()
    depot.run()
    read = []
    depot.run(FaultyStore(depot, lambda _, key: read.append(key)))
    assert read and not [key for key in read if key.startswith(("uploads/", "samples/"))]
