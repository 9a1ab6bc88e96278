"""A parser with its seeds, and a mutation that keeps JSON well-formed."""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

_ODD_VALUES = [None, True, 0, -1, 0.5, 2**31, 2**64, 10**400, 1e308, 1e-320, float("nan"), "", " ", "\ud800", [], {}]


@dataclass(frozen=True)
class Target:
    """`parse` must take every seed. For any other bytes it may raise a TandemError, and nothing else."""

    parse: Callable[[bytes], object]
    seeds: Sequence[bytes]


def with_one_value_changed(document: bytes, chance: random.Random) -> bytes:
    """The JSON with a value dropped, added or replaced: an odd one, or another of its own. ValueError if it is none."""
    root = [json.loads(document)]
    places: list[tuple[Any, Any]] = [(root, 0)]
    for holder, key in places:
        if isinstance(inner := holder[key], dict | list):
            places += [(inner, each) for each in (inner if isinstance(inner, dict) else range(len(inner)))]
    (holder, key), (other_holder, other_key) = chance.choices(places, k=2)
    if isinstance(holder[key], dict) and chance.random() < 0.5:
        holder[key]["unknown"] = chance.choice(_ODD_VALUES)
    elif holder is not root and chance.random() < 0.2:
        del holder[key]
    else:
        holder[key] = chance.choice([chance.choice(_ODD_VALUES), json.loads(json.dumps(other_holder[other_key]))])
    return json.dumps(root[0]).encode()
