"""The fleet as the simulator needs to know it, from vehicles' reports and the edge's own times."""

from __future__ import annotations

import time
from dataclasses import dataclass

from tandem.bundle.folder import Bundle
from tandem.cell.fleet_facts import FleetFacts
from tandem.edge.census import QUORUM, Census, typical
from tandem.edge.lanes import Lanes
from tandem.edge.settings import EdgeSettings
from tandem.edge.tails import Tails

_SIZE_FACTOR, _OTHER_FACTOR = 1.25, 1.5  # by which a fleet's size, or anything else, must change to count
_SHORT_RTT_MS, _SHORT_WORK_MS = 10.0, 1.0  # added before comparing, since far shorter times don't matter


@dataclass(frozen=True, slots=True)
class Survey:
    """The fleet at one moment."""

    bundle: Bundle
    exits: int
    facts: FleetFacts

    def is_same_fleet(self, other: Survey) -> bool:
        """Whether about as many vehicles run the same model."""
        is_same_model = (self.bundle.id, self.exits) == (other.bundle.id, other.exits)
        return is_same_model and not outnumbers(*sorted((self.facts.vehicles, other.facts.vehicles), reverse=True))

    def is_like(self, other: Survey) -> bool:
        """Whether a policy for the one suits the other."""
        pairs = zip(self._conditions(), other._conditions(), strict=True)
        return self.is_same_fleet(other) and all(max(pair) < _OTHER_FACTOR * min(pair) for pair in pairs)

    def _conditions(self) -> tuple[float, ...]:
        facts = self.facts
        times_ms = facts.deadline_ms, facts.rtt_ms + _SHORT_RTT_MS, sum(facts.edge_ms.values()) + _SHORT_WORK_MS
        return facts.frames_per_s, facts.link_mbps, facts.vehicle_speed, *times_ms


def outnumbers(vehicles: int, others: int) -> bool:
    """Whether one fleet is plainly larger than another."""
    return vehicles > _SIZE_FACTOR * others


async def take_survey(census: Census, tails: Tails, lanes: Lanes, settings: EdgeSettings) -> Survey | str:
    """The fleet now, or why there is none to train for. For the thread that serves calls."""
    bundles, now_s = tails.bundles, time.monotonic()
    if len(reports := census.reports(bundles, now_s)) < QUORUM:
        return f"waiting for {QUORUM} vehicles that offload with the selector tandem, and has {len(reports)}"
    usual = typical(reports)
    bundle = bundles[usual.bundle_id]
    if not bundle.profile.has_accuracy:
        return f"the bundle {bundle.id} has no accuracies to simulate"
    found = {each.name: lanes.route(bundle.manifest.tail_id(each)) for each in bundle.manifest.strategies if each.tail}
    routes = {name: route for name, route in found.items() if not isinstance(route, str)}
    # The simulated edge is one queue. Beside a GPU, a CPU's workers are one that is so many times as quick.
    workers = 1 if any(each.lane == "gpu" for each in routes.values()) else settings.workers
    costs_ms = {
        name: its.cost_ms * (1 if its.lane == "gpu" else workers / settings.workers) for name, its in routes.items()
    }
    facts = FleetFacts(
        vehicles=max(census.cameras(now_s), len(reports)),
        frames_per_s=usual.frames_per_s,
        deadline_ms=usual.deadline_ms,
        rtt_ms=usual.rtt_ms,
        link_mbps=usual.link_mbps,
        shares_link=settings.shared_uplink,
        vehicle_speed=usual.vehicle_speed,
        edge_workers=workers,
        edge_ms={name: ms for name, ms in costs_ms.items() if ms > 0},
    )
    return Survey(bundle, usual.exits, facts)
