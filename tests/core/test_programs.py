import subprocess
import sys

from tandem.core.programs import module_command


def test_a_child_gets_its_arguments_and_no_module_from_the_current_folder(tmp_path, monkeypatch):
    (library := tmp_path / "it's \N{SNOWMAN}").mkdir()
    (library / "child.py").write_text("import random, sys; print(__name__, sys.argv[1:])")
    (tmp_path / "random.py").write_text("raise SystemExit('a script of the user ran')")
    monkeypatch.setattr("sys.path", [str(library), *filter(None, sys.path)])
    ended = subprocess.run([*module_command("child"), "a b"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ended.stdout == "__main__ ['a b']\n"
