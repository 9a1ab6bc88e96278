"""Whether the way to the store leads through the depot's network."""

import json
import shutil
import socket
import subprocess
import time
from typing import Any

from tandem.core.errors import InputError

_HOLDS_S = 1.0


class Depot:
    """Asks the kernel for the route, since a Wi-Fi that is up may still not be the way out."""

    def __init__(self, interface: str, host: str | None) -> None:
        if interface and shutil.which("ip") is None:
            raise InputError("depot_interface needs the program ip. Run: sudo apt-get install iproute2")
        self._interface = interface
        self._host = host  # None for a folder, which goes by the default route
        self._answer = (False, -_HOLDS_S)

    def is_reached(self) -> bool:
        """False whenever it can't be told."""
        if self._interface and time.monotonic() - self._answer[1] >= _HOLDS_S:
            try:
                is_reached = self._ask()
            except (OSError, ValueError, subprocess.SubprocessError):
                is_reached = False
            self._answer = (is_reached, time.monotonic())
        return self._answer[0]

    def _ask(self) -> bool:
        if self._host is None:
            routes = sorted(_routes("show", "default"), key=lambda route: route.get("metric", 0))
        elif _routes("show", "table", "all", "dev", self._interface):  # or no look-up is spent on it
            routes = _routes("get", str(socket.getaddrinfo(self._host, None)[0][4][0]))
        else:
            routes = []
        return bool(routes) and routes[0].get("dev") == self._interface


def _routes(*words: str) -> list[dict[str, Any]]:
    done = subprocess.run(["ip", "-json", "route", *words], capture_output=True, check=True, timeout=10)
    return list(json.loads(done.stdout or "[]"))
