from pathlib import Path

import pytest

from tandem.launching.prefixes import PACKAGE, package_share
from tandem.launching.transport import PROFILE, fitted_profile, safe_frame_bytes

LOCAL = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
LARGE = 4 * 2**20


@pytest.mark.parametrize(
    ("environment", "limit_bytes", "name"),
    [
        ({}, LARGE, "image_reader.xml"),
        ({}, 212_992, "large_images.xml"),
        (LOCAL, LARGE, "image_reader_localhost.xml"),
        (LOCAL | {"ROS_STATIC_PEERS": "base"}, LARGE, "large_images.xml"),
        (LOCAL | {"ROS_DISTRO": "humble"}, LARGE, "image_reader.xml"),
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "1"}, LARGE, "image_reader_localhost.xml"),
    ],
)
def test_the_readers_profile_fits_the_kernel_and_the_reach_of_discovery(environment, limit_bytes, name):
    environment = environment | {PROFILE: str(package_share(PACKAGE) / "config/image_reader.xml")}
    environment |= fitted_profile(environment, limit_bytes)
    assert Path(environment[PROFILE]).name == name
    assert Path(environment[PROFILE]).exists()
    assert (safe_frame_bytes(environment, limit_bytes) >= 1280 * 720 * 4) == (name != "large_images.xml")


def test_a_users_own_profile_stays():
    assert fitted_profile(LOCAL | {PROFILE: "/etc/image_reader.xml"}, 0) == {}
