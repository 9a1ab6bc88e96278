"""A server's address, and whether it is on this machine."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass

from tandem.core.errors import InputError

MAX_EDGES = 8
_ADDRESS = re.compile(
    r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<host>[A-Za-z0-9][\w.-]{0,252})):(?P<port>\d{1,5})", re.ASCII
)


@dataclass(frozen=True, slots=True)
class Address:
    """A host and a port."""

    host: ipaddress.IPv4Address | ipaddress.IPv6Address | str
    port: int

    @classmethod
    def parse(cls, text: str, setting: str) -> Address:
        """The address in a setting's text; InputError if it isn't HOST:PORT."""
        fault = InputError(f"{setting} is {text!r}. Give HOST:PORT, such as 127.0.0.1:7750 or [::1]:7750.")
        match = _ADDRESS.fullmatch(text)
        if match is None or int(match["port"]) > 65535:
            raise fault
        host, port = match["ipv6"] or match["host"], int(match["port"])
        try:
            # No resolver gets a say in where `localhost` is, since loopback needs no TLS.
            return cls(ipaddress.ip_address("127.0.0.1" if host.lower() == "localhost" else host), port)
        except ValueError:
            if match["ipv6"]:
                raise fault from None
            return cls(host, port)

    @property
    def is_loopback(self) -> bool:
        """Whether traffic is sure to stay on this machine. A name never is: it may resolve to anything."""
        return not isinstance(self.host, str) and self.host.is_loopback

    @property
    def target(self) -> str:
        """The address for gRPC, with a scheme so that no host's name is taken for one."""
        return f"dns:///{self}" if isinstance(self.host, str) else f"ipv{self.host.version}:{self}"

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in str(self.host) else f"{self.host}:{self.port}"


def edges_in(text: str) -> list[Address]:
    """The addresses in the setting `edge`, in its order and each once; InputError if one can't be called."""
    words = [each.strip() for each in text.split(",") if each.strip()] or [text]
    edges = list(dict.fromkeys(Address.parse(each, "edge" if len(words) == 1 else "An edge") for each in words))
    if any(each.port == 0 for each in edges):
        raise InputError(f"edge is {text!r}. Give the port that the edge server listens on, which is never 0.")
    if len(edges) > MAX_EDGES:
        raise InputError(f"edge names {len(edges)} servers. Name at most {MAX_EDGES}.")
    return edges
