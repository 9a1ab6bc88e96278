import numpy as np
import pytest

from tandem.cell.settings import CellSettings
from tandem.cell.workload import Workload
from tandem.policy.actions import groups_of
from tandem.policy.edge_ai import EdgeAiSelector
from tandem.policy.selector import Observation
from tandem.studies.measured_network import MeasuredNetwork
from tandem.studies.paper_actions import edge_ai_search, edgeml_groups, fixed_strategies, maddpg_groups

NETWORK = MeasuredNetwork.open("alexnet")
WORKLOAD = Workload(NETWORK.manifest, NETWORK.validation)


def names(groups):
    return {each.name for each in groups.rungs}


@pytest.mark.parametrize("payload", ["float32", "coded"])
def test_the_three_groups_are_exit_split_and_autoencoder(payload):
    groups = maddpg_groups(NETWORK, payload)
    scores = np.concatenate([np.eye(2)[1], np.eye(10)[1], np.eye(9)[5]])
    assert groups.sizes == (2, 10, 9)
    assert groups.chosen(scores)[0].name == f"conv1-ae5-{payload}-exit2"


def test_each_ablation_takes_its_part_away():
    def left(ablation):
        return names(maddpg_groups(NETWORK, ablation=ablation))

    assert left("always_server") == {"input-float32-exit1", "input-float32-exit2"}
    assert left("always_vehicle") == {"exit1", "exit2"}
    assert not any("-ae" in name for name in left("no_compression") | names(edgeml_groups(NETWORK)))
    assert all("-ae1-" in name for name in left("highest_compression") - {"exit1", "exit2"})
    assert all("-ae8-" in name for name in left("lowest_compression") - {"exit1", "exit2"})
    assert all(name.endswith("exit2") for name in left("no_exits"))


def test_groups_for_any_bundle_reach_all_of_a_long_ladder_with_few_options():
    groups = groups_of(WORKLOAD.ladder)
    assert set(groups.rungs) == set(NETWORK.manifest.strategies)
    assert sum(groups.sizes) < len(NETWORK.manifest.strategies) / 4


def test_edge_ai_offloads_from_a_slow_vehicle_only_if_the_link_is_quick_enough():
    selector = EdgeAiSelector(WORKLOAD.ladder, *edge_ai_search(NETWORK))
    settings = CellSettings(vehicle_gflops=1)
    step_ms, scales = WORKLOAD.step_ms(settings), WORKLOAD.edge_scales(settings)
    quick, slow = (
        selector.choose(Observation(6.5, step_ms, can_offload=True, rate_bps=rate_bps, edge_scales=scales))
        for rate_bps in (16e6, 1e3)
    )
    assert (quick.name, slow.name) == (fixed_strategies(NETWORK)["server_only"], "exit1")
