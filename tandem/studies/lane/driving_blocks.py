"""The parts of the lane report that come from driving: the compression search, and the closed loop."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tandem.reports.charts import Axis, Bars, Lines, Series
from tandem.reports.page import Block, Finding, Plot, Table
from tandem.studies.display import listed, series_of
from tandem.studies.intervals import Estimate, estimate, ratio
from tandem.studies.lane.delays import DELAYS_MS, LOSSY_MS, ClosedLoop
from tandem.studies.lane.measured_policy import LOSSES, PNG, RAW, Candidate, Drives, MeasuredPolicy

_LOSS_NAMES = {"dqn": "DQN loss", "reconstruction": "reconstruction loss", "coded": "entropy-coded"}


def search_blocks(policy: MeasuredPolicy) -> Iterator[Block]:
    """Algorithm 1's trials."""
    yield (
        f"At each split, Algorithm 1 tries more and more channels, and stops at the first that keeps "
        f"{policy.threshold:.0%} of the unsplit reward on up to {len(policy.unsplit_validation.rewards)} validation "
        f"episodes. It tried {len(policy.candidates)} autoencoders."
    )
    for loss in LOSSES:
        series = []
        for split in policy.splits:
            tried = [each for each in policy.candidates if (each.split, each.loss) == (split, loss)]
            shares = [100 * each.validation.share_of(policy.unsplit_validation).mean for each in tried]
            series.append(Series(split, shares, [each.channels for each in tried]))
        axes = Axis("Channels", log=True), Axis("Validation reward, % of unsplit")
        failed = [split for split, each in policy.chosen(loss).items() if each is None]
        note = f"None keeps the reward at {listed(failed)}." if failed else "Every split keeps the reward."
        yield Plot(Lines(f"Search, {_LOSS_NAMES[loss]}", *axes, series, {"threshold": 100 * policy.threshold}), note)


def split_blocks(policy: MeasuredPolicy) -> Iterator[Block]:
    """Data and reward, by split and by loss."""
    unsplit, measured = policy.unsplit_test, policy.test.strategies
    raw, png = measured[RAW].bytes, measured[PNG].bytes
    rows = [(name, "", "", f"{size:,.0f}", *_tested(unsplit, unsplit)) for name, size in ((RAW, raw), (PNG, png))]
    sizes, means = [], []
    for loss in LOSSES:
        last = [policy.last_tried(split, loss) for split in policy.splits]
        sizes.append(Series(_LOSS_NAMES[loss], [each.bytes for each in last]))
        count, size = sum(each.is_chosen for each in last), np.mean([each.bytes for each in last])
        means.append((_LOSS_NAMES[loss], f"{count} of {len(last)}", f"{size:,.0f}", _mean_share(last, unsplit)))
        for each in last:
            driven = _tested(each.test, unsplit) if each.test else ("",) * 4
            kept = "yes" if each.is_chosen else "no"
            rows.append((f"{each.split}, {_LOSS_NAMES[loss]}", str(each.channels), kept, f"{each.bytes:,.0f}", *driven))
    yield Table([("Autoencoder", "Splits kept", "Bytes", "% of unsplit"), *means], "Means over all the splits below.")
    heading = ("Sent", "Channels", "Kept", "Bytes", "Episodes", "Reward", "Crashes, %", "% of unsplit")
    note = "Unseen episodes, with no delay. A split that isn't kept shows its widest autoencoder."
    yield Table([heading, *rows], note)
    chart = Bars("Bytes sent", Axis("Bytes", log=True, low=1), policy.splits, sizes, "{:,.0f}")
    yield Plot(chart, f"The raw observation has {raw:,.0f} bytes, and its PNG {png:,.0f}.", wide=True)


def delay_finding(loop: ClosedLoop) -> Finding:
    """What the longest delay costs, and the shortest whose cost is beyond doubt."""
    prompt, latest = loop.late[0], loop.late[DELAYS_MS[-1]]
    shares = {delay_ms: each.share_of(prompt) for delay_ms, each in loop.late.items()}
    sure = [f"{each} ms, at {share.shown(0, 100)}%" for each, share in shares.items() if sum(share) < 1]
    blind = [f"{name} earns {_reward(each).mean:.1f}" for name, each in loop.blind.items()]
    return Finding(
        f"Actions that are {DELAYS_MS[-1]} ms late take the reward from {_reward(prompt).mean:.1f} to "
        f"{_reward(latest).mean:.1f}, and crashes go from {np.mean(prompt.crashes):.0%} to "
        f"{np.mean(latest.crashes):.0%}.",
        [
            f"The shortest delay with a clear loss is {sure[0]} of the reward." if sure else "No loss is clear.",
            f"Without looking at the road, {listed(blind)}.",
        ],
    )


def delay_blocks(loop: ClosedLoop) -> Iterator[Block]:
    """Reward and crashes of the unsplit policy."""
    x, prompt = Axis("Delay, ms"), loop.late[0]
    yield (
        f"The car holds its last action until the next arrives, rounded up to a physics step of {DELAYS_MS[1]} ms. "
        f"Each row is the unsplit policy, or one that doesn't look, on the same {len(prompt.rewards)} unseen episodes."
    )
    rewards = series_of("policy", {at: _reward(each) for at, each in loop.late.items()})
    levels = {name: _reward(each).mean for name, each in loop.blind.items()}
    yield Plot(Lines("Reward by delay", x, Axis("Reward", low=0), [rewards], levels))
    crashes = series_of("policy", {at: _crashes(each) for at, each in loop.late.items()}, 100)
    yield Plot(Lines("Crashes by delay", x, Axis("Episodes that crash, %", low=0, high=100), [crashes]))
    named = {f"{at} ms late": each for at, each in loop.late.items()}
    named |= {f"{share:.0%} lost, the rest {LOSSY_MS} ms late": each for share, each in loop.lost.items()}
    rows = [(name, *_driven(each), each.share_of(prompt).shown(0, 100)) for name, each in (named | loop.blind).items()]
    yield Table([("Actions", "Reward", "Crashes, %", "% of the reward with no delay"), *rows])


def _mean_share(candidates: list[Candidate], unsplit: Drives) -> str:
    """On the episodes that all have driven."""
    if not (tests := [each.test.rewards for each in candidates if each.test]):
        return ""
    rewards = np.mean(list(zip(*tests, strict=False)), 1)
    return ratio(rewards[None], np.array([unsplit.rewards[: len(rewards)]])).shown(1, 100)


def _tested(drives: Drives, unsplit: Drives) -> tuple[str, ...]:
    return str(len(drives.rewards)), *_driven(drives), drives.share_of(unsplit).shown(1, 100)


def _reward(drives: Drives) -> Estimate:
    return estimate(np.array([drives.rewards]))


def _crashes(drives: Drives) -> Estimate:
    return estimate(np.array([drives.crashes], float))


def _driven(drives: Drives) -> tuple[str, str]:
    return _reward(drives).shown(1), "{:.0f} ({:.0f} to {:.0f})".format(
        *(100 * each for each in drives.score.crash_rate)
    )
