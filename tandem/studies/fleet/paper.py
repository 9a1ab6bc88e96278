"""The paper's figures beside ours, with what in this run accounts for a difference."""

from __future__ import annotations

from collections.abc import Iterator

from tandem.studies.display import listed
from tandem.studies.fleet.experiments import BASELINES, RATES, WEIGHTINGS
from tandem.studies.fleet.study import Study
from tandem.studies.fleet.views import NAMES, Methods, best_of, network_rows, point
from tandem.studies.rows import Rows

PAPER_STEPS, PAPER_INTERVALS, PAPER_SEEDS = 13_000, 2000, 10
PAPER_POINTS = {"vgg16": (5.52, 0.8235), "alexnet": (4.79, 0.8048)}
_PAPER_LEADS = {
    "vgg16": "10.97% less latency, 7.52% more accuracy",
    "alexnet": "18.79% less latency, 7.76% more accuracy",
}

Line = tuple[str, str, str, str]  # what, the paper's, ours, and why


def beside_the_paper(study: Study) -> list[Line]:
    """A line for each of its figures that the run covers."""
    return [*_of_networks(study), *_of_ablation(study), *_of_rate(study), *_of_sweeps(study), *_of_learning(study)]


def _of_networks(study: Study) -> Iterator[Line]:
    for model, (paper_ms, paper_accuracy) in PAPER_POINTS.items():
        both = {weighting: network_rows(study.rows, model, weighting) for weighting in WEIGHTINGS}
        if not (methods := both["accuracy first"]):
            continue
        ours = "; ".join(f"{point(each['maddpg'])}, {weighting}" for weighting, each in both.items())
        whole = methods["server_only"]
        why = f"{_habit(study, model, methods['maddpg'])} The paper's vehicles run a part of the network first."
        yield NAMES[model], f"{paper_ms} ms at {paper_accuracy:.2%}", ours, why
        why = f"Here server_only gets {point(whole)}, and drops {whole.mean('drop_share'):.0%} as late. "
        why += _habit(study, model, methods["edge_ai"], "Edge AI")
        yield f"{NAMES[model]}: lead", f"up to {_PAPER_LEADS[model]}", _leads(list(both.values())), why


def _of_ablation(study: Study) -> Iterator[Line]:
    if not (methods := study.rows.where(experiment="ablation").by("method")):
        return
    low, high, full, last = (
        methods[f"maddpg/{each}"] for each in ("lowest_compression", "highest_compression", "full", "no_exits")
    )
    yield "Lowest compression", "7.01 ms", point(low), _habit(study, "vgg16", low)
    yield "Highest compression", "1.7 ms and 4.47% less", _change(low, high), _habit(study, "vgg16", high)
    network = study.subjects["vgg16"].network
    assert network
    exits = [f"{network.test.strategies[each].accuracy:.1%}" for each in network.exits]
    whole_ms = network.test.strategies[network.exits[-1]].vehicle_flops / 1e6 / full.values("edge_gflops")[0]
    why = f"Our exits get {listed(exits)}, and the edge runs the whole network in {whole_ms:.3f} ms."
    yield "Adding early exits", "0.04 ms less, 3.02% more", _change(last, full), why


def _of_rate(study: Study) -> Iterator[Line]:
    if not (sweep := _along(study.rows, "rate", "tasks_per_s")):
        return
    last = sweep[-1]
    ours = ", ".join(f"{name} {last[name].mean('accuracy'):.1%}" for name in ("maddpg", *BASELINES))
    dropped = listed([f"{name} {last[name].mean('drop_share'):.0%}" for name in ("maddpg", *BASELINES)])
    habits = " ".join(_habit(study, "vgg16", last[name], name) for name in ("maddpg", "edge_ai"))
    why = f"Dropped here: {dropped}. {habits} One training of {study.settings.steps:,} steps covers all rates."
    yield f"Accuracy at {RATES[-1]} tasks/s", "60.5%, baselines 0%", ours, why
    yield "Task rate: lead", "up to 44.4% less latency", _leads(sweep), _payloads(sweep)


def _of_sweeps(study: Study) -> Iterator[Line]:
    if sweep := _along(study.rows, "deadline", "deadline_ms"):
        yield "Requirement: lead", "up to 36.67% less latency", _leads(sweep), _payloads(sweep)
        pairs = [(each["maddpg"].mean("reward"), each[name].mean("reward")) for each in sweep for name in BASELINES]
        ours, theirs = max(pairs, key=lambda pair: pair[0] - pair[1])
        why = "A reward may be near 0 or under it, so the pair with the largest lead is given, and no ratio."
        yield "Requirement: reward", "up to 91.6% more", f"{ours:.2f} against {theirs:.2f}", why
    if sweep := _along(study.rows, "blocks", "resource_blocks"):
        fewer = max(
            each[name].mean("drop_share") - each["maddpg"].mean("drop_share") for each in sweep for name in BASELINES
        )
        paper = "up to 23.27% less latency, 36.6% more accuracy, 53.34% fewer drops"
        why = f"{_payloads(sweep)} Here a task that is late is dropped, by rules that the paper leaves open."
        yield "Blocks: lead", paper, f"{_leads(sweep)}, drops {-100 * fewer:+.1f} points", why


def _of_learning(study: Study) -> Iterator[Line]:
    if methods := study.rows.where(experiment="learning_rate").by("method"):
        ranked = sorted(methods, key=lambda name: -methods[name].mean("reward"))
        ours = ", ".join(name.partition("/")[2] for name in ranked[:3])
        steps, every = study.settings.steps, study.settings.steps_per_update
        best = methods[best_of(methods, methods, "reward")].estimate("reward")
        why = f"Ranked after {steps:,} steps, with an update every {every}. The best has a reward of {best.shown(2)}."
        yield "Best learning rates", "0.001, 0.0007, 0.003", ours, why


def _along(rows: Rows, experiment: str, over: str) -> list[Methods]:
    return [each.by("method") for each in rows.where(experiment=experiment).by(over).values()]


def _leads(settings: list[Methods]) -> str:
    """MADDPG's largest, over any baseline in any of the settings."""
    pairs = [(each["maddpg"], each[name]) for each in settings for name in BASELINES]
    latency = min(ours.mean("latency_ms") / theirs.mean("latency_ms") - 1 for ours, theirs in pairs)
    accuracy = max(ours.mean("accuracy") - theirs.mean("accuracy") for ours, theirs in pairs)
    return f"at best: latency {latency:+.1%}, accuracy {100 * accuracy:+.1f} points"


def _change(before: Rows, after: Rows) -> str:
    latency, accuracy = (after.mean(each) - before.mean(each) for each in ("latency_ms", "accuracy"))
    return f"{latency:+.2f} ms, {100 * accuracy:+.2f} points"


def _payloads(sweep: list[Methods]) -> str:
    ours, raw = (sum(each[name].mean("bytes") for each in sweep) / len(sweep) for name in ("maddpg", "server_only"))
    return f"Over the sweep MADDPG sends {ours:,.0f} bytes a task, and server_only {raw:,.0f}."


def _habit(study: Study, model: str, rows: Rows, who: str = "Our MADDPG") -> str:
    """What a method mostly does, and what that costs and earns."""
    network = study.subjects[model].network
    assert network
    strategy = network.manifest.strategy(rows.usual_strategy())
    work_ms = network.sending_flops(strategy) / 1e6 / rows.values("vehicle_gflops")[0]
    measured = network.test.strategies[strategy.name]
    if strategy.kind == "local":
        return f"{who} mostly runs {strategy.name} itself, in {work_ms:.2f} ms, for {measured.accuracy:.1%}."
    return (
        f"{who} sends {rows.mean('sent_share'):.0%} of its tasks, mostly as {strategy.name}: {measured.bytes:,.0f} "
        f"bytes after {work_ms:.2f} ms on the vehicle, for {measured.accuracy:.1%}."
    )
