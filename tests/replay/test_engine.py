import signal
from dataclasses import replace

import numpy as np
import pytest

from tandem.bundle.folder import Bundle, digest
from tandem.bundle.manifest import H264Codec
from tandem.cloud import workers
from tandem.core.errors import InputError
from tandem.core.strategy import Strategy
from tandem.policy.requirements import Requirements
from tandem.replay import run
from tandem.replay.devices import Times, times_for
from tandem.replay.engine import replay
from tandem.replay.run import Drive, Plan, play, play_all
from tandem.replay.settings import MAX_SECONDS, ReplaySettings
from tandem.replay.stretch import record_stretch
from tandem.replay.trace import Trace
from tandem.reports.evaluation import evaluate
from tandem.runtime.model import Model
from tandem.scoring.labels import read_labels
from tandem.sources.inputs import open_source

FRAMES = 20
HEADER_BYTES = 21


def link(*rates_bps, each_s=2.0):
    return Trace.of_rates("test", each_s * np.arange(len(rates_bps) + 1), np.array(rates_bps, float))


@pytest.fixture(scope="module")
def bundle(bundle_path):
    """The trained one with an H.264 rung, and a profile that has fixed times and thinks well of that rung."""
    bundle = Bundle.open(bundle_path)
    manifest, profile = bundle.manifest, bundle.profile
    kept = [manifest.strategy(name) for name in ("exit1", "exit3", "jpeg-q75")]
    rows = {
        each.name: profile.strategies[each.name].model_copy(update={"accuracy": 0.5, "edge_ms": 5}) for each in kept
    }
    rows["video"] = rows["jpeg-q75"].model_copy(update={"accuracy": 0.9, "bytes": 1000, "key_bytes": 3000})
    step_ms = dict.fromkeys([*profile.step_ms, "encode:video"], 1.0)
    part = profile.model_copy(update={"strategies": rows, "step_ms": step_ms}).model_dump_json().encode()
    return bundle.changed(
        [part],
        profile=digest(part),
        codecs=manifest.codecs | {"video": H264Codec(qp=30)},
        strategies=[*kept, Strategy("video", "pixels", "exit1", "video", "exit3")],
    )


@pytest.fixture(scope="module")
def replayed(bundle, drive, drive_labels):
    def replayed(trace, **values):
        settings = ReplaySettings(**{"frames": FRAMES, "seconds": 6, "threads": 1} | values)
        return replay(open_source(drive), bundle, trace, read_labels(drive_labels), settings)

    return replayed


@pytest.fixture(scope="module")
def recorded(bundle, drive, drive_labels):
    given = open_source(drive), bundle, bundle.manifest.strategies, read_labels(drive_labels)
    shots, judge, _ = record_stretch(*given, ReplaySettings(frames=FRAMES, threads=1), lambda items, *_: items)
    return Drive(bundle, shots, [judge], times_for("vehicle", "bundle", bundle), times_for("edge", "bundle", bundle))


def plan_for(trace, strategy="", budget_gb=None, **values):
    return Plan(trace, ReplaySettings(**{"seconds": 8} | values), Requirements(strategy=strategy), budget_gb)


def test_a_replay_has_every_row_and_agrees_with_eval_where_the_link_is_wide(replayed, bundle, drive, drive_labels):
    result = replayed(link(1e8), seconds=8)
    source, labels = open_source(drive), read_labels(drive_labels)
    frames = [(each.image, labels.truth(source, each)) for each in source.frames(range(FRAMES))]
    scores = {each.name: each for each in evaluate(Model(bundle, 1), frames).strategies}
    assert list(result.rows) == ["auto", "auto-in-budget", "exit1", "exit3", "jpeg-q75", "video", "auto-local"]
    assert (result.frames, result.drive_frames, len(result.samples)) == (120, FRAMES, 4)
    for point in result.points[:3]:
        assert (point.ap50, point.bytes) == pytest.approx((scores[point.name].ap50, scores[point.name].bytes))
    local, jpeg = result.rows["exit3"], result.rows["jpeg-q75"]
    assert local.streaming_ap50 == pytest.approx(scores["exit3"].ap50, abs=0.02)
    assert (local.bytes_per_frame, local.gb_per_month, local.p99_ms) == (0, 0, pytest.approx(6))
    assert (result.rows["auto-local"].kind, result.rows["auto-local"].gb_per_month) == ("local", 0)
    assert jpeg.bytes_per_frame == pytest.approx(jpeg.edge_share * (scores["jpeg-q75"].bytes + HEADER_BYTES), rel=0.02)
    assert jpeg.edge_share > 0.95 and jpeg.p50_ms == pytest.approx(2 + 40 + 5 + 3, abs=2)
    assert 1 < jpeg.gb_per_month / (jpeg.bytes_per_frame * 15 * result.settings.month_s / 1e9) < 1.2


def test_every_frame_is_answered_through_an_outage_and_the_edge_comes_back(replayed):
    result = replayed(link(1e7, 0, 0, 1e7, 1e7), selectors="auto,video", seconds=0, frames=FRAMES)
    assert result.duration_s == 30 and result.link_bps[3:5] == pytest.approx([1e7, 0])
    for row in result.rows.values():
        assert row.late_share == 0
        assert [round(row.timeline.edge_share[round(at_s / result.bin_s)]) for at_s in (1, 5, 9)] == [1, 0, 1]


def test_however_heavy_the_models_the_default_stretch_has_all_of_a_six_second_drive(replayed, monkeypatch):
    monkeypatch.setattr("tandem.replay.stretch._CPU_FLOPS", 1)
    result = replayed(link(1e7), selectors="exit1", frames=0, seconds=1)
    assert result.drive_frames == result.input_frames == 6 * 15


def test_a_slow_vehicle_drops_frames_and_they_count_as_late(recorded):
    slow = replace(recorded, vehicle=Times(dict.fromkeys(recorded.vehicle.ms, 15.0), recorded.vehicle.timing))
    score = play(slow, plan_for(link(1e7), "exit3")).score
    assert score.strategy_shares["exit3"] == pytest.approx(1e3 / 15 / 90, abs=0.02)
    assert score.late_share > 1 - score.strategy_shares["exit3"] and score.p99_ms > 100


def test_h264_costs_more_the_longer_the_gap_and_most_as_a_key_frame(recorded):
    shot = recorded.shots[-1]
    sizes = [shot.payload_bytes("video", gap) for gap in (1, 3, 8, FRAMES)]
    assert sizes == sorted(set(sizes)) and sizes[-1] == recorded.shots[-1].sizes["video"][-1]
    unbroken = np.mean([each.sizes["video"][0] for each in recorded.shots]) + HEADER_BYTES
    assert play(recorded, plan_for(link(1e8), "video")).score.bytes_per_frame == pytest.approx(unbroken, rel=0.1)


def test_a_slowed_edge_answers_no_frame_in_time(recorded):
    score = play(recorded, plan_for(link(1e8), "video", edge_fps=2)).score
    assert score.edge_share == 0 and score.late_share == 0 and score.bytes_per_frame > 0


def test_a_run_in_a_budget_keeps_to_it(recorded):
    free = play(recorded, plan_for(link(1e8)))
    held = play(recorded, plan_for(link(1e8), budget_gb=free.gb_per_month / 2))
    assert 0.2 < held.gb_per_month / free.gb_per_month < 0.52


def test_runs_give_the_same_in_other_processes(recorded, monkeypatch):
    monkeypatch.setattr(run, "_FRAMES_WORTH_A_PROCESS", 1)
    plans = [plan_for(link(1e6, 2e4), name) for name in ("", "jpeg-q75")]
    assert list(play_all(recorded, plans, threads=2)) == [play(recorded, each) for each in plans]


def test_an_interrupted_replay_leaves_no_process_at_work(recorded, monkeypatch):
    started, start = [], workers._start
    monkeypatch.setattr(workers, "_start", lambda: started.append(child := start()) or child)
    runs = play_all(recorded, [plan_for(link(1e6), "exit1", seconds=each) for each in (1, MAX_SECONDS)], threads=2)
    next(runs)
    with pytest.raises(KeyboardInterrupt):
        runs.throw(KeyboardInterrupt)
    assert [process.returncode for process, _ in started] == [-signal.SIGKILL] * 2


@pytest.mark.parametrize(("selectors", "said"), [("exit9", "The strategies are: exit1"), (" , ", "names no row")])
def test_an_unknown_row_is_refused(replayed, selectors, said):
    with pytest.raises(InputError, match=said):
        replayed(link(1e6), selectors=selectors)
