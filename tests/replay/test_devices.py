import json

import pytest
from typer.testing import CliRunner

from tandem.bundle.folder import Bundle
from tandem.cli.main import app
from tandem.core.errors import InputError
from tandem.replay.devices import times_for


@pytest.fixture(scope="module")
def bundle(bundle_path):
    return Bundle.open(bundle_path)


@pytest.fixture(scope="module")
def files(bundle_path, tmp_path_factory):
    files = {side: tmp_path_factory.mktemp("times") / f"{side}.json" for side in ("vehicle", "edge")}
    options = [each for side, file in files.items() for each in (f"--measure-{side}", str(file))]
    assert CliRunner().invoke(app, ["info", str(bundle_path), *options]).exit_code == 0
    return files


@pytest.mark.parametrize("side", ["vehicle", "edge"])
def test_times_that_info_measured_serve_a_replay_elsewhere(bundle, files, side):
    times = times_for(side, str(files[side]), bundle)
    assert times.ms == json.loads(files[side].read_text())["ms"] and times.timing.origin == "measured"
    assert times.ms.keys() == times_for(side, "bundle", bundle).ms.keys()


def test_times_of_the_other_side_or_of_another_network_are_refused(bundle, files, bundle_path):
    wider = bundle.changed(task=bundle.manifest.task.model_copy(update={"width": 640}))
    for name, given, said in [
        (files["edge"], bundle, "the edge's, and not the vehicle's"),
        (files["vehicle"], wider, "for another network"),
        (bundle_path / "manifest.json", bundle, "not a file of times"),
        ("orin", bundle, "Give bundle, here, orin-nano"),
    ]:
        with pytest.raises(InputError, match=said):
            times_for("vehicle", str(name), given)


def test_the_orin_says_that_it_is_an_estimate(bundle):
    timing = times_for("vehicle", "orin-nano", bundle).timing
    assert timing.origin == "estimate" and "has not run on an Orin" in timing.description


def test_an_h100_changes_only_the_heavy_tails(bundle):
    graphs = bundle.manifest.graphs
    heavy = bundle.changed(graphs=graphs | {"decoder1": graphs["decoder1"].model_copy(update={"flops": 10**10})})
    profiled, on_gpu = (times_for("edge", name, heavy).ms for name in ("bundle", "h100"))
    changed = {name for name in profiled if on_gpu[name] != profiled[name]}
    assert changed == {each.name for each in heavy.manifest.strategies if heavy.manifest.heavy_graphs(each)}
    assert all(on_gpu[name] == 4.1 for name in changed)
