"""What each vehicle says of its updates. It isn't signed: anyone who may write to the store can forge it."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from tandem.link.credentials import NAME
from tandem.storage.layout import STATUS, UPDATES_FILE, status_key
from tandem.storage.store import Entry, Store, StoreError
from tandem.updates.release import Document
from tandem.updates.state import PolicyShelf, Shelf, State, Use

MAX_REFUSALS = 8
MAX_BYTES = 64 << 10
_MAX_CHARACTERS = 500


def printable(text: str) -> str:
    """One line of bounded length, with nothing in it that a terminal would obey."""
    return "".join(each if each.isprintable() else " " for each in text[:_MAX_CHARACTERS])


_Text = Annotated[str, AfterValidator(printable)]


class VehicleStatus(Document):
    """A vehicle's own word."""

    format: Literal[1] = 1
    running: _Text | None = None
    release: int = Field(default=0, ge=0, lt=1 << 63)  # the newest that it has verified
    refused: dict[_Text, _Text] = Field(default={}, max_length=MAX_REFUSALS)
    problem: _Text = ""  # with its last poll
    policy: int = Field(default=0, ge=0, lt=1 << 63)  # the number of the fleet policy that its selector has
    policy_problem: _Text = ""
    renewal_problem: _Text = ""


@dataclass(frozen=True, slots=True)
class Contact:
    """A status, and when the store received it."""

    status: VehicleStatus
    time_s: float


class Reporter:
    """Writes one vehicle's status. For any thread."""

    def __init__(self, store: Store, state: State, heartbeat_s: float) -> None:
        self._store = store
        self._state = state
        self._heartbeat_s = heartbeat_s
        self._said: tuple[VehicleStatus, float] | None = None
        self._lock = threading.Lock()

    def report(self, problem: str, renewal_problem: str) -> None:
        """Sends nothing unless the status has changed, or is due."""
        with self._lock:
            shelf, use = self._state.read(Shelf), self._state.read(Use)
            refusals = [(name, each.reason) for name, each in {**use.refused, **shelf.refused}.items()]
            status = VehicleStatus(
                running=use.running,
                release=shelf.release,
                refused=dict(refusals[-MAX_REFUSALS:]),
                problem=problem,
                policy=use.policy,
                policy_problem=self._state.read(PolicyShelf).problem,
                renewal_problem=renewal_problem,
            )
            if self._said is None or self._said[0] != status or time.monotonic() - self._said[1] >= self._heartbeat_s:
                self._store.put(status_key(self._state.holder.name, UPDATES_FILE), status.model_dump_json().encode())
                self._said = status, time.monotonic()


def read_statuses(store: Store) -> dict[str, Contact]:
    """The last word of each vehicle."""
    contacts = {}
    for vehicle, entry, content in vehicles_files(store, UPDATES_FILE, MAX_BYTES):
        try:
            status = VehicleStatus.model_validate_json(content)
        except ValidationError:
            status = VehicleStatus(problem="Its status can't be read.")
        contacts[vehicle] = Contact(status, entry.stored_s)
    return contacts


def vehicles_files(store: Store, file: str, most_bytes: int) -> Iterator[tuple[str, Entry, bytes]]:
    """The start of each vehicle's object of that name. One that is unreadable is empty, and hides no other's."""
    for entry in store.entries(STATUS):
        vehicle = entry.key.removeprefix(STATUS).partition("/")[0]
        if NAME.fullmatch(vehicle) and entry.key == status_key(vehicle, file):
            try:
                content = store.get(entry.key, 0, most_bytes)
            except StoreError:
                next(store.entries(f"{STATUS}{vehicle}/"), None)  # which raises, if it is the whole store that fails
                content = b""
            yield vehicle, entry, content
