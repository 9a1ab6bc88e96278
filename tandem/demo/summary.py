"""The demo's result, for people and as JSON."""

import itertools
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tandem.cloud.status import WindowSummary
from tandem.demo.accuracy import Update
from tandem.demo.learning import verdict
from tandem.demo.plan import Plan
from tandem.demo.recording import Played
from tandem.demo.stage import DEADLINE_MS, MIN_OBJECTS, RTT_MS, UP_BPS


@dataclass(frozen=True)
class Result:
    """All that a run found."""

    plan: Plan
    played: Sequence[Played]
    updates: Sequence[Update]
    windows: Sequence[WindowSummary]  # none if the user gave a bundle
    max_exit: str
    oracle: str

    @property
    def with_a_model(self) -> list[Played]:
        """The frames from the moment that the vehicle had a bundle."""
        return [each for each in self.played if each.bundle]

    def figures(self) -> dict[str, object]:
        """The counts, and every candidate."""
        answers = [each.answer for each in self.with_a_model if each.answer]
        return {
            "frames": len(self.with_a_model),
            "answered": len(answers),
            "from_edge": sum(each.answered_by == "edge" for each in answers),
            "updates": [
                {"bundle": each.model.bundle.id, "ap50": each.ap50, "accepted": each.accepted} for each in self.updates
            ],
        }

    def describe(self) -> str:
        """What was played, who answered, and the accuracy by update."""
        lines = [
            f"Played {self.plan.describe()}.",
            f"The demo plays a weak vehicle: it is held to its first exit, {self.max_exit}.",
            f"Its link to the edge is a simulated {UP_BPS / 1e6:g} Mbit/s with a {RTT_MS:g} ms round trip.",
            f"It carries real gRPC with mutual TLS. The deadline is {DEADLINE_MS:g} ms, and the times are measured.",
            "",
            *self._answers(),
            "",
            *self.accuracy(),
        ]
        if self.windows:
            lines += ["", f"The gate judged on the uploads' own held-out frames, from {MIN_OBJECTS} objects up:"]
            lines += [f"  {verdict(each)}" for each in self.windows]
        return "\n".join(lines)

    def accuracy(self) -> list[str]:
        """A heading, and a table with a row for each candidate."""
        if not self.updates:
            return ["No window gave a candidate, so there is no accuracy to show."]
        first, unseen, oracle = self.updates[0], self.plan.unseen, Path(self.oracle).name
        if not self.windows:
            profile = first.model.bundle.profile
            lines = [f"AP50 from the bundle's own profile, on {profile.frames} frames ({profile.truth}):"]
        else:
            lines = [
                f"Accuracy by update: AP50 against {first.objects} boxes, model-labelled by {oracle},",
                f"in {len(unseen)} of the frames {unseen[0]} to {unseen[-1]}, which were never played or uploaded:",
            ]
        lines.append(f"  {'bundle':<18}{'':<10}{'best exit':>10}{'first exit':>12}")
        for each in self.updates:
            best, weak = ("-" if ap50 is None else f"{ap50:.2f}" for ap50 in (each.ap50, each.first_exit_ap50))
            state = "accepted" if each.accepted else "refused"
            lines.append(f"  {each.model.bundle.id:<18}{state:<10}{best:>10}{weak:>12}")
        return lines

    def _answers(self) -> list[str]:
        lines = [f"{'':<34}{'from s':>7}{'frames':>8}{'answered':>10}{'by edge':>9}{'median ms':>11}{'worst ms':>10}"]
        was_up = True
        for (bundle, is_up), group in itertools.groupby(self.played, lambda each: (each.bundle, each.link_is_up)):
            phase = ", link cut" if not is_up else "" if was_up else ", after the cut"
            lines.append(_row(f"{bundle or 'no model'}{phase}", list(group)))
            was_up = is_up
        if not (frames := self.with_a_model):
            return lines
        lines.append(_row("all with a model", frames))
        from_edge = [each.answer for each in frames if each.answer and each.answer.answered_by == "edge"]
        for name, count in Counter(each.strategy for each in from_edge).most_common(3):
            mean_bytes = statistics.mean(each.bytes_sent for each in from_edge if each.strategy == name)
            lines.append(f"The edge answered {count} frames by {name}, from {mean_bytes:.0f} bytes each.")
        if not from_edge:
            lines.append("The edge answered none of those: it was not more accurate, or not in time.")
        if missed := sum(each.answer is None for each in frames):
            lines.append(f"{missed} frames gave way to newer ones before their turn. Is this machine busy?")
        return lines


def _row(name: str, frames: Sequence[Played]) -> str:
    answers = [each.answer for each in frames if each.answer]
    ages_ms = [each.age_ms for each in answers]
    from_edge = sum(each.answered_by == "edge" for each in answers)
    times = f"{statistics.median(ages_ms):>11.0f}{max(ages_ms):>10.0f}" if answers else ""
    return f"{name:<34}{frames[0].time_s:>7.0f}{len(frames):>8}{len(answers):>10}{from_edge:>9}{times}"
