"""When a fleet's certificates end, for its status."""

from __future__ import annotations

import time
from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel

from tandem.link import certificates
from tandem.link.credentials import CERTIFICATE, KEY, Credentials
from tandem.link.fleet import EDGE, VEHICLES
from tandem.link.rotation import has_several_authorities
from tandem.storage.store import Store
from tandem.updates.issuing import certificate_in, standing_requests
from tandem.updates.status import read_statuses


class VehicleCertificate(BaseModel):
    """The certificate that a vehicle has shown in its request, or else the one in the fleet's folder."""

    ends_s: float
    is_of_newest_authority: bool
    renews_itself: bool  # whether it has a request standing
    problem: str  # its own word


class Expiries(BaseModel):
    """Times are Unix seconds. The edge's is that of the fleet's folder."""

    authority_ends_s: float
    has_earlier_authority: bool
    edge_ends_s: float | None
    vehicles: dict[str, VehicleCertificate]

    @classmethod
    def gather(cls, path: Path, store: Store, vehicles: Collection[str]) -> Expiries | None:
        """For those vehicles. None for the cloud's folder, which holds no certificate."""
        if not (path / KEY).exists():
            return None
        own = Credentials.open(path, "fleet")
        requests, contacts, held = standing_requests(store, own), read_statuses(store), {}
        for name in sorted(vehicles):
            certificate = requests[name].certificate.encode() if name in requests else _read(path / VEHICLES / name)
            if certificate:
                held[name] = VehicleCertificate(
                    ends_s=_end_s(certificate),
                    is_of_newest_authority=certificates.valid_span(certificate, own.certificate) is not None,
                    renews_itself=name in requests,
                    problem=contacts[name].status.renewal_problem if name in contacts else "",
                )
        return cls(
            authority_ends_s=_end_s(own.certificate),
            has_earlier_authority=has_several_authorities(own),
            edge_ends_s=_end_s(edge) if (edge := _read(path / EDGE)) else None,
            vehicles=held,
        )

    def describe(self) -> str:
        """A line, and one more for each thing to do."""
        ends = {"the authority": self.authority_ends_s, "the edge": self.edge_ends_s}
        ends["every vehicle"] = min((each.ends_s for each in self.vehicles.values()), default=None)
        lines = ["Certificates: " + ", ".join(f"{whose} until {_day(at)}" for whose, at in ends.items() if at) + "."]
        lines += _notice("The authority's", self.authority_ends_s, " --authority")
        lines += _notice("The edge's", self.edge_ends_s, " --retire" * self.has_earlier_authority)
        for name, each in self.vehicles.items():
            lines += _notice(f"{name}'s", each.ends_s, "") + [f"{name}: {each.problem}"] * bool(each.problem)
        if lagging := [name for name, each in self.vehicles.items() if not each.is_of_newest_authority]:
            lines.append(f"Still with an earlier authority: {', '.join(lagging)}.")
        if self.has_earlier_authority:
            if unheard := [name for name, each in self.vehicles.items() if not each.renews_itself]:
                lines.append(f"No word from these, which may need their folders copied again: {', '.join(unheard)}.")
            lines.append("An earlier authority is still trusted. End that with `tandem fleet renew --retire`.")
        return "\n  ".join(lines)


def _read(folder: Path) -> bytes:
    return certificate_in(folder) if (folder / CERTIFICATE).exists() else b""


def _end_s(certificate: bytes) -> float:
    return certificates.end_of(certificate).timestamp()


def _notice(whose: str, ends_s: float | None, option: str) -> list[str]:
    if ends_s is None or time.time() < ends_s - certificates.NOTICE.total_seconds():
        return []
    return [
        f"{whose} {'ended' if ends_s < time.time() else 'ends'} on {_day(ends_s)}. Run `tandem fleet renew{option}`."
    ]


def _day(time_s: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(time_s))
