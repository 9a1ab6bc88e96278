"""The Fast DDS profile with which a node reads images from a publisher that is on default settings."""

from collections.abc import Mapping
from pathlib import Path

PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_READER, _LOCAL_READER, _PUBLISHER = "image_reader.xml", "image_reader_localhost.xml", "large_images.xml"
_SHARED_MEMORY_BYTES = 512 * 1024  # what Fast DDS gives a publisher by default
_LEAST_SOCKET_BYTES = 4 * 2**20
_ASKED_SOCKET_BYTES = 16 * 2**20  # by the profiles
_OWN_NETWORK = ("FASTDDS_BUILTIN_TRANSPORTS", "ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS")


def socket_limit_bytes() -> int:
    """The largest receive buffer that the kernel grants; 0 if a container hides that."""
    path = Path("/proc/sys/net/core/rmem_max")
    return int(path.read_text()) if path.exists() else 0


def fitted_profile(environment: Mapping[str, str], limit_bytes: int) -> dict[str, str]:
    """What to change in an environment that names the reader's profile, where that would do harm or nothing."""
    path = Path(environment.get(PROFILE, ""))
    if path.name != _READER or path.parts[-3:-1] != ("tandem_ros", "config"):
        return {}
    if limit_bytes < _LEAST_SOCKET_BYTES or any(map(environment.get, _OWN_NETWORK)):
        return {PROFILE: str(path.with_name(_PUBLISHER))}
    has_ranges = environment.get("ROS_DISTRO") != "humble"
    is_local = has_ranges and environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    if is_local or environment.get("ROS_LOCALHOST_ONLY") == "1":
        return {PROFILE: str(path.with_name(_LOCAL_READER))}
    return {}


def safe_frame_bytes(environment: Mapping[str, str], limit_bytes: int) -> int:
    """The largest frame that a best-effort publisher on default settings gets through to a node."""
    if Path(environment.get(PROFILE, "")).name in (_READER, _LOCAL_READER):
        return min(limit_bytes, _ASKED_SOCKET_BYTES)
    return _SHARED_MEMORY_BYTES
