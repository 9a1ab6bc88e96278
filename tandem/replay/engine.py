"""Replays a drive over a trace, once for each selector and strategy."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tandem.bundle.folder import Bundle
from tandem.bundle.manifest import Manifest
from tandem.core.answers import Detections
from tandem.core.errors import InputError
from tandem.core.strategy import Strategy
from tandem.policy.own import own_class
from tandem.policy.requirements import SELECTORS, Requirements
from tandem.replay.devices import times_for
from tandem.replay.recording import GAPS
from tandem.replay.results import Point, ReplayResult, Row, Sample, TraceSummary
from tandem.replay.run import Drive, Plan, Played, play_all
from tandem.replay.scorecard import bins_of
from tandem.replay.settings import EVERY_FIXED, IN_BUDGET, NO_EDGE, ReplaySettings
from tandem.replay.stretch import Progress, record_stretch
from tandem.replay.trace import Trace
from tandem.runtime.task import task_for
from tandem.scoring.labels import Labels
from tandem.scoring.precision import Tally, truth_counts
from tandem.sources.source import Source

_SAMPLES = 4


def replay(
    source: Source,
    bundle: Bundle,
    trace: Trace,
    labels: Labels | None,
    settings: ReplaySettings,
    progress: Progress = lambda items, _total, _description: items,
) -> ReplayResult:
    """The figures of every row. With no labels, the truth is the oracle's. InputError for what can't be replayed."""
    manifest = bundle.manifest
    if manifest.task.kind != "detect":
        raise InputError(
            f"The bundle's task is to {manifest.task.kind}. A replay scores boxes, so give one that detects."
        )
    if settings.fps and source.fps:
        raise InputError(f"fps is for images, and {source.name} has {source.fps:.3g} frames a second. Leave it out.")
    wanted = _rows_wanted(manifest, settings)
    vehicle, edge = times_for("vehicle", settings.vehicle, bundle), times_for("edge", settings.edge, bundle)
    fixed = {requirements.strategy for requirements, *_ in wanted.values()}
    strategies = [each for each in manifest.strategies if each.kind == "local" or fixed & {"", each.name}]
    shots, judge, truth = record_stretch(source, bundle, strategies, labels, settings, progress)

    drive = Drive(bundle, shots, [judge], vehicle, edge)
    duration_s = drive.duration_s(trace, settings)
    arrivals_s = drive.arrivals_s(duration_s)
    shown = _frames_to_show(drive, len(arrivals_s))
    plans = {name: Plan(trace, settings, *each, shown) for name, each in wanted.items()}
    runs = progress(play_all(drive, list(plans.values()), settings.threads), len(plans), "Playing the trace")
    played: dict[str, Played] = dict(zip(plans, runs, strict=True))
    faults = [f"In the row {name}, {each.selector_fault}." for name, each in played.items() if each.selector_fault]
    bin_s, bins = bins_of(duration_s)
    return ReplayResult(
        input_name=source.name,
        bundle_id=bundle.id,
        truth=truth,
        class_boxes=truth_counts([each for each in judge.truths if each is not None], judge.groups),
        settings=settings,
        trace=TraceSummary(trace.name, trace.is_synthetic, trace.duration_s, trace.mean_bps, trace.longest_outage_s),
        vehicle_timing=vehicle.timing,
        edge_timing=edge.timing,
        first_frame=shots[0].index,
        drive_frames=len(shots),
        input_frames=source.count() or 0,
        fps=1 / statistics.fmean(each.interval_s for each in shots),
        is_fps_assumed=not (source.fps or settings.fps),
        duration_s=duration_s,
        frames=len(arrivals_s),
        bin_s=bin_s,
        link_bps=tuple((8 * np.diff([trace.bytes_by(at * bin_s) for at in range(bins + 1)]) / bin_s).tolist()),
        rows={name: _row(name, manifest, plans[name], each) for name, each in played.items()},
        points=tuple(_point(drive, each) for each in strategies),
        samples=tuple(_samples(source, drive, {number: arrivals_s[number] for number in sorted(shown)}, played)),
        notes=(*faults, *_notes(drive, strategies, settings)),
    )


def _rows_wanted(manifest: Manifest, settings: ReplaySettings) -> dict[str, tuple[Requirements, float | None, bool]]:
    """Each row's requirements and budget, and whether it has an edge."""
    strategies, rows = [each.name for each in manifest.strategies], {}
    for word in settings.selectors.replace(",", " ").split():
        for name in strategies if word == EVERY_FIXED else [word]:
            has_edge = name in strategies or not name.endswith(NO_EDGE)
            selector = name.removesuffix(IN_BUDGET if has_edge else NO_EDGE)
            asked = {"strategy": name} if name in strategies else {"selector": selector}
            try:
                requirements = Requirements.checked({"deadline_ms": settings.deadline_ms, **asked})
            except InputError as error:
                raise InputError(
                    f"Can't make the row {name!r}. {error} The strategies are: {', '.join(strategies)}."
                ) from error
            if requirements.selector not in SELECTORS:
                own_class(requirements.selector)
            rows[name] = requirements, settings.monthly_budget_gb if name.endswith(IN_BUDGET) else None, has_edge
    if not rows:
        raise InputError(f"selectors names no row. Give some, as in auto,{EVERY_FIXED}.")
    return rows


def _frames_to_show(drive: Drive, frames: int) -> frozenset[int]:
    """Spread over both the run and the stretch's frames that have truth."""
    loop, shares = len(drive.shots), (np.arange(_SAMPLES) + 0.5) / _SAMPLES
    places = [at for at, truth in enumerate(drive.judges[0].truths[:frames]) if truth is not None]
    return frozenset(
        int(share * (frames // loop)) * loop + places[int(share * len(places))] for share in shares if places
    )


def _row(name: str, manifest: Manifest, plan: Plan, played: Played) -> Row:
    score = played.score
    strategy = manifest.strategy(name) if plan.requirements.strategy else None
    return Row(
        name=name,
        kind=strategy.kind if strategy else "selector" if plan.has_edge else "local",
        codec=manifest.codecs[strategy.codec].kind if strategy and strategy.codec else "",
        budget_gb=plan.budget_gb,
        streaming_ap50=score.ap50(),
        class_ap50=score.ap50s[0],
        ap50_without_part=score.ap50_without_part,
        late_share=score.late_share,
        p50_ms=score.p50_ms,
        p99_ms=score.p99_ms,
        bytes_per_frame=score.bytes_per_frame,
        gb_per_month=played.gb_per_month,
        edge_share=score.edge_share,
        helped_share=score.helped_share,
        strategy_shares=score.strategy_shares,
        timeline=score.timeline,
    )


def _point(drive: Drive, strategy: Strategy) -> Point:
    manifest, judge = drive.bundle.manifest, drive.judges[0]
    task, tally = task_for(manifest.task), Tally(judge.groups)
    for shot, truth in zip(drive.shots, judge.truths, strict=True):
        found = task.answer(shot.replies[strategy.name], shot.size)
        if truth is not None and isinstance(found, Detections):
            tally.add(found, truth)
    curve, mean_bytes = "local", 0.0
    if strategy.codec:
        codec = manifest.codecs[strategy.codec]
        curve = f"{codec.source if strategy.kind == 'split' else codec.kind} into {strategy.tail}"
        mean_bytes = statistics.fmean(each.sizes[strategy.codec][0] for each in drive.shots)
    vehicle_ms = sum(drive.vehicle.ms[step] for step in manifest.vehicle_steps(strategy))
    ap50 = statistics.fmean(tally.ap50().values())
    return Point(
        strategy.name, strategy.kind, curve, mean_bytes, ap50, vehicle_ms, drive.edge.ms.get(strategy.name, 0.0)
    )


def _samples(
    source: Source, drive: Drive, arrivals_s: Mapping[int, float], played: Mapping[str, Played]
) -> Iterator[Sample]:
    places = {number: number % len(drive.shots) for number in arrivals_s}
    images = {
        each.index: each.image for each in source.frames(sorted({drive.shots[at].index for at in places.values()}))
    }
    for number, at_s in arrivals_s.items():
        index, truth = drive.shots[places[number]].index, drive.judges[0].truths[places[number]]
        if truth is not None and index in images:
            boxes = {name: each.score.shown[number][0] for name, each in played.items()}
            strategies = {name: each.score.shown[number][1] for name, each in played.items()}
            yield Sample(at_s, index, images[index], truth, boxes, strategies)


def _notes(drive: Drive, strategies: Sequence[Strategy], settings: ReplaySettings) -> Iterator[str]:
    yield "The stretch plays in a loop. At each seam the scene cuts and the tracks start again, for every row alike."
    yield (
        "The uplink is one queue that loses nothing, with the headers of TCP, TLS and HTTP/2. Replies take half the "
        "round trip, whatever their size, and the edge serves no other vehicle."
    )
    if any(map(drive.bundle.manifest.has_memory, strategies)):
        yield (
            "For a codec with memory, such as H.264, the answers are those of one unbroken stream. Its sizes were "
            f"measured for key frames and for gaps of {', '.join(map(str, GAPS))} frames, and are interpolated between."
        )
    if settings.edge_fps:
        yield f"The edge is slowed to {settings.edge_fps:g} frames a second, one at a time."
