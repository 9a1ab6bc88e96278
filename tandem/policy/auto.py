"""The default selector: the most accurate strategy that is predicted to meet the deadline."""

from dataclasses import replace

import numpy as np

from tandem.core.frame import Array
from tandem.core.strategy import Strategy
from tandem.policy.ladder import EQUAL_ACCURACY, Ladder
from tandem.policy.selector import Observation

_JITTER = 1.1  # link and server are estimated by their medians, so half of all replies take longer


class AutoSelector:
    """Weighs every pair of a rung and a local exit at once. It keeps nothing between frames."""

    def __init__(self, ladder: Ladder) -> None:
        manifest, measured = ladder.manifest, ladder.profile.strategies
        exits = [each.name for each in ladder.rungs if each.kind == "local"]
        self._steps = ladder.steps
        self._options = [
            replace(rung, exit=name)
            for rung in ladder.rungs
            for name in ([rung.exit] if rung.kind == "local" else exits)
        ]
        # In order of preference among equals: fewer bytes, then more accuracy, then a better and deeper fallback.
        self._options.sort(
            key=lambda each: (
                measured[each.name].bytes,
                -measured[each.name].accuracy,
                -measured[each.exit].accuracy,
                -exits.index(each.exit),
            )
        )
        # [options, steps]: 1 where the option takes the step
        self._takes = np.array([np.isin(self._steps, manifest.vehicle_steps(each)) for each in self._options], float)
        self._sends = np.array([np.isin(self._steps, manifest.sending_steps(each)) for each in self._options], float)
        self._is_local = np.array([each.kind == "local" for each in self._options])
        self._accuracy = np.array([measured[each.name].accuracy for each in self._options])
        self._bytes = np.array([measured[each.name].bytes for each in self._options])
        self._edge_ms = np.array([measured[each.name].edge_ms for each in self._options])
        best = max((measured[name] for name in exits), key=lambda each: each.accuracy)
        # The share of its accuracy that an answer keeps as it ages. Unmeasured, an old answer is worth nothing.
        self._ages_ms, accuracies = np.array(sorted(best.accuracy_by_age) or [(0.0, 0.0)]).T
        self._kept = np.minimum(accuracies / max(best.accuracy, EQUAL_ACCURACY), 1)

    def choose(self, observation: Observation) -> Strategy:
        """The best strategy that fits, with the deepest fallback that does; if none fits, the quickest exit."""
        step_ms = np.array([observation.step_ms[step] for step in self._steps])
        busy_ms = self._takes @ step_ms
        left_ms = observation.deadline_ms - observation.age_ms
        in_time = busy_ms <= left_ms
        fits = in_time & self._is_local
        if observation.can_offload:
            # A fallback must be ready by the deadline, unless no exit could be.
            has_fallback = in_time if fits.any() else True
            fits |= ~self._is_local & has_fallback & (self._reply_ms(observation, step_ms) <= left_ms)
        if not fits.any():
            return self._options[int(np.where(self._is_local, busy_ms, np.inf).argmin())]
        accuracy = np.where(fits, self._streaming_accuracy(busy_ms, observation.frame_interval_ms), -1)
        chosen = self._options[int((accuracy >= accuracy.max() - EQUAL_ACCURACY).argmax())]
        if chosen.kind == "local":
            return chosen
        return Strategy(chosen.name, chosen.kind, chosen.exit, chosen.codec, chosen.tail, observation.deadline_ms)

    def _reply_ms(self, observation: Observation, step_ms: Array) -> Array:
        """How long from now each option's reply would take."""
        ms_a_byte = observation.payload_scale * 8e3 / observation.rate_bps
        fixed_ms = observation.rtt_ms + observation.edge_queue_ms
        scales = np.array([observation.edge_scales.get(each.tail or "", 0.0) for each in self._options])
        away_ms = self._bytes * ms_a_byte + self._edge_ms * scales + fixed_ms
        reply_ms: Array = self._sends @ step_ms + _JITTER * away_ms
        return reply_ms

    def _streaming_accuracy(self, busy_ms: Array, frame_interval_ms: float) -> Array:
        """Accuracy over all the camera's frames: those that a busy vehicle drops get only an older answer."""
        if busy_ms.max() <= frame_interval_ms:
            return self._accuracy
        answered = np.minimum(frame_interval_ms / busy_ms, 1)
        kept = np.interp(busy_ms, self._ages_ms, self._kept)
        accuracy: Array = self._accuracy * (answered + (1 - answered) * kept)
        return accuracy
