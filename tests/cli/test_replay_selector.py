"""`tandem replay --selector`."""

import json
import sys

from tests.cli.test_replay_command import SHORT
from tests.cli.test_scoring_commands import run  # noqa: F401
from tests.policy.own_selectors import EXAMPLE, SCRIPTED, save_example

# ruff: noqa: F811


def test_the_pages_example_gets_a_row_and_a_broken_selector_a_note(
    run, tmp_path, drive, drive_labels, bundle_path, monkeypatch
):
    save_example(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.delitem(sys.modules, "twice_a_second", raising=False)
    given = ["replay", drive, "--bundle", bundle_path, "--trace", "steady", "--labels", drive_labels, *SHORT]
    assert "Can't import the selector absent:Mine" in run(*given, "--selector", "absent:Mine", fails=True)

    run(*given, "--selector", EXAMPLE, "--selector", SCRIPTED, "--selectors", "auto,tandem", "--json", "out.json")
    found = json.loads((tmp_path / "out.json").read_text())
    rows = found["selectors"]
    assert rows[EXAMPLE]["bytes_per_frame"] > 0 and len(rows[EXAMPLE]["strategy_shares"]) == 2
    assert rows[SCRIPTED]["streaming_ap50"] == rows["auto"]["streaming_ap50"] == rows["tandem"]["streaming_ap50"]
    assert [note for note in found["notes"] if "auto stands in" in note] == [found["notes"][0]]
    assert SCRIPTED in found["notes"][0]
