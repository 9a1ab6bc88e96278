import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tandem.bundle.folder import Bundle
from tandem.core.errors import InputError
from tandem.demo.plan import Plan
from tandem.sources.inputs import open_source


def demo(folder, *arguments):
    command = [sys.executable, "-m", "tandem", "demo", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=400, check=False)


def plan(count, fps):
    return Plan.of(SimpleNamespace(name="drive.mp4", fps=fps, count=lambda: count))


def test_the_demo_plays_through_a_cut_and_leaves_a_video_and_a_summary(tmp_path, drive, bundle_path):
    result = demo(tmp_path, drive, "--bundle", bundle_path, "--json", "counts.json")
    assert result.returncode == 0, result.stderr
    counts, out = json.loads((tmp_path / "counts.json").read_text()), tmp_path / "tandem-demo"
    assert counts["frames"] == Plan.of(open_source(drive)).playback.frames == open_source(out / "demo.mp4").count()
    # A busy machine may drop a frame for a newer one. During the cut, only the vehicle can answer.
    assert counts["frames"] >= counts["answered"] > counts["frames"] / 2
    assert counts["from_edge"] < counts["answered"]
    assert [each["bundle"] for each in counts["updates"]] == [Bundle.open(bundle_path).id]
    summary = (out / "summary.txt").read_text()
    assert summary in result.stdout
    assert "held to its first exit, exit1" in summary
    assert all(phase in summary for phase in ("before the cut", "link cut", "after the cut"))
    assert "Traceback" not in (out / "nodes.log").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs a video"),
        (["missing.mp4"], "missing.mp4 doesn't exist"),
        (["{drive}", "--bundle", "missing"], "missing is not a bundle"),
        (["{drive}", "--json", "."], "is a folder"),
        (["{drive}", "--minutes", "0"], "Bad setting minutes"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(tmp_path, drive, arguments, message):
    result = demo(tmp_path, *(each.format(drive=drive) for each in arguments))
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_a_short_drive_is_looped_and_says_so():
    short = plan(354, 14.0)
    assert (short.playback.first_frame, short.playback.frames, short.cut) == (248, 182, range(56, 98))
    assert "frames 248 to 353" in short.describe()
    assert "looped" in short.describe()


def test_a_long_fast_drive_is_slowed_and_cut_short():
    long = plan(100_000, 60.0)
    assert (long.playback.fps, long.playback.frames) == (30, 600)
    assert "its own rate is 60" in long.describe()
    assert "looped" not in long.describe()


@pytest.mark.parametrize(("count", "fault"), [(None, "live camera"), (3, "has 3")])
def test_what_cannot_be_split_is_refused(count, fault):
    with pytest.raises(InputError, match=fault):
        plan(count, 30.0)
