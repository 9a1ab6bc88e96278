"""Output files that are whole or absent."""

import errno
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tandem.core.errors import InputError
from tandem.sources.bag_files import is_bag_file

_OWN_DESCRIPTOR = re.compile(r"/dev/std(?P<name>out|err)|/(dev|proc/self)/fd/(?P<number>\d+)")


def check_output(path: Path, *inputs: str | Path | None) -> None:
    """Refuses a place that can't be written, or that is one of the `inputs` or a part of a bundle or bag there."""
    target = _real(path)
    if target.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file.")
    for each in (_real(each) for each in inputs if each):
        is_in_bundle = target == each / "manifest.json" or target.parent == each / "parts"
        is_in_bag = target.parent in (each, each.parent) and is_bag_file(target) and target.exists()
        if is_in_bundle or is_in_bag or (target.exists() and each.exists() and target.samefile(each)):
            raise InputError(f"Writing {path} would destroy the input {each}. Name another file.")
    if _OWN_DESCRIPTOR.fullmatch(str(path)) and target.exists():  # it is open already, whoever owns the file
        return
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"The output {path} is read-only. Name another file.")
    folder = _nearest_existing(target)
    if not _is_stream(path) and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Can't write {path}: {folder} is not a folder that you may write in.")


def check_report_and_json(report: Path | None, json_file: Path | None, *inputs: str | Path | None) -> None:
    """The same for those of the two options that are given, which must differ."""
    for each in filter(None, (report, json_file)):
        check_output(each, *inputs)
    if report and json_file and _real(report) == _real(json_file):
        raise InputError(f"--report and --json are both {report}. Name two files.")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A scratch file to write, which becomes `path` if the block ends without an error."""
    check_output(path)
    if _is_stream(path):
        yield path
        return
    if own := _OWN_DESCRIPTOR.fullmatch(str(path)):  # the shell has opened a file there, perhaps to add to it
        descriptor = int(own["number"] or (1 if own["name"] == "out" else 2))
        with tempfile.NamedTemporaryFile() as whole, open(descriptor, "wb", closefd=False) as stream:
            yield Path(whole.name)
            shutil.copyfileobj(whole, stream)
        return
    target = _real(path)
    with tempfile.TemporaryDirectory(prefix=".tandem-", dir=_nearest_existing(target)) as scratch:
        try:
            yield (file := Path(scratch, target.name))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise InputError(f"Can't write {path}: {error.strerror}. Make room, or name another disk.") from error
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)


def write_json(path: Path, content: object) -> None:
    """Writes a JSON document, whole or not at all."""
    with staged(path) as file:
        file.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 (Path's own two methods can raise)


def _nearest_existing(path: Path) -> Path:
    return next(each for each in path.parents if each.exists())


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()
