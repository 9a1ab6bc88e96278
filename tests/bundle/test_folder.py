import json
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tandem.bundle.folder import Bundle, read_part
from tandem.bundle.manifest import Calibration, content_id
from tandem.bundle.profile import Profile
from tandem.core.errors import BundleError


@pytest.fixture
def folder(bundle_path, tmp_path):
    return shutil.copytree(bundle_path, tmp_path / "bundle")


def rewrite(folder, change):
    """Changes the manifest and gives it a matching id, as a faulty writer would."""
    content = json.loads((folder / "manifest.json").read_text())
    version, _ = content.pop("format"), content.pop("id")
    change(content)
    (folder / "manifest.json").write_text(json.dumps({"format": version, "id": content_id(content), **content}))


def test_a_manifest_that_an_editor_saved_again_is_the_same_bundle(folder):
    before = Bundle.open(folder)
    text = json.dumps(json.loads((folder / "manifest.json").read_text()), indent=4).replace("\n", "\r\n")
    (folder / "manifest.json").write_text(text, encoding="utf-8-sig", newline="")
    assert Bundle.open(folder) == before


def test_a_manifest_whose_keys_were_sorted_is_the_same_bundle(folder):
    before = Bundle.open(folder).manifest
    (folder / "manifest.json").write_text(
        json.dumps(json.loads((folder / "manifest.json").read_text()), sort_keys=True)
    )
    after = Bundle.open(folder).manifest
    for strategy in before.strategies[3:]:
        assert after.vehicle_steps(strategy) == before.vehicle_steps(strategy)
        assert after.tail_id(strategy) == before.tail_id(strategy)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder, part: part.unlink(), "is missing"),
        (lambda folder, part: part.write_bytes(part.read_bytes()[:-1]), "checksum"),
        (lambda folder, part: (folder / "manifest.json").unlink(), "no manifest.json"),
        (lambda folder, part: (folder / "manifest.json").write_text('{"format": 1, "ta'), "not JSON"),
        (lambda folder, part: (folder / "manifest.json").write_text("[" * 100_000), "damaged"),
        (lambda folder, part: (folder / "manifest.json").write_text('{"format": 2}'), "format 2"),
        (lambda folder, part: (folder / "manifest.json").write_text('{"format": 1, "id": "0"}'), "match its id"),
        (lambda folder, part: rewrite(folder, lambda m: m["graphs"].pop("stage2")), "reads stage2"),
        (lambda folder, part: rewrite(folder, lambda m: m["graphs"]["stage2"].update(inputs=["exit3"])), "itself"),
        (lambda folder, part: rewrite(folder, lambda m: m["graphs"]["exit1"].update(part="../../x")), "exit1.part"),
        (lambda folder, part: rewrite(folder, lambda m: m["codecs"].clear()), "isn't there"),
    ],
)
def test_a_damaged_bundle_is_refused_with_its_cause(folder, damage, cause):
    damage(folder, folder / "parts" / Bundle.open(folder).manifest.graphs["stage1"].part)
    with pytest.raises(BundleError, match=cause):
        Bundle.open(folder)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 1, exclude_max=True), st.binary(min_size=1, max_size=4))
def test_a_corrupted_manifest_never_opens_as_another_bundle(bundle_path, folder, place, noise):
    text = (bundle_path / "manifest.json").read_bytes()
    offset = int(place * len(text))
    (folder / "manifest.json").write_bytes(text[:offset] + noise + text[offset + len(noise) :])
    try:
        opened = Bundle.open(folder)
    except BundleError:
        return
    assert opened == Bundle.open(bundle_path)


def test_a_vehicle_needs_no_training_weights(folder):
    weights = Bundle.open(folder).manifest.weights
    assert read_part(folder, weights)
    (folder / "parts" / weights).unlink()
    assert Bundle.open(folder).manifest.weights == weights


def test_saving_over_a_bundle_keeps_the_old_one_beside_it(folder):
    old = Bundle.open(folder)
    new = old.changed(origin={"note": "new"})
    new.save(folder)
    assert Bundle.open(folder).id == new.id != old.id
    assert Bundle.open(folder.with_name("bundle.previous")).id == old.id


def test_saving_never_touches_a_folder_with_other_files(folder):
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(BundleError, match="more than a bundle"):
        Bundle.open(folder).save(folder)
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_tail_keeps_its_id_until_something_that_the_edge_runs_changes(bundle_path):
    bundle = Bundle.open(bundle_path)
    manifest, split = bundle.manifest, bundle.manifest.strategy("split2-r1")
    new_exit = bundle.changed(graphs={**manifest.graphs, "exit1": manifest.graphs["exit2"]})
    new_scores = bundle.changed(calibration={split.name: Calibration(bias=9)})
    assert new_exit.manifest.tail_id(split) == manifest.tail_id(split) != new_scores.manifest.tail_id(split)


def test_a_name_with_half_a_character_is_refused(folder):
    rewrite(folder, lambda content: content["task"]["classes"].__setitem__(0, "\ud800"))
    with pytest.raises(BundleError, match="damaged"):
        Bundle.open(folder)


def test_a_profile_is_stored_though_its_label_file_has_a_name_that_is_not_unicode():
    profile = Profile(strategies={}, step_ms={}, frames=1, truth="the labels in v\udce9lo.json", device="")
    assert Profile.model_validate_json(profile.model_dump_json()).truth == "the labels in v?lo.json"
