"""Prints the findings, and says whether the campaign has passed."""

from collections import Counter
from collections.abc import Iterator, Mapping

from benchmarks.faults.checks import Findings, judge
from benchmarks.faults.journal import Journal
from benchmarks.markdown import print_table

_PHASES = ("upload", "update", "training", "other")
_SHOWN_FAULTS = 4  # of each check in a scenario
_LEAST_KILLS = 200
_MOST_STALLED_SHARE = 0.001


def report(journal: Journal, is_full: bool) -> bool:
    """Whether every check held."""
    results = judge(journal)
    kills = sum((its.kills for its in results.values()), Counter())
    head = ["Scenario", "Kills", "Frames", "Late in a stall", "Recoveries", "Slowest, s", "Faults"]
    print_table(head, (_scenario_row(name, its) for name, its in results.items()))
    totals = [sum(count for (_, its), count in kills.items() if its == phase) for phase in _PHASES]
    rows = [[each, *(kills[each, phase] for phase in _PHASES)] for each in sorted({each for each, _ in kills})]
    head = ["Killed", "Mid-upload", "Mid-update", "Mid-training", "Otherwise"]
    print_table(head, [*rows, [f"all {kills.total()}", *totals]])
    if restarts_s := sorted(each for its in results.values() for each in its.restarts_s):
        median_s, longest_s = restarts_s[len(restarts_s) // 2], restarts_s[-1]
        print(f"A killed inference node answered again after {median_s:.1f} s, and at most {longest_s:.1f} s.")
    if counts := journal["segments"]:
        given_up = sum(each.given_up for each in counts)
        print(f"Segments finished: {counts[-1].finished}, of which {given_up} made way on the full disk.")
    faults = list(_faults(results))
    if is_full and not (kills.total() >= _LEAST_KILLS and all(totals)):
        faults.append(f"the campaign needs {_LEAST_KILLS} kills, and some in each phase")
    for each in faults:
        print(f"- FAULT {each}")
    return not faults


def _scenario_row(name: str, its: Findings) -> list[object]:
    faults = ", ".join(f"{count} {check}" for check, count in Counter(each for each, _ in its.faults).items())
    slowest = f"{max(its.recoveries_s):.2f}" if its.recoveries_s else ""
    counts = its.kills.total(), its.frames, its.stalled_frames, len(its.recoveries_s)
    return [f"`{name}`", *counts, slowest, faults or "none"]


def _faults(results: Mapping[str, Findings]) -> Iterator[str]:
    for name, its in results.items():
        if not its.frames:
            yield f"in {name}: no frame was judged"
        for check in dict(its.faults):
            texts = [text for each, text in its.faults if each == check]
            yield from (f"{check}, in {name}: {text}" for text in texts[:_SHOWN_FAULTS])
    frames, stalled = (sum(getattr(its, each) for its in results.values()) for each in ("frames", "stalled_frames"))
    if stalled > _MOST_STALLED_SHARE * frames:
        yield f"late: {stalled} of {frames} frames were late in a stall, so run it on an idle machine"
