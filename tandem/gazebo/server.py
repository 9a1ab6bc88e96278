"""Runs Gazebo's server on the town, with no display, and with its transport on loopback."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from tandem.core.errors import InputError
from tandem.gazebo.settings import WorldSettings
from tandem.gazebo.world import write_world
from tandem.launching.description import NodeProcess
from tandem.launching.processes import Launch


def program(folder: str, name: str) -> Path:
    """One of the programs that `make gazebo` installed."""
    path = Path(folder).expanduser().absolute() / "env/bin" / name
    if not os.path.isfile(path):
        raise InputError(f"Gazebo is not in {path.parents[2]}. Run `make gazebo`, or give its folder as folder:=PATH.")
    return path


def on_loopback(inherited: Mapping[str, str]) -> dict[str, str]:
    """The environment, with Gazebo's transport kept to this machine."""
    return {name: value for name, value in inherited.items() if name != "GZ_RELAY"} | {"GZ_IP": "127.0.0.1"}


def conda_environment(folder: str, inherited: Mapping[str, str]) -> dict[str, str]:
    """The environment for `make gazebo`'s programs. Another Gazebo's paths, or ROS's, would shadow its libraries."""
    prefix = program(folder, "gz").parents[1]
    shadowing = ("LD_LIBRARY_PATH", "GZ_CONFIG_PATH", "GZ_SIM_", "GZ_RENDERING_", "PYTHON", "RUBY", "GEM_")
    return {name: value for name, value in on_loopback(inherited).items() if not name.startswith(shadowing)} | {
        "PATH": f"{prefix / 'bin'}{os.pathsep}{inherited.get('PATH', os.defpath)}",
        "CONDA_PREFIX": str(prefix),
        "OGRE2_RESOURCE_PATH": str(prefix / "lib/OGRE-Next"),
    }


@contextlib.contextmanager
def running_town(settings: WorldSettings, environment: Mapping[str, str]) -> Iterator[Launch]:
    """The `gz` on that environment's path, running the town until the block ends."""
    if not (gz := shutil.which("gz", path=environment.get("PATH"))):
        raise InputError("This ROS install has no Gazebo. Install ros_gz, or run `make gazebo` and give ros_gz:=false.")
    with tempfile.TemporaryDirectory(prefix="tandem-town-") as scratch:
        command = [gz, "sim", "-s", "-r", "--headless-rendering", str(write_world(settings, Path(scratch)))]
        with Launch([NodeProcess("gz", command, {**environment, "GZ_SIM_RESOURCE_PATH": scratch})]) as launch:
            yield launch
