"""Where ROS packages are installed, and the environment that their nodes need."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from tandem.core.errors import InputError

PACKAGE = "tandem_ros"
_INDEX = "share/ament_index/resource_index/packages"


def package_prefix(package: str) -> Path:
    """The folder whose `lib` and `share` hold a package: this Python environment, or else a sourced workspace."""
    for prefix in (sys.prefix, *_paths(os.environ, "AMENT_PREFIX_PATH")):
        if os.path.isfile(Path(prefix, _INDEX, package)):
            return Path(prefix)
    raise InputError(
        f"The ROS package {package} is not installed. Source the workspace that colcon built it in, "
        "or on x86-64 install Tandem with pip in a virtual environment."
    )


def package_share(package: str) -> Path:
    """The folder of a package's launch and configuration files."""
    return package_prefix(package) / "share" / package


def node_environment(prefix: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    """The environment for a node that is installed under `prefix`. Its `python3` is the one that runs now."""
    environment = dict(inherited)
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *_paths(inherited, "PATH")])
    if prefix == Path(sys.prefix):
        # A node that pip built runs on the ROS wheels, and the libraries of a sourced ROS would shadow them.
        others = [each for each in _paths(inherited, "AMENT_PREFIX_PATH") if Path(each) != prefix]
        for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
            kept = [path for path in _paths(inherited, name) if not any(map(Path(path).is_relative_to, others))]
            environment[name] = os.pathsep.join(kept)
        environment["AMENT_PREFIX_PATH"] = str(prefix)
    return environment


def _paths(environment: Mapping[str, str], name: str) -> list[str]:
    return [each for each in environment.get(name, "").split(os.pathsep) if each]
