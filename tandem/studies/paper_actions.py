"""What the fleet paper lets each of its methods choose, on its own networks."""

import itertools
from collections.abc import Sequence
from typing import Literal

from tandem.core.strategy import Strategy
from tandem.policy.actions import ActionGroups
from tandem.policy.edge_ai import Layers
from tandem.studies.measured_network import MeasuredNetwork, Payload, jpeg_name, strategy_name

Ablation = Literal[
    "full", "always_server", "always_vehicle", "no_compression", "highest_compression", "lowest_compression", "no_exits"
]
_AUTOENCODERS = range(9)  # none, then from the thinnest
_JPEG_QUALITY = 75


def maddpg_groups(network: MeasuredNetwork, payload: Payload = "float32", ablation: Ablation = "full") -> ActionGroups:
    """Exit, split and autoencoder. An ablation leaves a group one option."""
    exits, splits, autoencoders = network.exits, network.splits, _AUTOENCODERS
    options: dict[Ablation, tuple[Sequence[str], Sequence[str], Sequence[int]]] = {
        "full": (exits, splits, autoencoders),
        "always_server": (exits, splits[:1], autoencoders[:1]),
        "always_vehicle": (exits, splits[-1:], autoencoders[:1]),
        "no_compression": (exits, splits, autoencoders[:1]),
        "highest_compression": (exits, splits, autoencoders[1:2]),
        "lowest_compression": (exits, splits, autoencoders[-1:]),
        "no_exits": (exits[-1:], splits, autoencoders),
    }
    rungs = tuple(network.strategy_for(*each, payload) for each in itertools.product(*options[ablation]))
    return ActionGroups(tuple(map(len, options[ablation])), rungs)


def edgeml_groups(network: MeasuredNetwork) -> ActionGroups:
    """The split alone, with no autoencoder. EdgeML's thresholds choose the exit."""
    rungs = tuple(network.strategy_for(network.exits[-1], split) for split in network.splits)
    return ActionGroups((len(rungs),), rungs)


def edge_ai_search(network: MeasuredNetwork) -> tuple[Sequence[Strategy], Layers]:
    """The `rungs` and `layers` of an EdgeAiSelector: each exit and split, uncompressed, and the layers' sizes."""
    layers = {
        name: (layer.kind, [network.manifest.graphs[name].flops, layer.input_values, layer.output_values])
        for name, layer in network.layers.items()
    }
    return maddpg_groups(network, ablation="no_compression").rungs, layers


def fixed_strategies(network: MeasuredNetwork) -> dict[str, str]:
    """The strategy of each baseline that never chooses. All run the whole network."""
    last = network.exits[-1]
    return {
        "server_only": network.strategy_for(last, network.splits[0]).name,
        "server_jpeg": strategy_name(jpeg_name(_JPEG_QUALITY), last),
        "vehicle_only": last,
    }
