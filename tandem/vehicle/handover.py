"""Takes the fleet policy that is handed over, and says which selector is really in use."""

from __future__ import annotations

import threading
from dataclasses import replace

from tandem.core.errors import InputError
from tandem.policy.fleet_policy import FleetPolicy
from tandem.policy.requirements import AUTO, FLEET
from tandem.updates.installed import Installed
from tandem.updates.release import SignedPolicy
from tandem.vehicle.health import Health
from tandem.vehicle.loading import Loader

_LOOK_S = 0.5


class Handover:
    """Whoever hands a policy over isn't trusted: only the installed one is taken, which is signed and the newest."""

    def __init__(self, installed: Installed | None, loader: Loader) -> None:
        """Nothing is `installed` on a vehicle that takes no updates."""
        self._installed = installed
        self._loader = loader
        self._offered: SignedPolicy | None = None
        self._taken: SignedPolicy | None = None
        self._number = 0  # of the policy that the loader has
        self._lack = "no fleet policy has come yet" if installed else "a fleet policy needs store and credentials"

    def offer(self, number: int, content: str) -> bool:
        """Whether it is the installed policy. If so, it applies within a second."""
        held = self._installed.policy().held if self._installed else None
        if is_installed := held is not None and (held.number, held.content) == (number, content):
            self._offered = held
        return is_installed

    def follow(self, closed: threading.Event) -> None:
        """For a thread of its own, since the loader may be busy with a release."""
        assert self._installed is not None
        while not closed.wait(_LOOK_S):
            if (offered := self._offered) is not self._taken and offered is not None:
                self._take(offered)
            elif offered is None:
                shelf = self._installed.policy()
                waiting = "the fleet policy is installed, but strategy_selection hasn't handed it over"
                self._lack = waiting if shelf.held else shelf.problem or "no fleet policy has come yet"
            own = self._loader.own
            self._installed.report_policy(self._number if own and own.follows_fleet else 0)

    def explain(self, health: Health) -> Health:
        """The health, with the selector that chooses now and why. A missing policy is no fault."""
        if (own := self._loader.own) is None:
            return replace(health, selector_reason="there is no bundle yet")
        if strategy := own.requirements.strategy:
            return replace(health, selector="fixed", selector_reason=f"strategy is set to {strategy}")
        if fault := own.selector_fault:
            return replace(health.also(f"selector fault: {fault}"), selector=AUTO, selector_reason=fault)
        if own.follows_fleet and not self._number:
            return replace(health, selector=AUTO, selector_reason=f"auto stands in for {FLEET}: {self._lack}")
        name = own.requirements.selector
        reason = f"selector is set to {name}"
        return replace(health, selector=name, selector_reason=reason, policy=self._number * own.follows_fleet)

    def _take(self, signed: SignedPolicy) -> None:
        self._taken, policy = signed, None
        try:
            policy = FleetPolicy.decode(signed.content.encode()) if signed.content else None
            self._lack = "the edge has withdrawn the fleet policy, since auto does better"
        except InputError as error:
            self._lack = str(error)
        self._loader.use_policy(policy)
        self._number = signed.number if policy else 0
