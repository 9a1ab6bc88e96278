"""A replay's result for a terminal, and as JSON."""

import dataclasses
import textwrap
from collections.abc import Iterable
from pathlib import PurePath

from tandem.replay.report_verdict import Verdict, caveats, gigabytes, points
from tandem.replay.results import ReplayResult, Row
from tandem.reports.text import WIDTH, table

FORMAT = 1
HEADING = ["row", "AP50", "GB a month", "late", "p99 ms", "median ms", "bytes a frame"]


def drive_name(result: ReplayResult) -> str:
    """The input without its folders, which mean nothing to those who get the report. A bag keeps its topic."""
    path, mark, topic = result.input_name.partition(":/")
    return f"{PurePath(path).name or path}{mark}{topic}"


def describe_run(result: ReplayResult) -> str:
    """What was played over what, in a sentence."""
    trace, last = result.trace, result.first_frame + result.drive_frames - 1
    kind = "synthetic trace" if trace.is_synthetic else "trace"
    return (
        f"Frames {result.first_frame:,} to {last:,} of {drive_name(result)}, played for {result.duration_s:,.0f} s "
        f"over the {kind} {trace.name} with a {result.settings.rtt_ms:g} ms round trip."
    )


def describe_replay(result: ReplayResult, verdict: Verdict) -> str:
    """The main rows, and then the verdict."""
    rows = leading_rows(result, verdict)
    facts = [describe_run(result), f"Truth: {result.truth}."]
    notes = ["AP50 is streaming accuracy, out of 100. Times are simulated."]
    if len(rows) < len(result.rows):
        notes.append(f"These are the best of each kind. --report and --json have all {len(result.rows)} rows.")
    judged = [verdict.headline, *verdict.reasons, *caveats(result)]
    return "\n\n".join([_wrapped(facts), table([HEADING, *map(cells, rows)]), _wrapped(notes), _wrapped(judged)])


def leading_rows(result: ReplayResult, verdict: Verdict) -> list[Row]:
    """The selectors, the verdict's own row and the best rate of each curve, best first."""
    curves = {each.name: each.curve for each in result.points}
    ranked = sorted(result.rows.values(), key=lambda each: -each.streaming_ap50)
    best = {curves.get(each.name, each.name): each for each in reversed(ranked)}
    return [each for each in ranked if each in best.values() or each is verdict.row]


def cells(row: Row) -> list[str]:
    """A row's figures, under HEADING."""
    whole = [f"{each:,.0f}" for each in (row.p99_ms, row.p50_ms, row.bytes_per_frame)]
    return [row.name, points(row.streaming_ap50), gigabytes(row.gb_per_month), share(row.late_share), *whole]


def share(value: float) -> str:
    """In per cent, where 0% is none at all and 100% is all."""
    return f"{value:.0%}" if value in (0, 1) else f"{min(max(value, 0.001), 0.999):.1%}"


def to_json(result: ReplayResult, verdict: Verdict) -> dict[str, object]:
    """All but the pictures and the timelines."""
    rows = {name: dataclasses.asdict(row) for name, row in result.rows.items()}
    return {
        "format": FORMAT,
        "selectors": {
            name: {key: value for key, value in row.items() if key not in ("name", "timeline")}
            for name, row in rows.items()
        },
        "verdict": {
            "pays": verdict.pays,
            "row": verdict.row and verdict.row.name,
            "local": verdict.local and verdict.local.name,
            "text": " ".join([verdict.headline, *verdict.reasons, *caveats(result)]),
        },
        "bundle": result.bundle_id,
        "input": result.input_name,
        "truth": result.truth,
        "stretch": {"first_frame": result.first_frame, "frames": result.drive_frames, "fps": result.fps},
        "duration_s": result.duration_s,
        "trace": dataclasses.asdict(result.trace),
        "times": {"vehicle": dataclasses.asdict(result.vehicle_timing), "edge": dataclasses.asdict(result.edge_timing)},
        "settings": result.settings.model_dump(),
        "points": [dataclasses.asdict(each) for each in result.points],
        "notes": result.notes,
    }


def _wrapped(lines: Iterable[str]) -> str:
    return "\n".join(textwrap.fill(each, WIDTH, break_long_words=False, break_on_hyphens=False) for each in lines)
