import re
import subprocess
import sys
from pathlib import Path

from benchmarks.__main__ import run
from benchmarks.plan import STEPS, Step

SOURCE = Path(__file__).parents[1]


def benchmarks(*arguments):
    command = [sys.executable, "-m", "benchmarks", *map(str, arguments)]
    return subprocess.run(command, cwd=SOURCE, capture_output=True, text=True, check=False)


def test_one_command_runs_every_benchmark_that_the_docs_name():
    named = {
        name for page in SOURCE.glob("docs/*.md") for name in re.findall(r"-m (benchmarks\.\w+)", page.read_text())
    }
    planned = {step.command.split()[0] for steps in STEPS.values() for step in steps}
    assert named <= planned
    assert all((SOURCE / "docs" / page).is_file() for page in STEPS)


def test_a_benchmark_that_lacks_its_input_is_named_and_the_others_figures_are_kept(tmp_path):
    (tmp_path / "tracking.txt").write_text("MOTA 62.7\n")
    result = benchmarks(tmp_path, "--out", tmp_path, "--only", "coding", "tracking")
    assert result.returncode == 1 and f"coding failed: it needs {tmp_path / 'mixed'}." in result.stderr
    assert "MOTA 62.7" in (tmp_path / "figures.md").read_text()


def test_what_a_failed_benchmark_printed_is_kept_and_it_is_run_again(tmp_path):
    paths, file = {"out": tmp_path, "data": tmp_path}, tmp_path / "figures.json"
    step = Step("check", "json.tool --json-lines {data}/figures.json")
    file.write_text("62.7\nbroken\n")
    assert run(step, paths, quick=False) == "it ended with status 1"
    assert "62.7" in (tmp_path / "check.failed.txt").read_text() and not (tmp_path / "check.txt").exists()
    file.write_text("59.3\n")
    assert run(step, paths, quick=False) is None
    assert "59.3" in (tmp_path / "check.txt").read_text() and not (tmp_path / "check.failed.txt").exists()
