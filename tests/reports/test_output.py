import errno
import json
import os
from pathlib import Path

import pytest

from tandem.core.errors import InputError
from tandem.reports.output import check_output, staged, write_json


def test_an_input_is_recognised_under_any_name(tmp_path):
    (drive := tmp_path / "drive.mp4").touch()
    (tmp_path / "soft.mp4").symlink_to(drive)
    (tmp_path / "hard.mp4").hardlink_to(drive)
    for name in ("drive.mp4", "soft.mp4", "hard.mp4", "new/../drive.mp4"):
        with pytest.raises(InputError, match="would destroy the input"):
            check_output(tmp_path / name, None, str(drive))


def test_a_place_that_cannot_hold_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is a folder"):
        check_output(tmp_path)
    with pytest.raises(InputError, match="not a folder"):
        check_output(tmp_path / "file/deeper/a.json")


def test_a_full_disk_names_the_output_and_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match=r"a\.json: No space left"), staged(tmp_path / "new/a.json"):
        raise OSError(errno.ENOSPC, "No space left")
    assert not list(tmp_path.iterdir())


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link.json").symlink_to("real.json")
    write_json(tmp_path / "link.json", [1])
    assert json.loads((tmp_path / "real.json").read_text()) == [1]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_json(pipe, [1])
        assert json.load(reader) == [1]
    assert pipe.is_fifo()


def test_a_file_that_the_shell_opened_is_added_to_and_not_replaced(tmp_path):
    with (log := tmp_path / "log").open("wb", buffering=0) as file:
        file.write(b"earlier\n")
        write_json(Path(f"/dev/fd/{file.fileno()}"), {})
        file.write(b"later\n")
    assert log.read_text() == "earlier\n{}\nlater\n"
