import torch
from torch.utils.flop_counter import FlopCounterMode

from tandem.bundle.manifest import IMAGE
from tandem.lane.episodes import baselines, evaluate
from tandem.lane.task import VALIDATION_SEEDS
from tandem.models.lane_policy import VALUES, greedy, new_lane_policy, save_lane_policy, trained_lane_policy


def test_each_of_six_splits_is_enough_to_finish_from():
    model = new_lane_policy()
    with FlopCounterMode(display=False) as counter:
        tensors = model({IMAGE: torch.rand(1, 4, 128, 64) * 255}, [VALUES])
    assert len(model.splits) == 6 and round(counter.get_total_flops() / 1e6, 1) == 11.2
    for split in model.splits:
        assert torch.equal(model({split: tensors[split]}, [VALUES])[VALUES], tensors[VALUES])


def test_saved_weights_come_back_to_half_precision(tmp_path):
    model = new_lane_policy()
    save_lane_policy(model, tmp_path / "weights", "a test")
    for saved, loaded in zip(model.parameters(), trained_lane_policy(tmp_path / "weights").parameters(), strict=True):
        assert torch.equal(saved.half().float(), loaded)


def test_the_shipped_policy_outdrives_the_baselines():
    seeds = VALIDATION_SEEDS[:5]
    score = evaluate(greedy(trained_lane_policy()), seeds)
    others = {name: evaluate(policy, seeds) for name, policy in baselines().items()}
    assert score.reward.mean > 1.5 * max(each.reward.mean for each in others.values())
    assert score.crash_rate.mean < min(others[name].crash_rate.mean for name in ("random", "keep_lane"))
