"""What a follower has installed, for the process that runs it. Nothing here touches the network."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tandem.bundle.folder import Bundle, read_part
from tandem.core.errors import BundleError, InputError
from tandem.link.credentials import revoked_in
from tandem.runtime.model import Model
from tandem.updates import known_frame
from tandem.updates.parts import assemble
from tandem.updates.release import KnownFrame
from tandem.updates.state import Held, PolicyShelf, Refusal, Shelf, State, Use

MAX_TRIES = 3
_REMEMBERED = 16  # bundles that ran, and refusals
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Update:
    """A verified bundle. A vehicle's holds only the parts that a vehicle runs."""

    bundle: Bundle
    known: KnownFrame | None  # None for the bundle that the vehicle was started with
    number: int = 0  # of its `Choice`, which grows when it is promoted again

    def check(self, model: Model) -> None:
        """Runs each of the model's graphs and coders on the known frame. BundleError if any result is wrong."""
        known_frame.check(model, self.known)


class Installed:
    """Any thread may call any method, and no fault of the disk is raised.

    `started_with` is the folder of the bundle that the vehicle was given. The follower takes parts from it, and the
    vehicle returns to it when every release is rolled back or revoked.
    """

    def __init__(self, credentials: Path, state_folder: Path, started_with: Path | None = None) -> None:
        self._state = State(credentials, state_folder)
        self._lock = threading.RLock()
        self._listed = revoked_in(self._state.credentials)
        self._is_list_damaged = False
        self._revoked: tuple[int, frozenset[str]] = 0, frozenset()  # by the release key of that epoch
        self._revoking = threading.Lock()
        self._use = self._state.read(Use)
        self._loaded: dict[str, Update] = {}
        self._offered: dict[str, int] = {}  # the number of each `Choice` that this process was given
        self._own: Update | None = None
        self._own_folder = started_with and started_with.expanduser().absolute()
        self._change(running=None, policy=0, started_with=str(self._own_folder or ""))

    def wanted(self, running_id: str | None) -> Update | None:
        """The bundle that the vehicle should change to, if there is one and it is here. Report how it went."""
        with self._lock:
            shelf = self._state.read(Shelf)
            if shelf.wanted and shelf.wanted.id == running_id:
                return None
            must_leave = running_id is None or running_id in (*shelf.revoked_bundles, *shelf.rolled_back)
            for held in shelf.usable(self._use):
                is_wanted = shelf.wanted is not None and held.choice.id == shelf.wanted.id
                if (is_wanted or (must_leave and shelf.wanted)) and (update := self._offer(held)):
                    return update
            is_released = any(each.choice.id == running_id for each in shelf.held)
            if running_id and (must_leave or (is_released and shelf.wanted is None)):
                return self._own_bundle(shelf, running_id)
            return None

    def startup(self) -> Iterator[Update]:
        """What to try after a restart, best first. The bundle that the vehicle was started with comes after these."""
        for held in self._state.read(Shelf).to_start_with(self._use, bool(self._own_folder)):
            with self._lock:
                update = self._offer(held)
            if update:
                yield update

    def served(self) -> list[Update]:
        """For an edge: the bundles that vehicles may be running. Each is read once."""
        with self._lock:
            usable = self._state.read(Shelf).usable(self._use)
            self._offered |= {each.choice.id: each.choice.number for each in usable}
            found = {each.choice.index: self._load(each) for each in usable}
            self._loaded = {index: update for index, update in found.items() if update}
            return list(self._loaded.values())

    def policy(self) -> PolicyShelf:
        """The fleet policy that was verified last."""
        return self._state.read(PolicyShelf)

    def report_policy(self, number: int) -> None:
        """Notes the fleet policy that the selector has, or 0."""
        with self._lock:
            self._change(policy=number)

    def revoked_bundles(self) -> frozenset[str]:
        """Those that any release has revoked."""
        return frozenset(self._state.read(Shelf).revoked_bundles)

    def revoked_vehicles(self) -> frozenset[str]:
        """Those that a release revoked, and those that the credentials' own list, read again each time, has held.

        None is forgotten, but for those that only a replaced release key revoked.
        """
        with self._revoking:
            try:
                self._listed, self._is_list_damaged = self._listed | revoked_in(self._state.credentials), False
            except InputError as error:
                if not self._is_list_damaged:
                    _LOG.warning("%s Until then, the last list holds.", error)
                self._is_list_damaged = True
            shelf, (epoch, names) = self._state.read(Shelf), self._revoked
            kept = frozenset() if shelf.epoch > epoch else names
            self._revoked = max(epoch, shelf.epoch), kept.union(shelf.revoked_vehicles)
            return self._listed | self._revoked[1]

    def report_running(self, bundle_id: str) -> None:
        """Notes the bundle that now answers frames."""
        with self._lock:
            ran = tuple(dict.fromkeys([bundle_id, *self._use.ran]))[:_REMEMBERED]
            tries, refused = _without(self._use.tries, bundle_id), _without(self._use.refused, bundle_id)
            self._change(running=bundle_id, ran=ran, tries=tries, refused=refused)

    def report_refused(self, bundle_id: str, reason: str) -> None:
        """Notes a bundle that doesn't work here. It isn't offered again until it is promoted again."""
        with self._lock:
            refusal = Refusal(number=self._offered.get(bundle_id, 0), reason=reason)
            refused = [*_without(self._use.refused, bundle_id).items(), (bundle_id, refusal)][-_REMEMBERED:]
            self._change(refused=dict(refused), tries=_without(self._use.tries, bundle_id))

    def _offer(self, held: Held) -> Update | None:
        """Counts the try first: a bundle that kills the process that loads it must not do so for ever."""
        choice, tries = held.choice, self._use.tries.get(held.choice.id, 0)
        if (update := self._load(held)) is None:
            return None
        is_first_try = choice.id not in self._offered and choice.id not in self._use.ran
        self._offered[choice.id] = choice.number
        if is_first_try and tries >= MAX_TRIES:
            self.report_refused(choice.id, f"The vehicle's process ended {tries} times while it loaded this bundle.")
            return None
        if is_first_try:
            self._change(tries={**self._use.tries, choice.id: tries + 1})
        self._loaded = {choice.index: update}
        return update

    def _load(self, held: Held) -> Update | None:
        if update := self._loaded.get(held.choice.index):
            return update if update.number == held.choice.number else replace(update, number=held.choice.number)
        if not self._state.is_whole(held):
            return None
        try:
            bundle, index = assemble(held.choice, lambda *_: set(held.parts) - {held.choice.index}, self._part)
        except (BundleError, OSError) as error:
            _LOG.warning("Can't read the bundle %s in %s: %s", held.choice.id, self._state.folder, error)
            return None
        return Update(bundle, index.known_frame, held.choice.number)

    def _part(self, name: str, _size: int) -> bytes:
        try:
            return read_part(self._state.folder, name)
        except ValueError:
            (self._state.parts / name).unlink(missing_ok=True)  # the follower fetches it again
            raise

    def _own_bundle(self, shelf: Shelf, running_id: str) -> Update | None:
        if self._own is None and self._own_folder:
            with suppress(BundleError):
                self._own = Update(Bundle.open(self._own_folder, vehicle_only=True), None)
        barred = {running_id, *shelf.revoked_bundles, *self._use.refused}
        return self._own if self._own and self._own.bundle.id not in barred else None

    def _change(self, **fields: Any) -> None:
        before, self._use = self._use, self._use.model_copy(update=fields)
        try:
            if self._use != before:
                self._state.write(self._use)
        except OSError as error:
            _LOG.warning("Can't write in %s: %s. The fleet's status will lag.", self._state.folder, error.strerror)


def _without(entries: dict[str, Any], key: str) -> dict[str, Any]:
    return {each: value for each, value in entries.items() if each != key}
