"""Edge AI: a search for the most accurate strategy whose predicted latency meets the requirement."""

from collections.abc import Mapping, Sequence

import numpy as np

from tandem.bundle.manifest import Manifest
from tandem.core.strategy import Strategy
from tandem.policy.actions import Follower
from tandem.policy.ladder import Ladder
from tandem.policy.selector import Observation

Layers = Mapping[str, tuple[str, Sequence[float]]]  # by graph: its kind, and what its time is regressed on


def layers_of(manifest: Manifest) -> Layers:
    """What any manifest says of its graphs."""
    return {name: (graph.precision, [graph.flops]) for name, graph in manifest.graphs.items()}


def regressed(step_ms: Mapping[str, float], layers: Layers) -> dict[str, float]:
    """The steps' times by least squares, with one model for each kind of layer. Other steps keep their own."""
    by_kind: dict[str, list[str]] = {}
    for step in step_ms:
        if step in layers:
            by_kind.setdefault(layers[step][0], []).append(step)
    predicted = dict(step_ms)
    for steps in by_kind.values():
        features = np.array([(1.0, *layers[step][1]) for step in steps])
        features /= np.maximum(features.max(0), 1)
        slopes = np.linalg.lstsq(features, np.array([step_ms[step] for step in steps]), rcond=None)[0]
        predicted.update(zip(steps, np.maximum(features @ slopes, 0).tolist(), strict=True))
    return predicted


class EdgeAiSelector:
    """It knows its own device and link, and nothing of other vehicles: to it, the edge has no queue."""

    def __init__(self, ladder: Ladder, rungs: Sequence[Strategy] = (), layers: Layers | None = None) -> None:
        """By default it searches all the ladder's rungs, and regresses on what the manifest says."""
        manifest, measured = ladder.manifest, ladder.profile.strategies
        self._follower, self._layers = Follower(ladder, rungs), layers or layers_of(manifest)
        # Of equally accurate ones, the last split comes first.
        self._rungs = sorted(
            dict.fromkeys((rungs or ladder.rungs)[::-1]), key=lambda each: -measured[each.name].accuracy
        )
        self._steps = [manifest.sending_steps(each) or manifest.vehicle_steps(each) for each in self._rungs]
        self._bits = np.array([8 * measured[each.name].bytes for each in self._rungs])
        self._sends = np.array([each.kind != "local" for each in self._rungs])
        self._tails = list(dict.fromkeys(each.tail or "" for each in self._rungs))
        self._tail_places = np.array([self._tails.index(each.tail or "") for each in self._rungs])
        edge_steps = [manifest.edge_steps(each) for each in self._rungs]
        edge_ms = regressed(
            {step: ladder.profile.step_ms.get(step, 0.0) for each in edge_steps for step in each}, self._layers
        )
        self._edge_ms = np.array([sum(map(edge_ms.__getitem__, each)) for each in edge_steps])
        self._vehicle_ms, self._fitted_ms = np.zeros(len(self._rungs)), 0.0

    def choose(self, observation: Observation) -> Strategy:
        """The first that is in time, and that vehicle and link can keep up with. If none is, the quickest."""
        total_ms = sum(observation.step_ms.values())
        if not self._fitted_ms:  # once, on the device's own profile; after that the whole device may slow down
            step_ms, self._fitted_ms = regressed(observation.step_ms, self._layers), total_ms
            self._vehicle_ms = np.array([sum(map(step_ms.__getitem__, each)) for each in self._steps])
        vehicle_ms = self._vehicle_ms * (total_ms / (self._fitted_ms or 1.0))
        link_ms = self._bits * (1e3 * observation.payload_scale / max(observation.rate_bps, 1.0))
        scales = np.array([observation.edge_scales.get(tail) or 1.0 for tail in self._tails])
        away_ms = link_ms + self._edge_ms * scales[self._tail_places] + observation.rtt_ms
        latency_ms = vehicle_ms + np.where(self._sends, away_ms if observation.can_offload else np.inf, 0.0)
        meets = latency_ms <= observation.deadline_ms - observation.age_ms
        meets &= np.maximum(vehicle_ms, link_ms) <= observation.frame_interval_ms
        rung = self._rungs[meets.argmax() if meets.any() else latency_ms.argmin()]
        return self._follower.strategy(rung, 1, observation)
