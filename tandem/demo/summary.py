"""The demo's result, for people and as JSON."""

import itertools
import statistics
from collections import Counter
from collections.abc import Sequence

from tandem.demo.drive import DELAY_MS, UP_BPS, first_exit
from tandem.demo.plan import CUT_S, Plan
from tandem.demo.recording import Played
from tandem.runtime.model import Model


def figures(played: Sequence[Played], model: Model) -> dict[str, object]:
    """The counts, and the one model that the vehicle was given, with its best local AP50."""
    answers = [each.answer for each in played if each.answer]
    ap50 = model.bundle.profile.strategies[model.default_strategy.name].accuracy
    return {
        "frames": len(played),
        "answered": len(answers),
        "from_edge": sum(each.answered_by == "edge" for each in answers),
        "updates": [{"bundle": model.bundle.id, "ap50": ap50, "accepted": True}],
    }


def describe(plan: Plan, played: Sequence[Played], model: Model) -> str:
    """A dozen lines on what was played, who answered, and how accurate each is."""
    exit_name, profile = first_exit(model.bundle), model.bundle.profile
    lines = [
        f"Played {plan.describe()}.",
        f"The demo plays a weak vehicle: it is held to its first exit, {exit_name}, on {model.engine.name}.",
        f"The link is a simulated {UP_BPS / 1e6:g} Mbit/s with a {2 * DELAY_MS:g} ms round trip, cut for {CUT_S:g} s.",
        "It carries real gRPC with mutual TLS, and the times are measured.",
        "",
        f"{'':<16}{'frames':>8}{'answered':>10}{'by edge':>9}{'median ms':>11}{'worst ms':>10}",
    ]
    phases = [list(frames) for _, frames in itertools.groupby(played, lambda each: each.link_is_up)]
    names = ("before the cut", "link cut", "after the cut")
    lines += [_row(name, frames) for name, frames in [*zip(names, phases, strict=False), ("all", played)]]
    lines += ["", f"AP50 on {profile.frames} validation frames ({profile.truth}):"]
    lines.append(f"  vehicle alone, {exit_name}: {profile.strategies[exit_name].accuracy:.2f}")
    from_edge = [each.answer for each in played if each.answer and each.answer.answered_by == "edge"]
    for name, count in Counter(each.strategy for each in from_edge).most_common(3):
        mean_bytes = statistics.mean(each.bytes_sent for each in from_edge if each.strategy == name)
        accuracy = profile.strategies[name].accuracy
        lines.append(f"  with the edge, {name}: {accuracy:.2f} ({count} frames, {mean_bytes:.0f} bytes each)")
    if not from_edge:
        lines.append("  The edge answered no frame: it was not more accurate, or not in time.")
    if missed := sum(each.answer is None for each in played):
        lines += ["", f"{missed} frames gave way to newer ones before their turn. Is this machine busy?"]
    return "\n".join(lines)


def _row(name: str, frames: Sequence[Played]) -> str:
    answers = [each.answer for each in frames if each.answer]
    ages_ms = [each.age_ms for each in answers]
    from_edge = sum(each.answered_by == "edge" for each in answers)
    times = f"{statistics.median(ages_ms):>11.0f}{max(ages_ms):>10.0f}" if answers else ""
    return f"{name:<16}{len(frames):>8}{len(answers):>10}{from_edge:>9}{times}"
