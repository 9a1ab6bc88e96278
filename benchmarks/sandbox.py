"""Namespaces with no route out. The kernel removes them, their mounts and their processes when the program ends."""

import os
import subprocess
import sys
from pathlib import Path

_INSIDE = "TANDEM_IN_SANDBOX"
UNSHARE = ["unshare", "--user", "--map-root-user", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]


def run(*words: object) -> None:
    """Runs a command that must work."""
    subprocess.run(list(map(str, words)), check=True)


def enter() -> None:
    """Starts this program again in new namespaces, and returns there."""
    if _INSIDE not in os.environ:
        # The first process of a namespace must reap orphans, which a shell does.
        command = [*UNSHARE, "sh", "-c", '"$@"; exit $?', "sh", sys.executable, *sys.orig_argv[1:]]
        os.execvpe(command[0], command, os.environ | {_INSIDE: "1"})
    run("ip", "link", "set", "lo", "up")
    disk(Path("/dev/shm"), 1000)  # killed nodes leave DDS's shared memory behind


def disk(folder: Path, size_mb: int) -> Path:
    """Mounts an empty disk."""
    folder.mkdir(exist_ok=True)
    run("mount", "-t", "tmpfs", "-o", f"size={size_mb}m", "tmpfs", folder)
    return folder


def children(parent: int) -> dict[int, str]:
    """The command line of each live child."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, its_parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if int(its_parent) == parent and state != "Z":
                found[int(folder.name)] = (folder / "cmdline").read_text()
        except OSError:  # it has just ended
            continue
    return found
