"""The signing side: candidates, promotions, rollbacks and revocations. Any number of publishers may work at once."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tandem.bundle.folder import Bundle, digest
from tandem.core.errors import BundleError, InputError
from tandem.link.credentials import revoked_in
from tandem.link.fleet import check_name
from tandem.storage.store import MissingError, Store, StoreError
from tandem.updates import metadata
from tandem.updates.history import Decision, History, Published
from tandem.updates.journal import Journal
from tandem.updates.parts import assemble, get_part, put_part
from tandem.updates.release import Choice, Index, Release
from tandem.updates.roots import Roots, holds_fleet, own_roots

MIN_PREFIX = 4


class Publisher:
    """Takes the fleet's folder or the cloud's credentials. Any thread may call any method."""

    def __init__(self, store: Store, credentials: Path, wall_clock: Callable[[], float] = time.time) -> None:
        self._store = store
        self._credentials = credentials.expanduser()
        self._journal = Journal.open(store, self._credentials)
        self._wall_clock = wall_clock
        self._lock = threading.RLock()

    def publish(self, bundle: Bundle, note: Mapping[str, Any]) -> None:
        """Stores a candidate, which reaches no vehicle. Doing it again only mends what the store has lost of it."""
        from tandem.runtime.model import Model  # no other decision needs numpy and the codecs
        from tandem.updates import known_frame

        if missing := bundle.manifest.parts() - bundle.parts.keys():
            raise BundleError(f"The bundle {bundle.id} lacks part {min(missing)[:12]}. Publish a whole one.")
        before = self.history().published.get(bundle.id)
        named = {*bundle.manifest.parts(), bundle.manifest.weights}
        sizes = {name: len(part) for name, part in sorted(bundle.parts.items()) if name in named}
        known = known_frame.record(Model(bundle, threads=1))
        for name, size in sizes.items():
            if self._part(name, size) is None:
                put_part(self._store, bundle.parts[name])
        stored = before and self._part(before.choice.index, before.choice.index_bytes)
        if stored and sizes.keys() <= Index.model_validate_json(stored).sizes.keys():
            return
        index = Index(manifest=bundle.document, sizes=sizes, known_frame=known).model_dump_json().encode()
        put_part(self._store, index)
        self._decide("publish", Choice(id=bundle.id, index=digest(index), index_bytes=len(index), number=0), note=note)

    def promote(self, bundle_id: str, vehicles: Iterable[str] | None = None) -> None:
        """Releases a published bundle to those vehicles, or to all."""
        names, bundle = _names(vehicles), self.find(bundle_id)
        if bundle.revoked:
            raise InputError(f"The bundle {bundle.id} was revoked, and is never promoted again. Name another.")
        self._assemble(bundle.choice, weights=False)
        self._decide("promote", bundle.choice, names)

    def rollback(self, vehicles: Iterable[str] | None = None) -> list[str]:
        """Takes those vehicles off their bundles, or all off the last promoted one. Returns the bundles' ids."""
        names, history = _names(vehicles), self.history()
        leaving = {history.last_promoted(): names} if names is None else _by_bundle(history, names)
        if None in leaving:
            whom = f" to {', '.join(leaving[None] or ())}" if names else ""
            raise InputError(f"No bundle is promoted{whom}, so there is nothing to roll back.")
        bundles = [history.published[each] for each in leaving if each]
        for bundle in bundles:
            self._decide("rollback", bundle.choice, leaving[bundle.id])
        return [each.id for each in bundles]

    def revoke_bundle(self, bundle_id: str) -> None:
        """Takes every vehicle off a bundle, for good."""
        if not (bundle := self.find(bundle_id)).revoked:
            self._decide("revoke", bundle.choice)

    def revoke_vehicles(self, vehicles: Iterable[str]) -> None:
        """Shuts vehicles out, for good."""
        if new := set(vehicles) - self.history().revoked_vehicles:
            self._decide("revoke", None, _names(new))

    def announce_renewal(self) -> None:
        """Signs a release that changes nothing, at which vehicles and edges look for new roots and certificates."""
        self._decide("renew", None)

    def refresh(self) -> None:
        """Signs the metadata anew once a day, and whenever the store's isn't what the decisions say."""
        with self._lock:
            self._check_key()
            while True:  # what was just written may have overwritten a newer release, so look again
                number, day = self._stored()
                release = History(self._journal.read(at_least=number)).release()
                today = int(self._wall_clock() // metadata.DAY_S) % metadata.DAYS
                day = max(day, today) if number == release.number else today
                if not release.number or not self._write(release, day):
                    return
                if len(self.history().decisions) == release.number:
                    return

    def history(self) -> History:
        """Every decision so far, verified. BundleError if the store was tampered with."""
        with self._lock:
            number, _ = self._stored()
            if not (decisions := self._journal.read(at_least=number)):
                holds_fleet(self._store, self._credentials)
            return History(decisions)

    def signed(self) -> tuple[int, float]:
        """The number of the release that vehicles can see, and the Unix time at which it expires."""
        number, day = self._stored()
        return number, metadata.expiry(day).timestamp()

    def current(self) -> str | None:
        """The bundle that is promoted to all."""
        return self.history().bundle_for(None)

    def published(self) -> list[Published]:
        """Every bundle in the store, oldest first."""
        return list(self.history().published.values())

    def revoked_vehicles(self) -> frozenset[str]:
        """The vehicles whose uploads must be ignored."""
        return revoked_in(self._credentials) | self.history().revoked_vehicles

    def find(self, bundle_id: str) -> Published:
        """The published bundle with that id, or with an id that starts so."""
        found = [each for each in self.published() if each.id.startswith(bundle_id.lower())]
        if len(found) != 1 or len(bundle_id) < MIN_PREFIX:
            raise InputError(
                f"{bundle_id!r} doesn't name one published bundle. "
                f"Give at least {MIN_PREFIX} digits of an id that `tandem fleet status` lists."
            )
        return found[0]

    def fetch(self, bundle_id: str) -> Bundle:
        """A published bundle, verified, with its weights if it was published with them."""
        return self._assemble(self.find(bundle_id).choice, weights=True)

    def _stored(self) -> tuple[int, int]:
        """The release's number and the day in the store's timestamp."""
        if not (version := metadata.stored_version(self._store, self._journal.signer, metadata.MODELS)):
            self._check_key()  # another may have signed it
            version = metadata.stored_version(self._store, self._journal.signer, metadata.MODELS)
        return divmod(version, metadata.DAYS)

    def _check_key(self) -> None:
        """Takes up a key that was copied in. While it lacks the store's, it fails as the store would, for a while."""
        with suppress(InputError):  # half copied
            opened = Journal.open(self._store, self._credentials)
            if opened.signer.public_key != self._journal.signer.public_key:
                self._journal = opened
        if not Roots(self._store, self._credentials).newest().names(self._journal.signer):
            raise StoreError(f"The release key in {self._credentials} was replaced. Copy the fleet's `cloud` again.")

    def _write(self, release: Release, day: int) -> bool:
        # Left out, so that publishers that don't know these keys sign the same text under the same version.
        empty = {key for key in ("rolled_back", "rolled_back_exceptions") if not getattr(release, key)}
        text, version = release.model_dump_json(exclude=empty).encode(), release.number * metadata.DAYS + day
        roots = own_roots(self._credentials)
        return metadata.write(self._store, self._journal.signer, roots, metadata.MODELS, text, version, day)

    def _assemble(self, choice: Choice, weights: bool) -> Bundle:
        try:
            return assemble(
                choice,
                lambda manifest, index: set(index.sizes) if weights else manifest.parts(),
                lambda name, size: get_part(self._store, name, size),
            )[0]
        except MissingError as error:
            raise BundleError(f"The bundle {choice.id} is not whole. {error} Promote its folder to mend it.") from error

    def _part(self, name: str, size: int) -> bytes | None:
        with suppress(MissingError, ValueError):
            return get_part(self._store, name, size)
        return None

    def _decide(self, action: str, bundle: Choice | None, vehicles: tuple[str, ...] | None = None, **more: Any) -> None:
        with self._lock:
            self._check_key()
            number = len(self.history().decisions) + 1
            bundle = bundle and bundle.model_copy(update={"number": number})
            fields = {"action": action, "bundle": bundle, "vehicles": vehicles, **more}
            self._journal.add(Decision(number=number, time_s=self._wall_clock(), **fields))
            self.refresh()


def _names(vehicles: Iterable[str] | None) -> tuple[str, ...] | None:
    if vehicles is None:
        return None
    if not (names := tuple(sorted({vehicles} if isinstance(vehicles, str) else set(vehicles)))):
        raise InputError("The list of vehicles is empty. Name some, or leave it out for all.")
    for name in names:
        check_name(name)
    return names


def _by_bundle(history: History, vehicles: tuple[str, ...]) -> dict[str | None, tuple[str, ...] | None]:
    running = {name: history.bundle_for(name) for name in vehicles}
    return {its: tuple(name for name in vehicles if running[name] == its) for its in running.values()}
