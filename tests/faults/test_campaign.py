"""The short form of the fault campaign, and its judge."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.faults.checks import judge
from benchmarks.faults.journal import Journal
from benchmarks.sandbox import UNSHARE
from tests.storage.server import MINIO

TIMED = ("late", "unanswered", "silent", "slow")  # the full run holds to these; here the machine may be overloaded


def test_a_fleet_keeps_its_promises_through_link_faults_and_kills(bundle_path, drive, tmp_path):
    if missing := [each for each in ("unshare", "nsenter", "ip", "openssl", MINIO) if not shutil.which(each)]:
        pytest.skip(f"the campaign needs {missing[0]}")
    if subprocess.run([*UNSHARE, "ip", "tuntap", "add", "mode", "tun"], capture_output=True, check=False).returncode:
        pytest.skip("no namespace with a TUN device can be made here")
    command = [
        sys.executable,
        "-m",
        "benchmarks.faults",
        bundle_path,
        drive,
        "--only",
        "short",
        "--out",
        tmp_path / "out",
    ]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert "| `short` |" in done.stdout, done.stderr
    results = judge(Journal(tmp_path / "out/journal.jsonl"))
    assert not [each for its in results.values() for each in its.faults if each[0] not in TIMED], done.stdout
    short = results["short"]
    assert short.kills.total() == 5 and len(short.recoveries_s) == 4 and len(short.restarts_s) == 1
    assert sum(check == "unanswered" for check, _ in short.faults) < short.frames / 2, done.stdout


def drive_of(tmp_path, answers_s, stall=None):
    """Ten frames from second 1 on. The fifth comes at 1.4, and `answers_s` are its answers."""
    journal = Journal(tmp_path / "journal.jsonl")
    journal.note("scenario", at_s=0, name="any")
    journal.note("seeing", at_s=0.9)
    for number in range(10):
        journal.note("frame", at_s=1 + number / 10, stamp=number)
        for at_s in answers_s if number == 4 else [1.05 + number / 10]:
            journal.note("answer", at_s=at_s, stamp=number)
    if stall:
        journal.note("stall", from_s=stall[0], at_s=stall[1])
    return journal


@pytest.mark.parametrize(
    ("answers_s", "stall", "checks", "stalled"),
    [
        ([1.49], None, [], 0),
        ([1.52], None, ["late"], 0),
        ([1.52], (1.47, 1.48), ["late"], 0),
        ([1.52], (1.2, 1.39), ["late"], 0),
        ([1.52], (1.47, 1.51), [], 1),
        ([], (1.47, 1.51), ["unanswered"], 0),
        ([], (1.39, 1.51), [], 1),
    ],
)
def test_a_stall_excuses_only_the_lateness_that_it_covers(tmp_path, answers_s, stall, checks, stalled):
    found = judge(drive_of(tmp_path, answers_s, stall))["any"]
    assert [check for check, _ in found.faults] == checks and found.stalled_frames == stalled


def test_a_slow_return_to_the_edge_and_a_model_that_ran_too_soon_are_faults(tmp_path):
    journal = drive_of(tmp_path, [1.45])
    journal.note("recovery", at_s=1.15, cause="a blackout")
    journal.note("report", at_s=1.3, stamp=1, by="edge", age_ms=50)  # of a frame from before
    journal.note("report", at_s=3.2, stamp=9, by="edge", age_ms=50)
    journal.note("health", at_s=1, bundle="abcd")
    journal.note("allowed", at_s=2, bundle="abcd")
    assert [check for check, _ in judge(journal)["any"].faults] == ["slow", "model"]
