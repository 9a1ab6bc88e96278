"""What each vehicle says of its updates. It isn't signed: anyone who may write to the store can forge it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError

from tandem.link.credentials import NAME
from tandem.storage.layout import STATUS
from tandem.storage.store import MissingError, Store
from tandem.updates.release import Document

MAX_REFUSALS = 8
_FILE = "updates.json"
_MAX_BYTES = 64 << 10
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


@dataclass(frozen=True, slots=True)
class Contact:
    """A status, and when the store received it."""

    status: VehicleStatus
    time_s: float


def write_status(store: Store, vehicle: str, status: VehicleStatus) -> None:
    """Replaces a vehicle's status."""
    store.put(f"{STATUS}{vehicle}/{_FILE}", status.model_dump_json().encode())


def read_statuses(store: Store) -> dict[str, Contact]:
    """The last word of each vehicle."""
    contacts = {}
    for entry in store.entries(STATUS):
        vehicle, _, file = entry.key.removeprefix(STATUS).partition("/")
        if file != _FILE or not NAME.fullmatch(vehicle):
            continue
        try:
            status = VehicleStatus.model_validate_json(store.get(entry.key, 0, _MAX_BYTES))
        except (ValidationError, MissingError):
            status = VehicleStatus(problem="Its status can't be read.")
        contacts[vehicle] = Contact(status, entry.stored_s)
    return contacts
