"""Streaming AP50 over real cellular traces: `auto` beside local-only and the fixed strategies.

    python -m benchmarks.replay BUNDLE DATA [--seconds S]    # DATA has traces/NAME.up too

The last quarters of the drives of 10 fps or more play one after another, in a loop, over each whole trace. The
vehicle's times are those of the bundle's profile, and the edge's an H100's. AP50 is the mean of vehicles and people
against the oracle's boxes, and the columns `vehicles` and `people` score the same run by human labels. `Edge` is the
share of frames that its answers reached, in time or carried. "Best" is by the oracle's figure on that very run. A
strategy is not run over a trace if, with no delay and no outage, it is well behind one that was. Local-only is the best
exit, with the same smoothing of its boxes: each step always takes the same time, so no mixture of exits does better.
"""

import argparse
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.drives import HELD_OUT_FROM, HUMAN, SMOOTH_DRIVES, human_labels, oracle_labels, video
from benchmarks.markdown import print_table
from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import JpegCodec
from tandem.policy.requirements import Requirements
from tandem.replay.devices import edge_model, times_for
from tandem.replay.recording import Shot, record
from tandem.replay.run import Drive, Plan, Played, play_all
from tandem.replay.scorecard import Judge
from tandem.replay.settings import ReplaySettings
from tandem.replay.trace import Trace
from tandem.replay.trace_files import open_trace
from tandem.scoring.labels import read_labels
from tandem.scoring.precision import ROAD_GROUPS
from tandem.scoring.truth import Truth, in_classes
from tandem.sources.inputs import open_source

DRIVING = ("ATT-LTE-driving-2016", "ATT-LTE-driving")
TRACES = (*DRIVING, "Verizon-LTE-short", "TMobile-LTE-short")
HARDER = {"150 ms round trip": {"rtt_ms": 150}, "an edge of 2 frames a second": {"edge_fps": 2}}  # on the first trace
HEADING = ["", "Oracle", *HUMAN.values(), "Late", "p99 ms", "Bytes", "GB/month", "Edge"]
HALF = "auto, half the JPEG's data"
POINTS_OVER_JPEG, POINTS_OVER_LOCAL = 3, 5
FIRST_TRIED = 3  # of the strategies, before the others are held against the best of those
LOOP_SLACK = 0.015  # a run that ends in mid-loop sees some drives once more than others, and may score that much more


def recorded(bundle: Bundle, data: Path, most_frames: int | None) -> Drive:
    """The held-out quarters. The first judge is the oracle, and the others are those of HUMAN."""
    model, classes = edge_model(bundle, None), bundle.manifest.task.classes
    shots: list[Shot] = []
    truths: dict[str, list[Truth | None]] = {name: [] for name in ("oracle", *HUMAN)}
    for drive in SMOOTH_DRIVES:
        source = open_source(video(data, drive))
        count = source.count() or 0
        frames = list(source.frames(range(round(HELD_OUT_FROM * count), count)[:most_frames]))
        shots += record(model, bundle.manifest.strategies, frames, source.fps)
        files = {"oracle": oracle_labels(data, drive), drive: human_labels(data, drive)}
        for name, own in truths.items():
            labels = read_labels(files[name]) if name in files else None
            covered = set(labels.indices(source)) if labels else ()
            own += [
                in_classes(labels.truth(source, each), classes) if each.index in covered else None for each in frames
            ]
    judges = [Judge(truths["oracle"], ROAD_GROUPS)]
    judges += [Judge(truths[drive], {group: ROAD_GROUPS[group]}) for drive, group in HUMAN.items()]
    return Drive(bundle, shots, judges, times_for("vehicle", "bundle", bundle), times_for("edge", "h100", bundle))


def fixed_runs(drive: Drive, plan: Plan, names: Sequence[str]) -> dict[str, Played]:
    """The plan with each of those strategies."""
    plans = [replace(plan, requirements=Requirements(strategy=name)) for name in names]
    return dict(zip(names, play_all(drive, plans), strict=True))


def ceilings_of(drive: Drive) -> dict[str, float]:
    """The most that each strategy could score, highest first: its figure on an ideal link, or its fallback's."""
    ideal = Trace.of_rates("ideal", np.array([0.0, 1.0]), np.array([1e10]))
    once = ReplaySettings(rtt_ms=0, seconds=sum(each.interval_s for each in drive.shots))
    strategies = drive.bundle.manifest.strategies
    runs = fixed_runs(drive, Plan(ideal, once, Requirements()), [each.name for each in strategies])
    scores = {name: each.score.ap50() for name, each in runs.items()}
    alone = max(scores[each.name] for each in strategies if each.kind == "local")
    ranked = sorted(strategies, key=lambda each: -scores[each.name])
    return {each.name: max(scores[each.name], alone if each.codec else 0) + LOOP_SLACK for each in ranked}


def compare(drive: Drive, plan: Plan, ceilings: Mapping[str, float]) -> dict[str, tuple[str, Played]]:
    """By role: the selector or strategy that has it, and its run."""
    manifest, runs = drive.bundle.manifest, dict[str, Played]()
    codecs = {name: manifest.codecs.get(manifest.strategy(name).codec) for name in ceilings}

    def best(names: Sequence[str], first: int = 1) -> tuple[str, Played]:
        runs.update(fixed_runs(drive, plan, [each for each in names[:first] if each not in runs]))
        found = max(runs[each].score.ap50() for each in names if each in runs)
        runs.update(fixed_runs(drive, plan, [each for each in names if each not in runs and ceilings[each] > found]))
        name = max((each for each in names if each in runs), key=lambda each: runs[each].score.ap50())
        return name, runs[name]

    roles = {
        "local-only": best([name for name, codec in codecs.items() if codec is None]),
        "best fixed": best(list(codecs), FIRST_TRIED),
        "best JPEG": best([name for name, codec in codecs.items() if isinstance(codec, JpegCodec)]),
    }
    budgets_gb = {
        "auto": None,
        HALF: roles["best JPEG"][1].gb_per_month / 2,
        "auto, default budget": plan.settings.monthly_budget_gb,
    }
    autos = play_all(drive, [replace(plan, budget_gb=each) for each in budgets_gb.values()])
    return roles | {role: ("auto", each) for role, each in zip(budgets_gb, autos, strict=True)}


def cells(role: str, name: str, played: Played) -> list[str]:
    """A row under HEADING."""
    score = played.score
    return [
        role if name == "auto" else f"{role}: `{name}`",
        *(f"{score.ap50(judge):.3f}" for judge in range(len(score.ap50s))),
        f"{score.late_share:.2%}",
        f"{score.p99_ms:.0f}",
        f"{score.bytes_per_frame:,.0f}",
        f"{played.gb_per_month:.1f}",
        f"{score.helped_share:.0%}",
    ]


def verdicts(roles: Mapping[str, tuple[str, Played]], is_driving: bool) -> str:
    """Each target, and whether it is met."""
    targets = [("auto", "best fixed", 0)]
    if is_driving:
        targets += [(HALF, "best JPEG", POINTS_OVER_JPEG), ("auto", "local-only", POINTS_OVER_LOCAL)]
    lines = []
    for role, rival, wanted in targets:
        points = 100 * (roles[role][1].score.ap50() - roles[rival][1].score.ap50())
        lines.append(
            f"{'met' if points >= wanted else 'MISSED'}: {role} is {points:+.1f} points on {rival}, for {wanted:+}"
        )
    late_share = roles["auto"][1].score.late_share
    return "\n".join(
        [*lines, f"{'MISSED' if late_share else 'met'}: auto leaves {late_share:.2%} of frames late, for none"]
    )


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=0, help="cut each trace short, for a try")
    parser.add_argument("--frames", type=int, help="cut each drive short, for a try")
    arguments = parser.parse_args()
    traces = {name: open_trace(arguments.data / "traces" / f"{name}.up") for name in TRACES}
    drive = recorded(Bundle.open(arguments.bundle), arguments.data, arguments.frames)
    start_s, ceilings = time.monotonic(), ceilings_of(drive)
    print(f"{len(drive.shots)} frames in the loop; a month has {ReplaySettings().month_s / 3600:g} hours of driving.")
    cases = [(name, "40 ms round trip", {}) for name in TRACES] + [(TRACES[0], *each) for each in HARDER.items()]
    for name, condition, changes in cases:
        settings = ReplaySettings(seconds=arguments.seconds, **changes)
        roles = compare(drive, Plan(traces[name], settings, Requirements()), ceilings)
        link = f"{traces[name].mean_bps / 1e6:.1f} Mbit/s, out for up to {traces[name].longest_outage_s:.0f} s"
        print(f"\n{name}, {link}, {drive.duration_s(traces[name], settings):.0f} s, {condition}\n")
        print_table(HEADING, [cells(role, *each) for role, each in roles.items()])
        if not changes:
            print(verdicts(roles, name in DRIVING), flush=True)
    print(f"\nThe runs took {time.monotonic() - start_s:.0f} s.")


if __name__ == "__main__":
    main()
