"""The paper's experiments as parts of the report."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tandem.reports.charts import Axis, Lines, Series
from tandem.reports.page import Block, Plot, Table
from tandem.studies.display import ACCURACY, DROPPED, LATENCY, REWARD, methods_table, sweep_chart
from tandem.studies.fleet.experiments import WEIGHTINGS
from tandem.studies.fleet.study import Study
from tandem.studies.fleet.views import NAMES, network_rows, without_variants
from tandem.studies.rows import Rows

FIGURES = (LATENCY, ACCURACY, DROPPED, REWARD)
# By experiment: the value of the setting that it varies, and that in words.
SWEEPS = {
    "rate": ("tasks_per_s", "tasks a second"),
    "deadline": ("deadline_ms", "latency requirement, ms"),
    "blocks": ("resource_blocks", "resource blocks"),
}
_CURVE_POINTS = 30
_CONDITIONS = {
    "vehicles": "{:g} vehicles",
    "tasks_per_s": "{:g} tasks a second",
    "resource_blocks": "{:g} blocks",
    "deadline_ms": "a requirement of {:g} ms",
    "min_accuracy": "{:.0%} accuracy required",
    "latency_weight": "latency weighs {:g}",
    "accuracy_weight": "accuracy weighs {:g}",
}


def network_blocks(study: Study) -> Iterator[Block]:
    """Both networks under both weightings."""
    if not study.rows.where(experiment="networks"):
        return
    yield (
        "The published methods choose what the paper lets them: float32 payloads, and autoencoders for maddpg alone. "
        "tandem, auto and bound have every strategy. bound has the highest reward that any choice could have, so it "
        "need not be the quickest or the most accurate. Selectors know the validation profile, and are scored on the "
        "test profile."
    )
    for model, name in NAMES.items():
        for weighting in WEIGHTINGS:
            methods = without_variants(network_rows(study.rows, model, weighting))
            yield methods_table(f"{name}, {weighting}", methods, FIGURES, _conditions(methods["tandem"]), ["tandem"])


def ablation_blocks(study: Study) -> Iterator[Block]:
    """MADDPG with one choice taken away."""
    if rows := study.rows.where(experiment="ablation"):
        note = f"{_conditions(rows)} All have trainings of one length."
        methods = {name.removeprefix("maddpg/"): each for name, each in rows.by("method").items()}
        yield methods_table("MADDPG, VGG-16", methods, FIGURES, note, ["full"])


def sweep_blocks(study: Study, experiment: str) -> Iterator[Block]:
    """Every figure along one of SWEEPS."""
    if not (rows := study.rows.where(experiment=experiment)):
        return
    over, words = SWEEPS[experiment]
    period = " The latency requirement is the time between tasks." * (experiment == "rate")
    methods = without_variants(rows.by("method"))
    is_hopeless = methods["vehicle_only"].values("drop_share") == [1]
    alone = " vehicle_only drops every task, and isn't drawn." * is_hopeless
    yield f"VGG-16. {_conditions(rows)}{period} One training covers the sweep. Lines that agree hide each other.{alone}"
    for figure in FIGURES:
        title = f"{figure.heading.partition(',')[0]} by {words.partition(',')[0]}"
        yield Plot(sweep_chart(title, methods, over, Axis(words), figure, without="vehicle_only" * is_hopeless))


def weight_blocks(study: Study) -> Iterator[Block]:
    """Each method under each pair of weights."""
    if not (rows := study.rows.where(experiment="weights")):
        return
    pairs = dict.fromkeys((row.setting["latency_weight"], row.setting["accuracy_weight"]) for row in rows)
    columns = [without_variants(rows.where(latency_weight=one, accuracy_weight=two).by("method")) for one, two in pairs]
    for figure in (LATENCY, ACCURACY):
        lines = [(name, *(figure.of(each[name]) for each in columns)) for name in columns[0]]
        note = f"VGG-16, by the weights of latency and accuracy. {_conditions(rows)}"
        yield Table([(figure.heading, *(f"{one:g} and {two:g}" for one, two in pairs)), *lines], note, ["tandem"])


def learning_blocks(study: Study) -> Iterator[Block]:
    """MADDPG's trainings at each learning rate."""
    if not (rows := study.rows.where(experiment="learning_rate")):
        return
    series = []
    for name, trainings in study.curves.items():
        rewards = np.mean(trainings, 0)
        spans = np.array_split(np.arange(len(rewards)), min(_CURVE_POINTS, len(rewards)))
        means, steps = ([float(values[each].mean()) for each in spans] for values in (rewards, np.arange(len(rewards))))
        series.append(Series(name.partition("/")[2], means, steps))
    note = "Means over the trainings, whose vehicles are still exploring. The table scores them once they are done."
    yield Plot(Lines("Reward while MADDPG learns", Axis("step"), Axis("Reward"), series), note, wide=True)
    yield methods_table("VGG-16", rows.by("method"), FIGURES, _conditions(rows))


def _conditions(rows: Rows) -> str:
    """Those that all the rows share."""
    shared = {form: values[0] for name, form in _CONDITIONS.items() if len(values := rows.values(name)) == 1}
    return f"{', '.join(form.format(value) for form, value in shared.items())}."
