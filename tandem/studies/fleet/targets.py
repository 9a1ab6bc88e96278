"""Tandem's targets for a fleet, judged on a run's means."""

from __future__ import annotations

from collections.abc import Iterator

from tandem.studies.display import ACCURACY, DROPPED, Target
from tandem.studies.fleet.detector import capacities, gap_closed
from tandem.studies.fleet.experiments import BASELINES, RATES, WEIGHTINGS
from tandem.studies.fleet.paper import PAPER_POINTS, PAPER_STEPS
from tandem.studies.fleet.study import Outcome, Study
from tandem.studies.fleet.views import best_of, network_rows, point
from tandem.studies.intervals import estimate, ratio

_COMPARABLE_LATENCY, _COMPARABLE_ACCURACY = 1.1, 0.02
_LINEAR = 1.5  # the most that a vehicle may cost in the largest fleet, over the smallest


def targets(study: Study) -> list[Target]:
    """All of them, whether or not the run covers them."""
    return [*_of_vgg(study), _of_rate(study), *_of_detector(study), _of_capacity(study), *_of_speed(study)]


def _of_vgg(study: Study) -> Iterator[Target]:
    paper_ms, paper_accuracy = PAPER_POINTS["vgg16"]
    most_ms, least = _COMPARABLE_LATENCY * paper_ms, paper_accuracy - _COMPARABLE_ACCURACY
    for weighting in WEIGHTINGS:
        like = Target(
            f"maddpg, VGG-16, {weighting}", f"like the paper's: at most {most_ms:.2f} ms, {least:.2%} or more"
        )
        half = Target(f"tandem, VGG-16, {weighting}", "half of maddpg's latency, with no less accuracy")
        if methods := network_rows(study.rows, "vgg16", weighting):
            ours, theirs = methods["tandem"], methods["maddpg"]
            is_like = theirs.mean("latency_ms") <= most_ms and theirs.mean("accuracy") >= least
            like = like._replace(found=point(theirs), is_met=is_like)
            share = ratio(ours.runs("latency_ms"), theirs.runs("latency_ms"))
            gain = estimate(ours.runs("accuracy") - theirs.runs("accuracy"))
            found = f"{point(ours)}: {share.shown(2)} of the latency, and a gain of {gain.shown(2, 100)} points"
            half = half._replace(found=found, is_met=share.mean <= 0.5 and gain.mean >= -1e-9)
        yield from (like, half)


def _of_rate(study: Study) -> Target:
    target = Target(f"tandem at {RATES[-1]} tasks/s", "80% or more, with under 1% dropped")
    if not (rows := study.rows.where(experiment="rate", method="tandem", tasks_per_s=RATES[-1])):
        return target
    is_met = rows.mean("accuracy") >= 0.8 and rows.mean("drop_share") < 0.01
    return target._replace(found=f"{ACCURACY.of(rows)}%, with {DROPPED.of(rows)}% dropped", is_met=is_met)


def _of_detector(study: Study) -> Iterator[Target]:
    for count in study.settings.vehicles:
        gap = Target(f"Gap closed, {count} vehicles", "half of that from the better of auto and best_fixed to bound")
        twice = Target(f"Twice the fleet, {count} vehicles", "as accurate as the best of the paper's baselines")
        if methods := study.rows.where(experiment="detector", vehicles=count).by("method"):
            rival, closed = gap_closed(methods)
            gap = gap._replace(found=f"bound is no better than {rival}")
            if closed:
                gap = gap._replace(found=f"{closed.shown(0, 100)}% of that from {rival}", is_met=closed.mean >= 0.5)
            doubled, rival = (
                study.rows.where(experiment="detector_doubled", vehicles=2 * count),
                best_of(methods, BASELINES),
            )
            found = f"{ACCURACY.of(doubled)}% with {2 * count}, and {rival} {ACCURACY.of(methods[rival])}% with {count}"
            twice = twice._replace(found=found, is_met=doubled.mean("accuracy") >= methods[rival].mean("accuracy"))
        yield from (gap, twice)


def _of_capacity(study: Study) -> Target:
    target = Target("Vehicles on one edge", "twice as many as the paper's baselines, at equal accuracy")
    if not (levels := capacities(study.rows)):
        return target
    served = levels[0].served
    rival = max((name for name in BASELINES if name in served), key=lambda name: served[name].vehicles.mean)
    ours, theirs = served["tandem"], served[rival]
    is_met = ours.vehicles.mean >= 2 * theirs.vehicles.mean
    found = f"{ours.shown()} against {rival}'s {theirs.shown()}, at {levels[0].accuracy:.2%}"
    return target._replace(found=found, is_met=None if ours.is_more and not is_met else is_met)


def _of_speed(study: Study) -> Iterator[Target]:
    headline = [each for each in study.outcomes if each.entry.comparison.is_headline]
    detector = [each for each in study.outcomes if each.entry.comparison.experiment == "detector"]
    training = Target("MADDPG's training", f"{PAPER_STEPS:,} steps with ten vehicles in under 15 minutes on two cores")
    speed = Target("Simulator's speed", "200 times real time with ten vehicles")
    if headline:
        minutes = max(each.training_cpu_s for each in _of("maddpg", headline)) / 60
        steps, every = study.settings.headline_steps, study.settings.headline_steps_per_update
        found = f"at most {minutes:.1f} minutes of one core for {steps:,} steps, with an update every {every}"
        is_the_papers = (steps, every) == (PAPER_STEPS, 1)
        training = training._replace(found=found, is_met=minutes < 15 if is_the_papers else None)
        slowest = min(_mean_speed(_of(name, headline)) for name in ("tandem", "maddpg", *BASELINES))
        speed = speed._replace(found=f"{slowest:,.0f} times or more in the paper's cell", is_met=slowest >= 200)
    yield from (training, speed)

    growth = Target("Simulator's growth", f"linear: a vehicle costs at most {_LINEAR} times as much in a large fleet")
    if detector and len(counts := study.settings.vehicles) > 1:
        fleets = {
            count: [each for each in _of("tandem", detector) if each.entry.cell.vehicles == count] for count in counts
        }
        first, *_, last = speeds = [_mean_speed(each) for each in fleets.values()]
        told = ", ".join(f"{each:,.0f} with {count}" for each, count in zip(speeds, counts, strict=True))
        is_linear = first * counts[0] <= _LINEAR * last * counts[-1]
        growth = growth._replace(found=f"times real time in the detector's cell: {told}", is_met=is_linear)
    yield growth

    decision = Target("One decision", "under 0.1 ms")
    cases = {"VGG-16": _of("tandem", headline), "the detector": _of("tandem", detector)}
    if times := {name: max(one.scores.decision_ms for one in each) for name, each in cases.items() if each}:
        found = ", ".join(f"{ms:.3f} ms for {name}" for name, ms in times.items())
        decision = decision._replace(found=f"tandem's mean is at most {found}", is_met=max(times.values()) < 0.1)
    yield decision


def _of(method: str, outcomes: list[Outcome]) -> list[Outcome]:
    return [each for each in outcomes if each.entry.method == method]


def _mean_speed(outcomes: list[Outcome]) -> float:
    return len(outcomes) / sum(1 / each.scores.times_real_time for each in outcomes)
