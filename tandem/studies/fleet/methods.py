"""How each method learns, and the selectors that it then gives a fleet. These run in the workers."""

from __future__ import annotations

import itertools
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from tandem.cell.fleet_training import train_policy
from tandem.cell.running import run
from tandem.cell.settings import CellSettings
from tandem.cell.simulator import Cell
from tandem.cell.split_search import SEARCH_SEED
from tandem.cell.workload import Workload
from tandem.policy.actions import ActionGroups, groups_of
from tandem.policy.choice import selector_for
from tandem.policy.edge_ai import EdgeAiSelector
from tandem.policy.edgeml import EdgemlSelector
from tandem.policy.fleet import fleet_selectors
from tandem.policy.fleet_policy import FleetPolicy
from tandem.policy.ladder import Ladder
from tandem.policy.maddpg import maddpg_selectors
from tandem.policy.requirements import Requirements
from tandem.policy.selector import Selector
from tandem.studies.evaluation import Runs, score, score_bound
from tandem.studies.fleet.subjects import Payloads, Subject
from tandem.studies.measured_network import MeasuredNetwork
from tandem.studies.paper_actions import Ablation, edge_ai_search, edgeml_groups, maddpg_groups
from tandem.training.ddpg_settings import DdpgSettings

if TYPE_CHECKING:
    from tandem.training.ddpg_experience import Training

TEAM = 10  # MADDPG's critics grow with the square of the fleet


class Method(NamedTuple):
    """What a row's name stands for."""

    kind: Literal["tandem", "maddpg", "edgeml", "edge_ai", "selector", "fixed", "best_fixed", "bound"]
    name: str = ""  # of the selector or the fixed strategy
    payloads: Payloads = "all"
    published: Ablation | None = None  # if it may choose only what the paper lets it


def train_ddpg(subject: Subject, method: Method, conditions: Sequence[CellSettings], settings: DdpgSettings) -> bytes:
    """A training of MADDPG or EdgeML that covers all the conditions."""
    from tandem.training.ddpg_edgeml import train_edgeml  # only the workers need torch
    from tandem.training.ddpg_file import save_training
    from tandem.training.maddpg import train_maddpg

    train = train_maddpg if method.kind == "maddpg" else train_edgeml
    workload = subject.workload("validation", method.payloads)
    training = train(workload, [as_team(each) for each in conditions], _groups(subject, method), settings)
    with tempfile.TemporaryDirectory() as folder:
        save_training(training, path := Path(folder, "training"))
        return path.read_bytes()


def training_in(content: bytes) -> Training:
    """What `train_ddpg` gave."""
    from tandem.training.ddpg_file import load_training

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "training")).write_bytes(content)
        return load_training(path)


def as_team(cell: CellSettings) -> CellSettings:
    """Ten of the vehicles, with their part of the uplink and the edge, deciding once a second."""
    part = TEAM / cell.vehicles
    workers = max(1, round(cell.edge_workers * part))
    return cell.changed(
        vehicles=TEAM,
        interval_s=1,
        blocks=max(1, int(cell.blocks * part)),
        edge_workers=workers,
        edge_speed=cell.edge_speed * cell.edge_workers * part / workers,
    )


def train_tandem(subject: Subject, method: Method, cell: CellSettings, seed: int) -> bytes:
    """A fleet policy."""
    return train_policy(subject.workload("validation", method.payloads), cell, seed=seed).encode()


def search_fixed(subject: Subject, cell: CellSettings, runs: Runs) -> bytes:
    """The name of the strategy that is most accurate when every frame of every vehicle gets it."""
    workload = subject.workload("validation")
    ceilings = {name: each.accuracy for name, each in workload.profile.strategies.items()}
    best = -math.inf, ""
    for name in sorted((each.name for each in workload.ladder.rungs), key=ceilings.__getitem__, reverse=True):
        if ceilings[name] <= best[0]:
            break
        selectors = _named(workload, Requirements(strategy=name), cell.vehicles, SEARCH_SEED)
        result = run(Cell(workload, cell, SEARCH_SEED), selectors, runs.warm_up + runs.scored)
        best = max(best, (result.means(runs.warm_up)["accuracy"], name))
    return best[1].encode()


def evaluate(subject: Subject, method: Method, cell: CellSettings, runs: Runs, learned: bytes = b"") -> bytes:
    """`Scores`, as JSON. Selectors know the validation profile, and the cell runs on the test profile."""
    known, truth = subject.workload("validation", method.payloads), subject.workload("test", method.payloads)
    ladder, count = known.ladder, cell.vehicles
    actors = training_in(learned).actors if method.kind in ("maddpg", "edgeml") else ()
    groups = _groups(subject, method) if actors else None

    def selectors(seed: int) -> Sequence[Selector]:
        if groups and method.kind == "maddpg":
            return maddpg_selectors(ladder, groups, actors, count)
        if groups:
            return [EdgemlSelector(ladder, groups, actors[0]) for _ in range(count)]
        if method.kind == "tandem":
            return fleet_selectors(ladder, FleetPolicy.decode(learned), count, seed)
        if method.kind == "edge_ai":
            rungs, layers = edge_ai_search(subject.network) if subject.network else ((), None)
            return [EdgeAiSelector(ladder, rungs if method.published else (), layers) for _ in range(count)]
        asked = {"selector" if method.kind == "selector" else "strategy": method.name or learned.decode()}
        return _named(known, Requirements.checked(asked | {"deadline_ms": cell.deadline_ms}), count, seed)

    scores = score_bound(truth, cell, runs) if method.kind == "bound" else score(truth, cell, selectors, runs)
    return scores.model_dump_json().encode()


def _named(workload: Workload, requirements: Requirements, count: int, seed: int) -> list[Selector]:
    ladder = Ladder(workload.manifest, workload.profile, requirements, has_edge=True, on_road=False)
    if requirements.selector == "auto":  # it keeps nothing between frames, and nor does a fixed strategy
        return [selector_for(ladder)] * count
    return [selector_for(ladder, seed=seed) for _ in range(count)]


def _groups(subject: Subject, method: Method) -> ActionGroups:
    if (network := subject.network) is None:
        return groups_of(subject.workload("validation").ladder)
    if method.published:
        return maddpg_groups(network, ablation=method.published) if method.kind == "maddpg" else edgeml_groups(network)
    return _wider_groups(subject, network, method)


def _wider_groups(subject: Subject, network: MeasuredNetwork, method: Method) -> ActionGroups:
    """The paper's three groups, with more payloads in the last. EdgeML's thresholds choose its exit."""
    manifest = network.manifest
    jpegs = [manifest.strategy(name).codec for name in subject.jpeg_qualities()] if method.payloads == "all" else []
    exits = network.exits if method.kind == "maddpg" else network.exits[-1:]
    by_codec = {(each.codec, each.tail): each for each in manifest.strategies}
    rungs = []
    for exit_name, split in itertools.product(exits, network.splits):
        rungs += [network.strategy_for(exit_name, split, number) for number in range(9)]
        if method.payloads != "float32":
            rungs += [network.strategy_for(exit_name, split, number, "coded") for number in range(1, 9)]
        rungs += [by_codec[codec, exit_name] for codec in jpegs]
    return ActionGroups(
        (len(exits), len(network.splits), len(rungs) // len(exits) // len(network.splits)), tuple(rungs)
    )
