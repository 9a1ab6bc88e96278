"""Whether offloading pays, in sentences that are true of one replay."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from tandem.bundle.manifest import Manifest
from tandem.replay.results import ReplayResult, Row

_LEAST_GAIN = 0.01  # of AP50; less isn't worth a server, however sure it is
_BUDGET_SLACK = 1.1  # a vehicle that is held to its budget may run this far ahead of its pace in one short run
_NOISE_IN_A_SECOND = 0.15  # of AP50: about two standard deviations of the gap between two detectors on real drives
_GRAFT = "Training with --large-tail gives the edge a large model."
_NEVER = "No row got an answer from the edge that it could use."


@dataclass(frozen=True)
class Verdict:
    """`pays` is None where the run can't tell. `row` is the one that it rests on, and `local` the best local-only."""

    pays: bool | None
    headline: str
    reasons: tuple[str, ...]
    row: Row | None = None
    local: Row | None = None


def judge(result: ReplayResult, manifest: Manifest) -> Verdict:
    """Offloading pays if it beats the best local exit by a point and by more than the noise, within the budget."""
    rows = sorted(result.rows.values(), key=lambda each: -each.streaming_ap50)
    local = next((each for each in rows if each.kind == "local"), None)
    offloading = [each for each in rows if each.kind != "local"]
    if all(each.kind == "local" for each in manifest.strategies):
        reason = "It has no strategy that sends anything, so every row is the vehicle alone."
        return Verdict(None, "This bundle can't offload.", (reason, _GRAFT), None, local)
    if not rows[0].class_ap50:
        reason = "The truth has no object of the bundle's classes in these frames. Replay a stretch that shows some."
        return Verdict(None, "No verdict: there is nothing to detect.", (reason,))
    if local is None or not offloading:
        reason = "It takes a local exit and a row that offloads. Add fixed to --selectors."
        return Verdict(None, "No verdict: there is nothing to compare.", (reason,), None, local)

    helped = [each for each in offloading if each.helped_share > 0]
    gaining = [each for each in helped if _gain(each, local) >= _LEAST_GAIN]
    clear = [each for each in gaining if _gain(each, local) > noise(result)]
    affordable = [each for each in clear if is_affordable(result, each)]
    budget = f"the budget of {result.settings.monthly_budget_gb:g} GB a month"
    pays: bool | None
    if affordable:
        pays, row = True, _preferred(affordable)
        headline = "Offloading pays." if row.kind == "selector" else f"Offloading pays, with the strategy {row.name}."
    elif clear and any(is_affordable(result, each) for each in gaining):
        pays, row, headline = None, _preferred(clear), f"Offloading pays above {budget}, and may within it."
    elif clear:
        pays, row, headline = False, _preferred(clear), f"Offloading pays only above {budget}."
    elif gaining:
        pays, row, headline = None, _preferred(gaining), "Offloading may pay, but this drive can't show it."
    else:
        pays, row, headline = False, (helped or offloading)[0], "Offloading doesn't pay here."

    reasons = [f"{_comparison(row, local)} {_cost(result, row)}" if helped else _NEVER]
    if gaining and not clear:
        reasons.append("That gain is inside the noise. Replay a longer stretch, with --frames or a longer drive.")
    reasons += _rivals(result, row, local, offloading) if helped else ()
    reasons += () if gaining else _cause(result)
    if not any(each.tail and each.tail not in _exits(manifest) for each in manifest.strategies):
        reasons.append(f"This bundle has no large tail, so the edge only runs the vehicle's own network. {_GRAFT}")
    return Verdict(pays, headline, tuple(reasons), row, local)


def caveats(result: ReplayResult) -> Iterator[str]:
    """What the verdict must not be passed on without."""
    yield f"With {_seen_s(result):,.3g} s of driving seen, a gap under {points(noise(result))} points may be chance."
    if left_out := [each.name for each in result.points if each.kind == "local" and each.name not in result.rows]:
        yield f"The vehicle alone may do better by an exit that was left out: {', '.join(left_out)}."
    if "model-labelled" in result.truth:
        yield "Against model-labelled boxes, accuracy is agreement with a model, and flatters an edge that runs it."
    if result.trace.is_synthetic:
        yield "The link is a synthetic one, and not recorded on this route."
    for side, timing in (("vehicle", result.vehicle_timing), ("edge", result.edge_timing)):
        if timing.origin == "estimate":
            yield f"The {side}'s times are an estimate."


def noise(result: ReplayResult) -> float:
    """The gain that chance could give, as a rule of thumb."""
    return min(1.0, _NOISE_IN_A_SECOND / math.sqrt(_seen_s(result)))


def is_affordable(result: ReplayResult, row: Row) -> bool:
    """Whether the row's data fits the monthly budget."""
    return row.gb_per_month <= result.settings.monthly_budget_gb * (1 if row.budget_gb is None else _BUDGET_SLACK)


def gigabytes(gb: float) -> str:
    """To two or three figures, without the unit."""
    return f"{gb:,.{0 if gb >= 100 or not gb else 1 if gb >= 1 else 2}f}" if gb >= 0.01 or not gb else "<0.01"


def points(ap50: float) -> str:
    """An AP50, or a difference of two, out of 100."""
    return f"{100 * ap50:.1f}"


def _comparison(row: Row, local: Row) -> str:
    gain = round(100 * row.streaming_ap50, 1) - round(100 * local.streaming_ap50, 1)  # so that the sentence adds up
    change = f"{abs(gain):.1f} points {'more' if gain > 0 else 'less'}" if gain else "no change"
    return (
        f"Streaming accuracy is {points(row.streaming_ap50)} with {row.name}, against {points(local.streaming_ap50)} "
        f"for the vehicle alone ({local.name}): {change}."
    )


def _cost(result: ReplayResult, row: Row) -> str:
    hours = result.settings.driving_hours_a_day
    return f"That takes {gigabytes(row.gb_per_month)} GB a month, at {hours:g} h of driving a day."


def _rivals(result: ReplayResult, row: Row, local: Row, offloading: list[Row]) -> Iterator[str]:
    """What the budget leaves, what more data would buy, and how the selector does where a fixed strategy won."""
    budget = f"the budget of {result.settings.monthly_budget_gb:g} GB"
    within = [each for each in offloading if is_affordable(result, each)]
    better = [each for each in offloading if _gain(each, row) >= _LEAST_GAIN]
    others = {each.name: "As a fixed strategy" for each in better[:1] if each.kind != "selector"}
    if row in within:
        others |= {each.name: f"Above {budget}" for each in better[:1] if each not in within}
    else:
        others |= {each.name: f"Within {budget}" for each in within[:1]}
    if row.kind != "selector":
        selectors = [each for each in (within if row in within else offloading) if each.kind == "selector"]
        others |= {each.name: "Left to choose by itself" for each in selectors[:1] if each.name not in others}
    for name, lead in others.items():
        other = result.rows[name]
        yield (
            f"{lead}, {name} scores {points(other.streaming_ap50)} ({100 * _gain(other, local):+.1f}) "
            f"for {gigabytes(other.gb_per_month)} GB."
        )


def _cause(result: ReplayResult) -> Iterator[str]:
    """Whether it is the model or the link that leaves no gain."""
    best = {each.kind == "local": each for each in sorted(result.points, key=lambda each: each.ap50)}
    if len(best) < 2:
        return
    edge, gain = best[False], best[False].ap50 - best[True].ap50
    if gain < _LEAST_GAIN:
        yield "A faster link wouldn't help: with no delay at all, the edge is still not a point ahead of the best exit."
    else:
        yield f"With no delay {edge.name} would gain {points(gain)} points, but its answers are too late or too few."


def _seen_s(result: ReplayResult) -> float:
    """A second loop shows no new scene."""
    return min(result.drive_frames / result.fps, result.duration_s)


def _gain(row: Row, other: Row) -> float:
    return row.streaming_ap50 - other.streaming_ap50


def _exits(manifest: Manifest) -> set[str]:
    return {each.name for each in manifest.strategies if each.kind == "local"}


def _preferred(rows: list[Row]) -> Row:
    """The best selector, since that is what a vehicle runs unless it is told otherwise, or else the best row."""
    return next((each for each in rows if each.kind == "selector"), rows[0])
