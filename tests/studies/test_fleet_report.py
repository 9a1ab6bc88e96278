"""The report of made-up results: what it says must follow them."""

import math

import numpy as np
import pytest

from tandem.studies.evaluation import Scores
from tandem.studies.fleet.experiments import PADDED, comparisons
from tandem.studies.fleet.report import describe_study, report_page
from tandem.studies.fleet.settings import EXPERIMENTS, FleetStudySettings
from tandem.studies.fleet.study import Entry, Outcome, Study
from tandem.studies.fleet.subjects import open_subjects
from tandem.studies.fleet.targets import targets
from tandem.studies.rows import Row, Rows, setting_of


@pytest.fixture(scope="module")
def subjects():
    return open_subjects([])


def made_up(subjects, figures, **asked):
    """`figures` gives a method's latency and accuracy in a cell. The reward is the accuracy."""
    settings = FleetStudySettings(**asked).filled()
    rows, outcomes, scores = [], [], Scores(figures=(), strategies=(), decision_ms=0.05, times_real_time=500)
    for comparison in comparisons(settings.chosen, subjects, settings.vehicles, ()):
        for cell in comparison.conditions:
            for method in comparison.methods:
                latency_ms, accuracy = figures(method, cell)
                outcomes.append(Outcome(Entry(comparison, method, cell, 0, None), scores, 600))
                head = comparison.experiment, method, setting_of(comparison.subject.name, cell), None
                rows += [Row(*head, seed, latency_ms, accuracy, 0, accuracy, 9, 0, 0, "exit1") for seed in (0, 1)]
    return Study(settings, subjects, outcomes, Rows(rows), {"maddpg/0.001": [np.arange(5.0)]}, 60)


def good(method, cell):
    if cell.tasks == "paper":
        return (1, 0.9) if method.startswith(("tandem", PADDED)) else (5, 0.85)
    load = math.log2(cell.vehicles / cell.edge_workers / cell.edge_speed)
    return 50, 0.85 - 0.01 * load + {"tandem": 0.015, "bound": 0.02, "vehicle_only": -0.02}.get(method, 0)


def bad(method, cell):
    return (
        (7, 0.7)
        if method.startswith(("tandem", PADDED))
        else (7, 0.75 + 0.1 * (method == "bound") - cell.vehicles / 1e4)
    )


def headlines(study):
    return " ".join(getattr(block, "headline", block) for block in report_page(study).sections[0].blocks)


def test_verdicts_and_findings_follow_the_rows(subjects):
    won, lost = made_up(subjects, good, full=True), made_up(subjects, bad, full=True)
    assert [each.what for each in targets(won) if not each.is_met] == []
    assert {each.what for each in targets(lost) if each.is_met} == {
        "MADDPG's training",
        "Simulator's speed",
        "Simulator's growth",
        "One decision",
    }
    assert "75% with 50 vehicles" in headlines(won) and "in 23 of 23 settings" in headlines(won)
    assert "+0.050: +0.050 from the selector, +0.000 from the entropy coder" in headlines(won)
    assert "in 0 of 23 settings" in headlines(lost) and "less than the paper's" not in headlines(lost)


def test_vehicles_served_are_interpolated_and_never_extrapolated(subjects):
    [served] = (each for each in targets(made_up(subjects, good, experiments="capacity")) if each.is_met)
    assert served.found.startswith(f"{10 * 2**1.5:.1f} ± 0.0 against edgeml's 10.0")
    flat = made_up(subjects, lambda *_: (1, 0.7), experiments="capacity")
    [served] = (each for each in targets(flat) if each.what == "Vehicles on one edge")
    assert "45.0 or more" in served.found and served.is_met is None


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_each_experiment_can_be_reported_alone_and_says_what_was_cut(subjects, experiment):
    study = made_up(subjects, good, experiments=experiment)
    assert len(report_page(study).sections) > 3
    text = " ".join(describe_study(study).split())
    assert "it leaves out" in text and f"in {experiment} each method is trained once" in text and "not judged" in text
