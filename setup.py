"""The pip build. It runs the CMakeLists.txt that colcon runs, against the ROS wheels; colcon doesn't read this file."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from setuptools import Command, Distribution, find_packages, setup

ROOT = Path(__file__).resolve().parent
SITE_PACKAGES = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
HAS_ROS_WHEELS = platform.machine() == "x86_64"


class RosDistribution(Distribution):
    """Holds compiled messages where there are ROS wheels, and the Python sources alone elsewhere."""

    def has_data_files(self) -> bool:
        """Whether `InstallRosPackages` runs."""
        return HAS_ROS_WHEELS

    has_data = has_data_files  # the name that an editable install asks by
    has_ext_modules = has_data_files  # tags the wheel with its Python version and platform


class InstallRosPackages(Command):
    """Builds the ROS packages into the wheel's data, so that the environment's root becomes their ament prefix."""

    def initialize_options(self) -> None:
        """Setuptools says where the data goes."""
        self.install_dir = ""

    def finalize_options(self) -> None:
        """An editable install has set the folder by now; any other leaves it to the `install` command."""
        self.install_dir = self.install_dir or self.get_finalized_command("install").install_data

    def get_outputs(self) -> list[str]:
        """Nothing: a wheel records whatever is in the folder."""
        return []

    def run(self) -> None:
        """Builds in a new folder each time, since a CMake cache would name pip's last, deleted, build environment."""
        # Not sys.prefix: pip puts a build's requirements under a prefix of their own.
        ros = Path(str(distribution("ros-jazzy-rclpy").locate_file(""))).parents[2]
        environment = os.environ | {"AMENT_PREFIX_PATH": str(ros), "CMAKE_PREFIX_PATH": str(ros)}
        with tempfile.TemporaryDirectory() as scratch:
            prefix = Path(scratch, "prefix")
            options = {
                "BUILD_TESTING": "OFF",
                "CMAKE_INSTALL_PREFIX": prefix,
                "CMAKE_PROJECT_INCLUDE": ROOT / "pip_build/forget_builder_paths.cmake",
                "CMAKE_C_FLAGS": "-O1",  # C converts each message to and from Python; the C++ is little but glue
                "INSTALL_PYTHON_SOURCES": "OFF",
                "PYTHON_INSTALL_DIR": SITE_PACKAGES,
                "Python3_EXECUTABLE": sys.executable,
            }
            defines = [f"-D{name}={value}" for name, value in options.items()]
            for number, source in enumerate((ROOT / "pip_build/vision_msgs", ROOT)):
                build = Path(scratch, f"build{number}")
                configure = ["cmake", "-S", source, "-B", build, "-GNinja", "-Wno-dev", *defines]
                subprocess.run(configure, env=environment, check=True)
                subprocess.run(["cmake", "--build", build, "--target", "install/strip"], env=environment, check=True)
            unwanted = shutil.ignore_patterns("*.c", "*.egg-info", "__pycache__")
            shutil.copytree(prefix, self.install_dir, ignore=unwanted, dirs_exist_ok=True)


setup(
    distclass=RosDistribution,
    cmdclass={"install_data": InstallRosPackages},
    packages=[*find_packages(include=["tandem", "tandem.*"]), "tandem_nodes", "tandem_nodes.wiring"],
    package_dir={"tandem": "tandem", "tandem_nodes": "nodes"},
)
