"""The fleet policy's way through the store. It has a TUF repository of its own, whose key can sign nothing else."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable

from pydantic import ValidationError

from tandem.core.errors import BundleError, TandemError
from tandem.core.files import locked
from tandem.link.credentials import POLICY_ROOT
from tandem.link.trust import policy_signer
from tandem.storage.store import MissingError, Store
from tandem.updates import metadata
from tandem.updates.release import SignedPolicy
from tandem.updates.state import PolicyShelf, State
from tandem.updates.verifying import PolicyVerifier

_LOG = logging.getLogger(__name__)
_RENEW_S = metadata.LIFETIME_DAYS * metadata.DAY_S / 2


class PolicyFollower:
    """Keeps the newest verified policy in a vehicle's or an edge's state folder."""

    def __init__(self, store: Store, state: State) -> None:
        self._url = store.url
        self._state = state
        self._verifier = PolicyVerifier(store, state.credentials, state.folder / "policy-metadata")

    def poll(self) -> SignedPolicy | None:
        """Installs the store's policy and returns it, if there is one. TandemError or OSError if it is refused."""
        with locked(self._state.folder / "policy"):
            newest, shelf = self._verifier.newest(), self._state.read(PolicyShelf)
            policy = newest[0] if newest else None
            if policy and shelf.held and policy != shelf.held and policy.signed_s <= shelf.held.signed_s:
                raise BundleError(f"The fleet policy in {self._url} is refused: it isn't newer than the one installed.")
            if (changed := PolicyShelf(held=policy or shelf.held)) != shelf:
                self._state.write(changed)
            return policy

    def poll_quietly(self) -> None:
        """For a vehicle, whose releases must go on whatever an edge has written. A fault goes on the shelf."""
        try:
            self.poll()
        except Exception as error:
            problem = str(error) if isinstance(error, TandemError) else f"The fleet policy is refused: {error!r}"
            if problem != (shelf := self._state.read(PolicyShelf)).problem:
                _LOG.warning("%s", problem)
                self._state.write(shelf.model_copy(update={"problem": problem}))


class PolicyPublisher:
    """For an edge's credentials, and one thread. InputError if they may not sign policies."""

    def __init__(self, store: Store, state: State, wall_clock: Callable[[], float] = time.time) -> None:
        self._store = store
        self._state = state
        self._signer = policy_signer(state.credentials)
        self._root = (state.credentials / POLICY_ROOT).read_bytes()
        self._follower = PolicyFollower(store, state)
        self._wall_clock = wall_clock

    def current(self) -> SignedPolicy | None:
        """The fleet's policy. It is signed anew before it expires, and put back if the store has lost or spoilt it."""
        try:
            found = self._follower.poll()
        except (BundleError, MissingError) as error:
            if isinstance(error.__cause__, ValidationError):  # a newer Tandem's, which is no fault of the store
                raise
            found = None
        if found and self._wall_clock() < found.signed_s + _RENEW_S:
            return found
        held = self._state.read(PolicyShelf).held
        return self.sign(held) if held else None

    def sign(self, policy: SignedPolicy) -> SignedPolicy:
        """Makes it the fleet's policy. Its version is the time, so it outranks those that store and edge have lost."""
        now_s, held = int(self._wall_clock()), self._state.read(PolicyShelf).held
        stored = metadata.stored_version(self._store, self._signer, metadata.POLICIES)
        policy = policy.model_copy(update={"signed_s": max(now_s, stored + 1, held.signed_s + 1 if held else 0)})
        text, day = policy.model_dump_json().encode(), now_s // metadata.DAY_S
        metadata.write(self._store, self._signer, self._root, metadata.POLICIES, text, policy.signed_s, day)
        self._state.write(PolicyShelf(held=policy))
        return policy
