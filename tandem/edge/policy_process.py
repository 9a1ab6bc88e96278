"""The process that trains a fleet policy: `python -m tandem.edge.policy_process SOCKET`."""

from __future__ import annotations

import os
import sys
import threading
from multiprocessing.connection import Connection
from typing import Literal

from tandem.bundle.manifest import Manifest
from tandem.bundle.profile import Profile
from tandem.cell.fleet_facts import FleetFacts
from tandem.cell.fleet_training import Score, score, train_policy
from tandem.core.errors import TandemError
from tandem.core.programs import module_command
from tandem.core.record import Record
from tandem.edge.child import Child
from tandem.policy.fleet_policy import FleetPolicy
from tandem.policy.ladder import Ladder
from tandem.policy.requirements import Requirements

_COMMAND = module_command("tandem.edge.policy_process")
_NICENESS = 10  # under every lane
_LEAST_GAIN = 5e-4  # of accuracy: less is the simulator's noise


class Order(Record):
    """What to train for."""

    manifest: Manifest
    profile: Profile
    exits: int  # that the vehicles may run
    facts: FleetFacts
    last: FleetPolicy | None  # the one that they have


class Verdict(Record):
    """What to do. The rewards are on seeds that training never used, and are the last policy's if it is withdrawn."""

    action: Literal["ship", "keep", "withdraw"]
    policy: FleetPolicy
    reward: float
    auto_reward: float


def judge(policy: FleetPolicy, new: Score, last: Score | None) -> Verdict:
    """A policy is shipped if it beats both `auto` and the last. The last is withdrawn once `auto` beats it."""
    if new.may_ship and new.reward > max(new.auto_reward, last.reward if last else -float("inf")) + _LEAST_GAIN:
        return Verdict(action="ship", policy=policy, reward=new.reward, auto_reward=new.auto_reward)
    if last and last.reward < last.auto_reward - _LEAST_GAIN:
        return Verdict(action="withdraw", policy=policy, reward=last.reward, auto_reward=last.auto_reward)
    return Verdict(action="keep", policy=policy, reward=new.reward, auto_reward=new.auto_reward)


def train(order: Order) -> Verdict:
    """Goes on from the last policy, in a cell like the fleet's."""
    exits = order.manifest.exits
    held = Ladder(order.manifest, order.profile, Requirements(max_exit=exits[: order.exits][-1]), has_edge=True)
    cell = order.facts.cell(order.manifest.model_copy(update={"strategies": held.rungs}), order.profile)
    policy = train_policy(*cell, start=order.last)
    return judge(policy, score(*cell, policy), score(*cell, order.last) if order.last else None)


def train_aside(order: Order, closed: threading.Event) -> Verdict | None:
    """The same in a process of its own, which `closed` ends. TandemError if that fails."""
    try:
        with Child(_COMMAND, 1, closed) as child:
            return Verdict.model_validate_json(child.ask(order.model_dump_json().encode()))
    except (EOFError, ConnectionError) as error:
        if closed.is_set():
            return None
        raise TandemError("The training process ended with no result. See the edge's log.") from error


def _serve() -> None:
    os.nice(_NICENESS)
    server = Connection(int(sys.argv[1]))
    order = Order.model_validate_json(server.recv_bytes())

    def end_with_server() -> None:
        server.poll(None)
        os._exit(0)

    threading.Thread(target=end_with_server, daemon=True).start()
    server.send_bytes(train(order).model_dump_json().encode())


if __name__ == "__main__":
    _serve()
