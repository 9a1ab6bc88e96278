"""What the loop says of itself in the store: a small status, and a report for each window."""

from __future__ import annotations

import time
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from tandem.core.errors import InputError, first_fault
from tandem.storage.layout import LOOP
from tandem.storage.store import MissingError, Store

STATUS_KEY = f"{LOOP}status.json"

_R = TypeVar("_R", bound=BaseModel)


class Amount(BaseModel):
    """Some uploads."""

    segments: int = 0
    video_s: float = 0

    def describe(self) -> str:
        """For a sentence."""
        return f"{span(self.video_s)} of video in {self.segments} segment{'s' * (self.segments != 1)}"


class WindowSummary(BaseModel):
    """How a window ended. Both AP50s are agreement with the oracle, on that window's held-out frames."""

    number: int
    bundle: str | None = None  # the candidate; only one that passed is published
    parent: str | None = None  # what it was built on, and judged against
    ap50: float | None = None
    parent_ap50: float | None = None
    passed: bool = False
    reason: str
    large_tail: str = ""  # what became of the parent's

    def describe(self) -> str:
        """One line."""
        if self.bundle is None:
            return f"Window {self.number}: no candidate. {self.reason}"
        figures = "" if self.ap50 is None else f", AP50 {self.ap50:.2f} against the oracle"
        figures += "" if self.parent_ap50 is None else f" ({self.parent} has {self.parent_ap50:.2f})"
        line = f"Window {self.number}: {self.bundle} {'passed' if self.passed else 'failed'}{figures}. {self.reason}"
        return f"{line.rstrip('.')}. The large tail is {self.large_tail}" if self.large_tail else line


class WindowReport(BaseModel):
    """All that is kept of a window but its samples."""

    format: Literal[1] = 1
    summary: WindowSummary
    vehicles: dict[str, Amount]
    skipped: dict[str, Amount]  # by vehicle: uploads that were passed over because the backlog was too long
    set_aside: dict[str, str]  # why, by the upload's key
    cut_short: int  # segments whose labelling time ran out
    frames: dict[str, int]  # by their use
    labelling_s: float
    training_s: float
    gate: str  # every check, as text

    def describe(self) -> str:
        """Several lines."""
        lines = [self.summary.describe()]
        lines += [f"From {name}: {amount.describe()}." for name, amount in self.vehicles.items()]
        lines += [f"Skipped, to catch up, from {name}: {amount.describe()}." for name, amount in self.skipped.items()]
        lines += [f"Set aside {key}: {why}" for key, why in self.set_aside.items()]
        lines.append(f"Frames: {', '.join(f'{count} {use}' for use, count in self.frames.items())}.")
        lines.append(f"Labelling took {span(self.labelling_s)}, and training and judging {span(self.training_s)}.")
        if self.cut_short:
            lines.append(f"The labelling time ran out in {self.cut_short} of the segments, which gave fewer frames.")
        return "\n".join([*lines, self.gate]).strip()


class LoopStatus(BaseModel):
    """The loop as it was at `updated_s`, a Unix time."""

    format: Literal[1] = 1
    updated_s: float = 0
    activity: str = "starting"
    backlog: Amount = Amount()  # uploads that no window has taken yet
    is_behind: bool = False  # more than a window's video waits beyond the next one's
    skipped: Amount = Amount()  # since the first window
    set_aside: int = 0  # segments, since the first window
    spent_s: float = 0  # on labelling and training, in the last 24 hours
    budget_s: float = 0  # for the same
    windows: list[WindowSummary] = []  # the last few, oldest first

    def describe(self) -> str:
        """Several lines."""
        lines = [
            f"Cloud: {self.activity}, as of {span(max(0, time.time() - self.updated_s))} ago.",
            f"Backlog: {self.backlog.describe()}.{' The loop is behind.' * self.is_behind}",
            f"Compute: {span(self.spent_s)} of {span(self.budget_s)} in the last 24 hours.",
        ]
        if self.skipped.segments:
            lines.append(f"Skipped so far, to catch up: {self.skipped.describe()}.")
        if self.set_aside:
            lines.append(f"Bad segments set aside so far: {self.set_aside}. The reports in {LOOP}windows/ name them.")
        return "\n".join([*lines, *(each.describe() for each in self.windows)])


def read_status(store: Store) -> LoopStatus | None:
    """The loop's last status; None if no cloud has run on this store."""
    return read_record(store, STATUS_KEY, LoopStatus)


def report_key(number: int, suffix: str = "json") -> str:
    """Where a window's report is, as `json` or as `txt`."""
    return f"{LOOP}windows/{number:06}.{suffix}"


def read_record(store: Store, key: str, kind: type[_R]) -> _R | None:
    """A stored record, or None if there is none."""
    try:
        return kind.model_validate_json(store.get(key))
    except MissingError:
        return None
    except ValidationError as error:
        raise InputError(
            f"{key} in the store {store.url} is damaged, or from a newer Tandem: {first_fault(error)}. "
            "Upgrade Tandem, or restore the file."
        ) from error


def span(seconds: float) -> str:
    """A length of time, in a unit that suits it."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
