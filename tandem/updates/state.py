"""What one vehicle or edge keeps on its disk. The follower writes the shelves, and the inference process the rest."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import ValidationError

from tandem.bundle.manifest import Digest
from tandem.core.files import replace_durably
from tandem.link.credentials import Credentials, Identity
from tandem.updates.release import Choice, Document, SignedPolicy

_D = TypeVar("_D", bound=Document)


class Refusal(Document):
    """Why a bundle isn't used. It ends when the bundle is promoted again."""

    number: int  # of the `Choice`
    reason: str
    time_s: float = 0.0  # if it was the download that failed: when,
    wait_s: float = 0.0  # and how long until it is tried again


class Held(Document):
    """A bundle that is whole on this disk."""

    choice: Choice
    parts: tuple[Digest, ...]  # its index among them


class Shelf(Document):
    """What the follower has installed."""

    format: Literal[1] = 1
    release: int = 0  # its number; 0 before the first
    wanted: Choice | None = None  # by that release; it may not be here yet
    held: tuple[Held, ...] = ()  # the most wanted first
    refused: dict[str, Refusal] = {}
    rolled_back: tuple[str, ...] = ()  # from this vehicle
    revoked_bundles: tuple[str, ...] = ()
    revoked_vehicles: tuple[str, ...] = ()
    epoch: int = 1  # of the key that signed the release
    disowned: tuple[str, ...] = ()  # bundles that an earlier key released, and the fleet never promoted

    def under_key(self, epoch: int, promoted: tuple[str, ...]) -> Shelf:
        """What is left of it under a newer release key. The old one may have been stolen, so its word is void."""
        if epoch <= self.epoch:
            return self
        disowned = tuple(each.choice.id for each in self.held if each.choice.id not in promoted)
        return Shelf(epoch=epoch, held=self.held, disowned=disowned)

    def usable(self, use: Use) -> list[Held]:
        """Those that are held and may run, the most wanted first. A refusal lasts until the next promotion."""
        barred = {*self.revoked_bundles, *self.rolled_back}
        refused = {(bundle_id, refusal.number) for bundle_id, refusal in use.refused.items()}
        return [
            each
            for each in self.held
            if each.choice.id not in barred and (each.choice.id, each.choice.number) not in refused
        ]

    def to_start_with(self, use: Use, has_own_bundle: bool) -> list[Held]:
        """What a vehicle tries after a restart. With no release for it, its own bundle comes before any old one."""
        return [] if self.wanted is None and has_own_bundle else self.usable(use)


class PolicyShelf(Document):
    """The fleet policy that the follower has verified."""

    format: Literal[1] = 1
    held: SignedPolicy | None = None
    problem: str = ""  # with the last poll
    epoch: int = 1  # of the key that signed it


class Use(Document):
    """What the inference process has made of it."""

    format: Literal[1] = 1
    running: str | None = None
    ran: tuple[str, ...] = ()  # newest first
    tries: dict[str, int] = {}  # processes that began to load a bundle, and never said how it went
    refused: dict[str, Refusal] = {}
    started_with: str = ""  # a bundle's folder
    policy: int = 0  # the number of the fleet policy that its selector has


class State:
    """A folder for each holder of credentials, so that several can share a state folder."""

    def __init__(self, credentials: Path, state_folder: Path) -> None:
        self.credentials = credentials.expanduser()
        self.holder = Identity.open(self.credentials, "vehicle", "edge")
        fleet = Credentials.open(self.credentials, self.holder.role).fleet_id
        self.folder = state_folder.expanduser() / "updates" / f"{fleet}-{self.holder.role}-{self.holder.name}"
        self.parts = self.folder / "parts"
        self.root = self.folder / "root.json"

    def read(self, kind: type[_D]) -> _D:
        """A shelf or the `Use`; an empty one if it is missing or damaged."""
        with suppress(OSError, ValidationError):
            return kind.model_validate_json(self._path(kind).read_bytes())
        return kind()

    def write(self, content: Shelf | PolicyShelf | Use) -> None:
        """Replaces a shelf or the `Use` in one step."""
        replace_durably(self._path(type(content)), content.model_dump_json().encode())

    def is_whole(self, held: Held) -> bool:
        """Whether all of a bundle's files are there."""
        return all((self.parts / name).exists() for name in held.parts)

    def _path(self, kind: type[Document]) -> Path:
        return self.folder / f"{kind.__name__.lower()}.json"
