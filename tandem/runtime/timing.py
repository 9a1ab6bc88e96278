"""Measures a model's steps on this device, which also warms them up."""

import statistics
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from tandem.core.frame import Image
from tandem.core.strategy import Strategy
from tandem.runtime.model import Model

_MOTION_PX = 7  # a round; a codec with memory has nothing to do on a picture that stands still


def measure_steps(
    model: Model, strategies: Iterable[Strategy], image: Image, *, edge: bool = False, rounds: int = 3
) -> dict[str, float]:
    """The median ms of each of the vehicle's steps for those strategies, and with `edge` of the edge's too."""
    times_ms: dict[str, list[float]] = defaultdict(list)
    chosen, streams = list(strategies), model.streams()
    for round_number in range(rounds + 1):
        inference = model.begin(np.roll(image, _MOTION_PX * round_number, 1), streams)
        for strategy in chosen:
            inference.local(strategy.exit)
            if (codec := strategy.codec) is not None:
                payload = inference.encode(strategy)
                if edge:
                    tensor = inference.timed(f"decode:{codec}", streams.decode, codec, payload)
                    model.finish_decoded(strategy, tensor, inference.step_ms)
        if round_number > 0:  # the first round allocates
            for step, ms in inference.step_ms.items():
                times_ms[step].append(ms)
    return {step: statistics.median(each) for step, each in times_ms.items()}
