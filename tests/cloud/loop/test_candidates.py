"""What a candidate builds on, and what becomes of it."""

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.cloud import labelling, window_labelling, window_learning
from tandem.cloud.learning import learn, training_s
from tandem.cloud.settings import CloudSettings
from tandem.runtime.model import Model
from tandem.storage import retention
from tandem.storage.opening import open_store
from tests.cloud.depot import Depot
from tests.cloud.loop.canned import ids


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


def test_a_single_run_with_nothing_to_do_loads_no_oracle(depot, monkeypatch, bundle_path):
    depot.run(bundle=str(bundle_path))
    depot.run(bundle=str(bundle_path), promote=True)
    assert depot.publisher.current()
    monkeypatch.setattr("tandem.cloud.loop.prepare", None)
    assert depot.run(bundle=str(bundle_path), promote=True).activity == "stopped"


def test_window_with_no_objects_gives_no_candidate(depot, monkeypatch):
    monkeypatch.setattr(window_learning, "learn", learn)
    depot.upload(is_empty=True)
    (window,) = depot.run().windows
    assert window.bundle is None and "show none of these: person, bicycle, car" in window.reason


def test_loop_runs_on_a_bucket(tmp_path, oracle, trainer, s3_url):
    depot = Depot(tmp_path, open_store(s3_url))
    depot.upload(count=6)
    assert [each.bundle for each in depot.run(promote=True, keep_days=3).windows] == ids(depot)
    assert depot.publisher.current() == ids(depot)[1] and len(trainer.materials[1].earlier) == 24
    assert retention.keep_days(depot.store) == 3
