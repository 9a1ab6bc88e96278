"""The vehicle's network namespace, and the one link between it and the servers', which is the campaign's own."""

import fcntl
import itertools
import json
import os
import struct
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks.faults.journal import Journal
from benchmarks.faults.relay import Conditions
from benchmarks.sandbox import run

SERVERS = "192.0.2.1"  # of a range for documentation
_FIXED = "169.254.77.1/32"  # without an address that stays, DDS finds no node that started under an earlier one
_TUNSETIFF, _PLAIN_TUN = 0x400454CA, 0x1001


class Network:
    """`in_vehicle` goes before a command that should run there."""

    def __init__(self, folder: Path, journal: Journal, seed: int) -> None:
        (place := folder / "vehicle.net").touch()
        run("unshare", f"--net={place}", "ip", "link", "set", "lo", "up")
        self.in_vehicle = ["nsenter", f"--net={place}"]
        run(*self.in_vehicle, "ip", "address", "add", _FIXED, "dev", "lo")
        devices = [_tun("modem"), _tun("tower")]
        run("ip", "address", "add", f"{SERVERS}/24", "dev", "tower")
        run("ip", "link", "set", "dev", "tower", "up")
        run("ip", "link", "set", "dev", "modem", "netns", place)
        run(*self.in_vehicle, "ip", "link", "set", "dev", "modem", "up")
        self._hosts = itertools.cycle(range(2, 255))
        self.change_address()
        self._journal = journal
        command = [sys.executable, "-m", f"{__package__}.relay", journal.path, *map(str, [seed, *devices])]
        self._relay = subprocess.Popen(
            command, bufsize=0, stdin=subprocess.PIPE, pass_fds=devices, start_new_session=True
        )

    def set(self, **changes: float) -> None:
        """Makes the link a good one but for those conditions."""
        self._relay.stdin.write(json.dumps(asdict(Conditions(**changes))).encode() + b"\n")
        self._journal.note("link", **changes)

    def change_address(self) -> None:
        """Gives the vehicle another address, as a modem that attaches again gets."""
        script = f"ip address flush dev modem && ip address add 192.0.2.{next(self._hosts)}/24 dev modem"
        run(*self.in_vehicle, "sh", "-c", script)


def _tun(name: str) -> int:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", name.encode(), _PLAIN_TUN))
    return device
