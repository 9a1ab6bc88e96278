"""The fleet's side of a renewal: new certificates for its members, new keys, and the root that names them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from tandem.core.errors import InputError
from tandem.core.files import locked
from tandem.link import certificates, fleet
from tandem.link.credentials import CERTIFICATE, EDGE_NAME, KEY, NEXT_KEY, RELEASE_KEY, REVOKED, Credentials, revoked_in
from tandem.link.fleet import EDGE, VEHICLES
from tandem.link.rotation import Replacing, all_authorities, has_several_authorities, inside, rotated
from tandem.storage.layout import POLICY, RENEWAL_FILE
from tandem.storage.store import Store
from tandem.updates import renewal
from tandem.updates.history import History
from tandem.updates.journal import has_seen_decisions
from tandem.updates.metadata import TIMESTAMP
from tandem.updates.renewal import Request, certificate_key
from tandem.updates.status import vehicles_files
from tandem.updates.succession import Succession


@dataclass(frozen=True, slots=True)
class Renewed:
    """What a renewal did."""

    through_store: list[str]  # vehicles whose standing requests were granted
    in_folder: list[str]  # the others: their certificates are for the keys in the fleet's folder
    has_edge: bool  # whether the edge's certificate is new,
    has_edge_key: bool  # and its key
    dropped_decisions: int


def standing_requests(store: Store | None, own: Credentials) -> dict[str, Request]:
    """By vehicle, those that it really made."""
    found, authorities = {}, all_authorities(own)
    for vehicle, _, content in vehicles_files(store, RENEWAL_FILE, renewal.MAX_BYTES) if store else ():
        with suppress(ValidationError):
            if (request := Request.model_validate_json(content)).is_from(vehicle, authorities):
                found[vehicle] = request
    return found


def certificate_in(folder: Path) -> bytes:
    """That of a member's folder; InputError if it is damaged."""
    try:
        return certificates.alone((folder / CERTIFICATE).read_bytes())
    except ValueError as error:
        raise InputError(f"{folder / CERTIFICATE} is damaged. Restore it, or move its folder away.") from error


def renew(
    path: Path, store: Store | None, replacing: Replacing, edge_key: bool = False, stolen_s: float | None = None
) -> Renewed:
    """Renews the certificates of all but revoked vehicles. A new release key keeps no decision from `stolen_s` on.

    Nothing that the store gets before the folder changes does harm, so after a kill it is enough to run it again.
    """
    _complete(path)
    with locked(path / "renewal"):
        before = fleet.open_fleet(path)
        succession = Succession(store, path, stolen_s) if store else None
        _check(before, replacing, succession)
        history = succession.history if succession else History([])
        after, files = rotated(before, replacing, history.promoted())
        revoked = revoked_in(path) | history.revoked_vehicles
        requests = {name: each for name, each in standing_requests(store, before).items() if name not in revoked}
        others = sorted(fleet.enrolled(path) - revoked - requests.keys())
        # Each folder stays fit to copy, but for one that a vehicle runs from, and renews by itself.
        in_use = {name for name in requests if (path / VEHICLES / name / NEXT_KEY).exists()}
        copies = {
            name: _issue(name, _public_key(path / VEHICLES / name), after)
            for name in fleet.enrolled(path) - revoked - in_use
        }
        issued = copies | {name: _issue(name, each.next_key.encode(), after) for name, each in requests.items()}
        files |= {f"{VEHICLES}/{name}/{CERTIFICATE}": each for name, each in copies.items()}
        files |= inside(EDGE, edge := _edge_files(after, edge_key))
        if store and succession:
            for name, certificate in issued.items():
                store.put(certificate_key("vehicle", name), certificate)
            if edge:
                store.put(certificate_key("edge", EDGE_NAME), edge[CERTIFICATE])
            succession.prepare(files[RELEASE_KEY] if replacing.release_key else None, revoked)
        fleet.change(path, files)
        _complete(path)  # an edge's folder that had been moved away
        if store and succession:
            succession.announce()
            if replacing.policy_key:
                store.delete([POLICY + TIMESTAMP])
    return Renewed(sorted(requests), others, bool(edge), KEY in edge, succession.dropped if succession else 0)


def _complete(path: Path) -> None:
    fleet.add_release_keys(path)
    fleet.add_policy_key(path)


def _check(own: Credentials, replacing: Replacing, succession: Succession | None) -> None:
    if replacing.retire and not replacing.authority and all_authorities(own) == own.certificate:
        raise InputError(f"The fleet in {own.folder} has no earlier authority to retire. Replace it with --authority.")
    if replacing != Replacing() and has_seen_decisions(own.folder) and not (succession and succession.is_in_use):
        raise InputError(
            "The fleet's releases are in a store that wasn't named, and its machines would lose them with the old "
            "keys. Name it with --store URL."
        )
    if replacing.release_key and succession is None:
        raise InputError("The decisions in the store must be signed with the new release key. Give --store URL.")


def _issue(vehicle: str, public: bytes, own: Credentials) -> bytes:
    return certificates.issue("vehicle", vehicle, public, own.certificate, own.key)


def _edge_files(own: Credentials, has_new_key: bool) -> dict[str, bytes]:
    """The edge stays with an earlier authority until that is retired, since every vehicle knows that one."""
    if has_new_key or not (own.folder / EDGE / CERTIFICATE).exists():
        listed = {REVOKED: path.read_bytes()} if (path := own.folder / REVOKED).exists() else {}
        return listed | fleet.new_member("edge", EDGE_NAME, own)
    if has_several_authorities(own):
        return {}
    public = _public_key(own.folder / EDGE)
    return {CERTIFICATE: certificates.issue("edge", EDGE_NAME, public, own.certificate, own.key)}


def _public_key(folder: Path) -> bytes:
    return certificates.certified_key(certificate_in(folder))
