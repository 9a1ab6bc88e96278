"""How a fleet stands: its bundles, its vehicles and its cloud."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from tandem.cloud.status import LoopStatus, read_status, span
from tandem.core.errors import InputError, TandemError
from tandem.link.credentials import KEY, POLICY_ROOT
from tandem.storage.store import Store
from tandem.updates.history import Published
from tandem.updates.publishing import Publisher
from tandem.updates.release import SignedPolicy
from tandem.updates.status import VehicleStatus, printable, read_statuses
from tandem.updates.verifying import PolicyVerifier

_SHOWN_BUNDLES = 10  # beside those in use
_SHOWN_REFUSALS = 3


class BundleRow(BaseModel):
    """A published bundle."""

    id: str
    published_s: float
    state: Literal["candidate", "promoted to all", "promoted to some", "superseded", "rolled back", "revoked"]
    note: dict[str, Any]

    def describe(self) -> str:
        """One line."""
        facts = (f"{key} {f'{value:.3g}' if isinstance(value, float) else value}" for key, value in self.note.items())
        return printable(f"  {self.id}  {_utc(self.published_s)}  {self.state:16}  {', '.join(facts)}").rstrip()


class VehicleRow(BaseModel):
    """A vehicle. All from `last_contact_s` on is its own word, or empty if it has said nothing."""

    name: str
    revoked: bool
    should_run: str | None
    last_contact_s: float | None
    running: str | None
    release: int
    refused: dict[str, str]
    problem: str
    policy: int
    policy_problem: str

    def describe(self, width: int) -> str:
        """A line, and one more for each fault."""
        facts = ["revoked"] * self.revoked
        if self.last_contact_s is None:
            facts.append("no contact yet")
        else:
            facts.append(f"runs {self.running or 'no bundle'}")
            facts += [f"fleet policy {self.policy}"] * bool(self.policy)
            facts.append(f"last contact {span(max(0, time.time() - self.last_contact_s))} ago")
        if self.should_run not in (None, self.running):
            facts.append(f"should run {self.should_run}")
        faults = [f"Refused {each}: {why}" for each, why in list(self.refused.items())[-_SHOWN_REFUSALS:]]
        faults += [self.problem] if self.problem and self.problem not in self.refused.values() else []
        faults += [self.policy_problem] * bool(self.policy_problem)
        return "\n    ".join([f"  {self.name:{width}}  {', '.join(facts)}", *faults])


class FleetStatus(BaseModel):
    """What `tandem fleet status` shows. Times are Unix seconds."""

    format: Literal[1] = 1
    store: str
    release: int
    expires_s: float | None  # None unless the store holds valid metadata for that release
    bundles: list[BundleRow]  # oldest first
    vehicles: list[VehicleRow]
    cloud: LoopStatus | None
    cloud_problem: str
    policy: SignedPolicy | None
    policy_problem: str

    @classmethod
    def gather(cls, store: Store, folder: Path, publisher: Publisher, vehicles: set[str]) -> FleetStatus:
        """Reads the store for the fleet in `folder`. `vehicles` are shown even if they have said nothing."""
        history, contacts, revoked = publisher.history(), read_statuses(store), publisher.revoked_vehicles()
        release, (number, expires_s) = history.release(), publisher.signed()
        states = {each.id: "promoted to some" for each in release.exceptions.values() if each}
        states |= {release.everyone.id: "promoted to all"} if release.everyone else {}
        rows = []
        for name in sorted(vehicles | set(contacts) | revoked):
            contact = contacts.get(name)
            rows.append(
                VehicleRow(
                    name=name,
                    revoked=name in revoked,
                    should_run=None if name in revoked else history.bundle_for(name),
                    last_contact_s=contact.time_s if contact else None,
                    **(contact.status if contact else VehicleStatus()).model_dump(),
                )
            )
        try:
            cloud, cloud_problem = read_status(store), ""
        except InputError as error:
            cloud, cloud_problem = None, str(error)
        policy, policy_problem = _policy(store, folder)
        return cls(
            store=store.url,
            release=release.number,
            expires_s=expires_s if 0 < release.number <= number else None,
            bundles=[_row(each, states.get(each.id)) for each in history.published.values()],
            vehicles=rows,
            cloud=cloud,
            cloud_problem=cloud_problem,
            policy=policy,
            policy_problem=policy_problem,
        )

    def describe(self) -> str:
        """Several lines."""
        newest = {each.id for each in self.bundles[-_SHOWN_BUNDLES:]}
        shown = [each for each in self.bundles if each.id in newest or each.state.startswith("promoted")]
        lines = [f"Store: {self.store}", self._describe_release(), self._describe_policy()]
        lines += ["", f"Bundles:{' none' * (not shown)}"]
        if len(shown) < len(self.bundles):
            lines.append(f"  {len(self.bundles) - len(shown)} older ones, which --json lists")
        lines += [*(each.describe() for each in shown), "", f"Vehicles:{' none' * (not self.vehicles)}"]
        width = max((len(each.name) for each in self.vehicles), default=0)
        lines += [each.describe(width) for each in self.vehicles]
        cloud = self.cloud.describe() if self.cloud else f"Cloud: {self.cloud_problem or 'has not run on this store.'}"
        return "\n".join([*lines, "", *map(printable, cloud.splitlines())])

    def _describe_policy(self) -> str:
        if (policy := self.policy) is None:
            return printable(self.policy_problem) or "No fleet policy yet."
        if not policy.content:
            return f"The fleet policy was withdrawn on {_utc(policy.trained_s)}, since auto does better."
        return (
            f"Fleet policy {policy.number}, trained on {_utc(policy.trained_s)} with {policy.bundle}: "
            f"simulated accuracy {policy.reward:.3f}, auto's {policy.auto_reward:.3f}. "
            f"Its edge served {policy.vehicles} vehicles on {_utc(policy.served_s)}."
        )

    def _describe_release(self) -> str:
        if not self.release:
            return "No release yet."
        if self.expires_s is not None and time.time() < self.expires_s:
            return f"Release {self.release}, valid until {_utc(self.expires_s)}."
        return (
            f"Release {self.release} has expired, or its metadata was changed, so vehicles take no updates. "
            "Run `tandem cloud` or promote a bundle, which signs it anew."
        )


def _policy(store: Store, folder: Path) -> tuple[SignedPolicy | None, str]:
    try:
        with tempfile.TemporaryDirectory() as scratch:
            newest = PolicyVerifier(store, folder, Path(scratch)).newest()
    except TandemError as error:
        return None, str(error)
    if newest or (folder / POLICY_ROOT).exists() or not (folder / KEY).exists():  # the cloud's folder can't tell
        return newest[0] if newest else None, ""
    return None, "Edges may not sign fleet policies. To allow that, run `tandem fleet init` on this folder."


def _row(bundle: Published, in_use: str | None) -> BundleRow:
    unused = "rolled back" if bundle.rolled_back else "superseded" if bundle.promoted else "candidate"
    state: Any = "revoked" if bundle.revoked else in_use or unused
    return BundleRow(id=bundle.id, published_s=bundle.time_s, state=state, note=bundle.note)


def _utc(time_s: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(time_s))
