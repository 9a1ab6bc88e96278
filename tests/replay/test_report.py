"""The verdict and the report, on a real replay whose figures each test sets."""

import json
from dataclasses import replace

import pytest

from tandem.bundle.folder import Bundle
from tandem.replay.engine import replay
from tandem.replay.report import report_page
from tandem.replay.report_text import caveats, describe_replay, share, to_json
from tandem.replay.report_verdict import judge
from tandem.replay.settings import ReplaySettings
from tandem.replay.synthetic import synthetic_trace
from tandem.reports.page import to_html
from tandem.scoring.labels import read_labels
from tandem.sources.inputs import open_source


@pytest.fixture(scope="module")
def manifest(bundle_path):
    return Bundle.open(bundle_path).manifest


@pytest.fixture(scope="module")
def played(bundle_path, drive, drive_labels):
    settings = ReplaySettings(selectors="auto,auto-in-budget,exit3,jpeg-q75", frames=8, seconds=2, threads=1)
    bundle, labels = Bundle.open(bundle_path), read_labels(drive_labels)
    return replay(open_source(drive), bundle, synthetic_trace("steady"), labels, settings)


def having(played, figures, spread=0.003, parts=3):
    """The vehicle alone scores 0.5, and other rows have (AP50, GB a month) of a budget of 10. A margin is 5 spreads."""
    rows = {
        name: replace(
            played.rows[name],
            streaming_ap50=ap50,
            class_ap50={"car": ap50},
            ap50_without_part=tuple(ap50 + spread * (gb > 0) * each for each in (0, -1, 1)[:parts]),
            gb_per_month=gb,
            helped_share=0.9 * (gb > 0),
        )
        for name, (ap50, gb) in {"exit3": (0.5, 0), **figures}.items()
    }
    return replace(played, rows=rows, class_boxes={"car": 500})


@pytest.mark.parametrize(
    ("figures", "pays", "row", "words"),
    [
        ({"auto": (0.6, 5), "jpeg-q75": (0.55, 9)}, True, "auto", "10.0 points more. That takes 5.0 GB"),
        ({"auto": (0.6, 5), "jpeg-q75": (0.7, 9)}, True, "auto", "the budget too, jpeg-q75 scores 70.0 (+20.0)"),
        ({"auto": (0.7, 50), "auto-in-budget": (0.6, 10.2)}, True, "auto-in-budget", "Above the budget of 10 GB, auto"),
        ({"auto": (0.49, 5), "jpeg-q75": (0.6, 9)}, True, "jpeg-q75", "by itself, auto scores 49.0 (-1.0)"),
        ({"auto": (0.7, 50), "auto-in-budget": (0.503, 9)}, False, "auto", "pays only above the budget of 10 GB"),
        ({"auto": (0.7, 50), "auto-in-budget": (0.512, 9)}, None, "auto", "and may within it"),
        ({"jpeg-q75": (0.7, 10.2)}, False, "jpeg-q75", "pays only above the budget"),
        ({"auto": (0.512, 5)}, None, "auto", "95% interval is -0.3 to +2.7 points"),
        ({"auto": (0.505, 5)}, False, "auto", "doesn't pay here"),
        ({"auto": (0.4, 5)}, False, "auto", "10.0 points less"),
        ({"auto": (0.6, 0)}, False, "auto", "No row got an answer from the edge"),
        ({}, None, None, "nothing to compare"),
    ],
)
def test_the_verdict_follows_the_figures(played, manifest, figures, pays, row, words):
    result = having(played, figures)
    verdict = to_json(result, judge(result, manifest))["verdict"]
    assert (verdict["pays"], verdict["row"], verdict["local"]) == (pays, row, "exit3")
    assert words in verdict["text"]


@pytest.mark.parametrize(("ap50", "if_sure"), [(0.54, True), (0.5, False)])
def test_a_short_or_uneven_stretch_gives_no_verdict_either_way(played, manifest, ap50, if_sure):
    results = [having(played, {"auto": (ap50, 5)}, **each) for each in ({}, {"parts": 1}, {"spread": 0.02})]
    assert [judge(each, manifest).pays for each in results] == [if_sure, None, None]


def test_a_gain_that_a_rare_class_gives_is_no_proof(played, manifest):
    result = having(played, {"auto": (0.7, 5)})
    classes = {"auto": {"car": 0.5, "bus": 0.9}, "exit3": {"car": 0.5, "bus": 0.5}}
    rows = {name: replace(row, class_ap50=classes[name]) for name, row in result.rows.items()}
    rare, common = (judge(replace(result, rows=rows, class_boxes={"car": 500, "bus": n}), manifest) for n in (9, 90))
    assert (rare.pays, common.pays) == (None, True) and "bus (9), the gain is +0.0" in " ".join(rare.reasons)


def test_more_data_is_not_offered_for_what_a_strategy_gives_within_the_budget(played, manifest):
    result = having(played, {"auto": (0.705, 50), "auto-in-budget": (0.6, 10), "jpeg-q75": (0.7, 9)})
    said = " ".join(judge(result, manifest).reasons)
    assert "jpeg-q75 scores 70.0" in said and "Above the budget" not in said


@pytest.mark.parametrize(
    ("edge_ap50", "words"), [(0.5, "A faster link wouldn't help"), (0.8, "would gain 30.0 points")]
)
def test_no_gain_is_laid_to_the_model_or_to_the_link(played, manifest, edge_ap50, words):
    points = tuple(replace(each, ap50=0.5 if each.kind == "local" else edge_ap50) for each in played.points)
    assert words in " ".join(judge(replace(having(played, {"auto": (0.5, 5)}), points=points), manifest).reasons)


def test_only_a_bundle_with_no_large_tail_is_told_to_graft_one(played, manifest):
    result, large = having(played, {"auto": (0.6, 5)}), replace(manifest.strategy("jpeg-q75"), tail="large")
    grafted = manifest.model_copy(update={"strategies": (*manifest.strategies, large)})
    assert ["--large-tail" in " ".join(judge(result, each).reasons) for each in (manifest, grafted)] == [True, False]


def test_a_weak_truth_and_made_up_conditions_go_with_the_verdict(played):
    estimated = replace(played.vehicle_timing, origin="estimate")
    said = " ".join(caveats(replace(played, truth="model-labelled, by detr", vehicle_timing=estimated)))
    assert all(words in said for words in ("agreement with a model", "synthetic", "vehicle's times are an estimate"))
    assert "left out: exit1, exit2" in said and "idle H100" in said
    assert "as fast as the machine that trained" in " ".join(caveats(played))
    assert "agreement" not in " ".join(caveats(played))


@pytest.mark.parametrize("case", ["can't offload", "nothing to detect", "nothing to compare"])
def test_a_run_with_no_verdict_still_has_its_report(played, manifest, case):
    result = replace(played, rows={"auto": played.rows["auto"]})
    if case == "can't offload":
        manifest = manifest.model_copy(update={"strategies": (manifest.strategy("exit3"),)})
        result = replace(having(played, {}), points=tuple(each for each in played.points if each.kind == "local"))
    elif case == "nothing to detect":
        empty = replace(played.rows["exit3"], streaming_ap50=0.0, class_ap50={})
        result = replace(played, rows={"exit3": empty}, samples=())
    verdict = judge(result, manifest)
    assert verdict.pays is None and case in describe_replay(result, verdict)
    assert case.replace("'", "&#39;") in to_html(report_page(result, verdict))
    json.dumps(to_json(result, verdict), allow_nan=False)


def test_a_few_late_frames_never_round_to_none():
    assert [share(each) for each in (0, 1e-5, 0.25, 1 - 1e-5, 1)] == ["0%", "0.1%", "25.0%", "99.9%", "100%"]
