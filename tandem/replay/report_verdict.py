"""Whether offloading pays, in sentences that are true of one replay."""

from collections.abc import Iterator
from dataclasses import dataclass

from tandem.bundle.manifest import Manifest
from tandem.replay.chance import FEWEST_PARTS, PART_S, common_gain, gain, interval, margin, rare_classes
from tandem.replay.results import ReplayResult, Row

_LEAST_GAIN = 0.01  # of AP50; less isn't worth a server, however sure it is
_BUDGET_SLACK = 1.1  # a vehicle that is held to its budget may run this far ahead of its pace in one short run
_OVERLOOKED_GAIN = 0.03  # a stretch whose interval reaches this far can't say that offloading doesn't pay
_GRAFT = "Training with --large-tail gives the edge a large model."
_LONGER = "Replay a longer stretch, with --frames or a longer drive."
_NO_GAIN = "Offloading doesn't pay here."
_NEVER = "No row got an answer from the edge that it could use."


@dataclass(frozen=True)
class Verdict:
    """`pays` is None where the run can't tell. `row` is the one that it rests on, and `local` the best local-only."""

    pays: bool | None
    headline: str
    reasons: tuple[str, ...]
    row: Row | None = None
    local: Row | None = None

    @property
    def gain_interval(self) -> tuple[float, float] | None:
        """The 95% interval of `row`'s gain over `local`; None without those, or if the stretch is too short."""
        return interval(self.row, self.local) if self.row and self.local else None


def judge(result: ReplayResult, manifest: Manifest) -> Verdict:
    """Offloading pays if it beats the vehicle alone by a point and by more than chance, within the budget."""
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
    pays, headline, row = _decided(result, helped, local) if helped else (False, _NO_GAIN, offloading[0])
    reasons = [_NEVER]
    if helped:
        reasons = [f"{_comparison(row, local)} {_cost(result, row)}", " ".join(_sureness(result, row, local))]
        reasons += [_LONGER] if pays is None else ()
        reasons += _rivals(result, row, local, offloading)
    reasons += () if helped and gain(row, local) >= _LEAST_GAIN else _cause(result)
    if not any(each.tail and each.tail not in manifest.exits for each in manifest.strategies):
        reasons.append(f"This bundle has no large tail, so the edge only runs the vehicle's own network. {_GRAFT}")
    return Verdict(pays, headline, tuple(reasons), row, local)


def _decided(result: ReplayResult, helped: list[Row], local: Row) -> tuple[bool | None, str, Row]:
    """From the rows that got answers from the edge, best first: whether it pays, the headline, and the row."""
    gaining = [each for each in helped if gain(each, local) >= _LEAST_GAIN]
    clear = [
        each
        for each in gaining
        if gain(each, local) > margin(each, local) and common_gain(result, each, local) >= _LEAST_GAIN
    ]
    budget = f"the budget of {result.settings.monthly_budget_gb:g} GB a month"
    if affordable := [each for each in clear if is_affordable(result, each)]:
        row = _preferred(affordable)
        return True, f"Offloading pays{'' if row.kind == 'selector' else f', with the strategy {row.name}'}.", row
    if clear and any(is_affordable(result, each) for each in gaining):
        return None, f"Offloading pays above {budget}, and may within it.", _preferred(clear)
    if clear:
        return False, f"Offloading pays only above {budget}.", _preferred(clear)
    if gaining:
        return None, "Offloading may pay, but this drive can't show it.", _preferred(gaining)
    if gain(helped[0], local) + margin(helped[0], local) >= _OVERLOOKED_GAIN:
        return None, "Offloading shows no gain, but this drive can't rule one out.", helped[0]
    return False, _NO_GAIN, helped[0]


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
    gap = round(100 * row.streaming_ap50, 1) - round(100 * local.streaming_ap50, 1)  # so that the sentence adds up
    change = f"{abs(gap):.1f} points {'more' if gap > 0 else 'less'}" if gap else "no change"
    return (
        f"Streaming accuracy is {points(row.streaming_ap50)} with {row.name}, against {points(local.streaming_ap50)} "
        f"for the vehicle alone ({local.name}): {change}."
    )


def _sureness(result: ReplayResult, row: Row, local: Row) -> Iterator[str]:
    if bounds := interval(row, local):
        yield f"The gain's 95% interval is {100 * bounds[0]:+.1f} to {100 * bounds[1]:+.1f} points."
    else:
        yield f"It takes over {FEWEST_PARTS * PART_S:g} s of scored driving to tell a gain from chance."
    if 0 < len(rare := rare_classes(result, row)) < len(row.class_ap50):
        names = ", ".join(f"{name} ({result.class_boxes[name]})" for name in rare)
        yield f"Without the classes of few boxes, {names}, the gain is {100 * common_gain(result, row, local):+.1f}."


def _cost(result: ReplayResult, row: Row) -> str:
    hours = result.settings.driving_hours_a_day
    return f"That takes {gigabytes(row.gb_per_month)} GB a month, at {hours:g} h of driving a day."


def _rivals(result: ReplayResult, row: Row, local: Row, offloading: list[Row]) -> Iterator[str]:
    """What the budget leaves, what more data would buy, and how the selector does where a fixed strategy won."""
    budget = f"the budget of {result.settings.monthly_budget_gb:g} GB"
    within = [each for each in offloading if is_affordable(result, each)]
    if row in within:
        others = {within[0].name: "Within the budget too"} if gain(within[0], row) >= _LEAST_GAIN else {}
        others |= {offloading[0].name: f"Above {budget}"} if gain(offloading[0], within[0]) >= _LEAST_GAIN else {}
    else:
        others = {offloading[0].name: "At best"} if gain(offloading[0], row) >= _LEAST_GAIN else {}
        others |= {each.name: f"Within {budget}" for each in within[:1]}
    if row.kind != "selector":
        selectors = [each for each in (within if row in within else offloading) if each.kind == "selector"]
        others |= {each.name: "Left to choose by itself" for each in selectors[:1] if each.name not in others}
    for name, lead in others.items():
        other = result.rows[name]
        yield (
            f"{lead}, {name} scores {points(other.streaming_ap50)} ({100 * gain(other, local):+.1f}) "
            f"for {gigabytes(other.gb_per_month)} GB."
        )


def _cause(result: ReplayResult) -> Iterator[str]:
    """Whether it is the model or the link that leaves no gain."""
    best = {each.kind == "local": each for each in sorted(result.points, key=lambda each: each.ap50)}
    if len(best) < 2:
        return
    edge, gap = best[False], best[False].ap50 - best[True].ap50
    if gap < _LEAST_GAIN:
        yield "A faster link wouldn't help: with no delay at all, the edge is still not a point ahead of the best exit."
    else:
        yield f"With no delay {edge.name} would gain {points(gap)} points, but its answers are too late or too few."


def _preferred(rows: list[Row]) -> Row:
    """The best selector, since that is what a vehicle runs unless it is told otherwise, or else the best row."""
    return next((each for each in rows if each.kind == "selector"), rows[0])
