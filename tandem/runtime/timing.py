"""Measures a model's steps on this device, which also warms them up."""

import statistics
from collections import defaultdict
from collections.abc import Iterable

from tandem.core.frame import Image
from tandem.core.strategy import Strategy
from tandem.runtime.model import Model


def measure_steps(
    model: Model, strategies: Iterable[Strategy], image: Image, *, edge: bool = False, rounds: int = 3
) -> dict[str, float]:
    """The median ms of each of the vehicle's steps for those strategies, and with `edge` of the edge's too."""
    times_ms: dict[str, list[float]] = defaultdict(list)
    chosen = list(strategies)
    for round_number in range(rounds + 1):
        inference = model.begin(image)
        for strategy in chosen:
            inference.local(strategy.exit)
            if strategy.kind != "local":
                payload = inference.encode(strategy)
                if edge:
                    model.finish(strategy, payload, inference.step_ms)
        if round_number > 0:  # the first round allocates
            for step, ms in inference.step_ms.items():
                times_ms[step].append(ms)
    return {step: statistics.median(each) for step, each in times_ms.items()}
