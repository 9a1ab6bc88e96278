"""A folder of credentials: what one vehicle or edge needs to know its fleet, and to be known by it."""

from __future__ import annotations

import json
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tandem.core.errors import InputError
from tandem.link.address import Address

Role = Literal["fleet", "edge", "vehicle"]

FORMAT = 1
IDENTITY = "identity.json"
AUTHORITY = "authority.pem"
CERTIFICATE = "certificate.pem"
KEY = "key.pem"
# Vehicles check the edge's certificate for this name, whatever address they reach it by. It is never looked up.
EDGE_NAME = "edge.tandem.invalid"

_WANTED = {
    "fleet": "the folder that `tandem fleet init` made",
    "edge": "the folder `edge` that `tandem fleet init` made",
    "vehicle": "a folder that `tandem fleet enrol` made",
}


@dataclass(frozen=True, slots=True)
class Credentials:
    """PEM files. A fleet's own certificate is its authority."""

    authority: bytes
    certificate: bytes
    key: bytes = field(repr=False)

    @classmethod
    def open(cls, folder: Path, role: Role) -> Credentials:
        """The credentials in a folder; InputError if they are missing, damaged or for another role."""
        remedy = f"Name {_WANTED[role]}."
        try:
            identity = json.loads((folder / IDENTITY).read_bytes())
            if (found := identity["format"]) != FORMAT:
                raise InputError(f"{folder} has format {found!r}, and this Tandem reads {FORMAT}. Upgrade it.")
            if (found := identity["role"]) != role:
                raise InputError(f"{folder} holds {found} credentials, not {role} credentials. {remedy}")
            # gRPC would only fail to connect, or to listen, without saying that a file is at fault.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.load_verify_locations(folder / AUTHORITY)
            context.load_cert_chain(folder / CERTIFICATE, folder / KEY, password="")
            return cls(*((folder / name).read_bytes() for name in (AUTHORITY, CERTIFICATE, KEY)))
        except (ValueError, KeyError, TypeError, ssl.SSLError) as error:
            raise InputError(f"The credentials in {folder} are damaged. Copy them again.") from error
        except OSError as error:
            raise InputError(f"Can't read credentials in {folder}: {error.strerror}. {remedy}") from error


def credentials_for(address: Address, folder: str, role: Role) -> Credentials | None:
    """The credentials to use at an address. They may be left out on loopback, and nowhere else."""
    if folder:
        return Credentials.open(Path(folder).expanduser(), role)
    if not address.is_loopback:
        raise InputError(f"{address} is beyond loopback, so it needs TLS. Set credentials to {_WANTED[role]}.")
    return None
