"""Turns the comparisons into jobs, and the jobs' results into rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tandem.cell.scenario import WARM_UP_S
from tandem.cell.settings import CellSettings
from tandem.core.frame import Array
from tandem.studies.cores import open_cores
from tandem.studies.evaluation import Runs, Scores
from tandem.studies.fleet.experiments import Comparison, comparisons
from tandem.studies.fleet.methods import Method, evaluate, search_fixed, train_ddpg, train_tandem, training_in
from tandem.studies.fleet.settings import FleetStudySettings
from tandem.studies.fleet.subjects import Subject
from tandem.studies.jobs import Job, Shelf, job_key, run_jobs, shelf_for, with_needs
from tandem.studies.rows import Row, Rows, setting_of
from tandem.training.ddpg_settings import DdpgSettings

WARM_UP_INTERVALS = 3  # of the paper's cell, in which a learner first sees its own latency
MOST_EDGEML_STEPS_PER_UPDATE = 3  # its updates cost a tenth of MADDPG's


class Entry(NamedTuple):
    """One training of one method, scored in one of a comparison's conditions."""

    comparison: Comparison
    method: str
    cell: CellSettings
    training_seed: int | None
    job: Job


class Outcome(NamedTuple):
    """An entry, done."""

    entry: Entry
    scores: Scores
    training_cpu_s: float


@dataclass(frozen=True)
class Study:
    """All that a report is made from."""

    settings: FleetStudySettings
    subjects: Mapping[str, Subject]
    outcomes: Sequence[Outcome]
    rows: Rows
    curves: Mapping[str, list[Array]]  # by method, for each training at a learning rate: the reward at each step
    cpu_s: float


@contextmanager
def run_study(
    settings: FleetStudySettings,
    subjects: Mapping[str, Subject],
    selectors: Sequence[str],
    folder: Path | None,
    show: Callable[[str, str], None],
) -> Iterator[Study]:
    """Does whatever the folder doesn't hold yet. With no folder, results are kept until the block has ended well."""
    settings = settings.filled()
    planned = comparisons(settings.chosen, subjects, settings.vehicles, selectors)
    entries = [entry for each in planned for entry in _entries(each, settings)]
    # A user's selector is the likeliest to fail. Then come all first trainings, and large fleets before small ones.
    in_order = sorted(entries, key=lambda each: (each.job.is_reusable, bool(each.training_seed), -each.cell.vehicles))
    jobs = with_needs([each.job for each in in_order])
    with shelf_for(jobs, folder) as shelf:
        with open_cores(settings.processes, settings.ray) as cores:
            run_jobs(jobs, shelf, cores, show)
        yield _gathered(settings, subjects, entries, jobs, shelf)


def _entries(comparison: Comparison, settings: FleetStudySettings) -> Iterator[Entry]:
    subject = comparison.subject
    for cell in comparison.conditions:
        runs = Runs(settings.seeds, WARM_UP_INTERVALS, settings.intervals)
        if cell.tasks == "tandem":
            runs = Runs(settings.seeds, *(round(each * cell.tasks_per_s) for each in (WARM_UP_S, settings.detector_s)))
        for name, method in comparison.methods.items():
            for seed, needs in _trainings(comparison, method, cell, runs, settings).items():
                inputs = (subject.digest, method, cell.model_dump(), runs, needs and needs.key)
                work = partial(evaluate, subject, method, cell, runs)
                job = Job(job_key(f"{method.kind}-scores", *inputs), work, needs, is_reusable=":" not in method.name)
                yield Entry(comparison, name, cell, seed, job)


def _trainings(
    comparison: Comparison, method: Method, cell: CellSettings, runs: Runs, settings: FleetStudySettings
) -> dict[int | None, Job | None]:
    """By training seed."""
    subject, conditions = comparison.subject, comparison.trained_in or comparison.conditions

    def job(work: Callable[[], bytes], cells: Sequence[CellSettings], *inputs: object) -> Job:
        described = [each.model_dump() for each in cells]
        return Job(job_key(f"{method.kind}-training", subject.digest, method, described, *inputs), work)

    is_once = {comparison.part, subject.name if subject.network else ""} & set(settings.trained_once)
    seeds = range(1 if is_once else settings.training_seeds)
    if method.kind == "best_fixed":
        return {None: job(partial(search_fixed, subject, cell, runs), [cell], runs.warm_up, runs.scored)}
    if method.kind == "tandem":
        middle = conditions[len(conditions) // 2]
        return {seed: job(partial(train_tandem, subject, method, middle, seed), [middle], seed) for seed in seeds}
    if method.kind not in ("maddpg", "edgeml"):
        return {None: None}
    steps, every = settings.steps, settings.steps_per_update
    if comparison.is_headline:
        steps, every = settings.headline_steps, settings.headline_steps_per_update
    every = every if method.kind == "maddpg" else min(every, MOST_EDGEML_STEPS_PER_UPDATE)
    lengths = {"steps": steps, "steps_per_update": every, "learning_rate": comparison.learning_rate}
    return {
        each.seed: job(partial(train_ddpg, subject, method, conditions, each), conditions, each.model_dump())
        for each in (DdpgSettings.checked(lengths | {"seed": seed}) for seed in seeds)
    }


def _gathered(
    settings: FleetStudySettings,
    subjects: Mapping[str, Subject],
    entries: Sequence[Entry],
    jobs: Sequence[Job],
    shelf: Shelf,
) -> Study:
    cpu_s = {each.key: shelf[each].cpu_s for each in jobs}
    outcomes, rows, curves = [], list[Row](), dict[str, list[Array]]()
    for entry in entries:
        (comparison, method, cell, training_seed, job), experiment = entry, entry.comparison.experiment
        scores = Scores.model_validate_json(shelf[job].content)
        outcomes.append(Outcome(entry, scores, cpu_s[job.needs.key] if job.needs else 0.0))
        setting = setting_of(comparison.subject.name, cell)
        for seed, (figures, strategy) in enumerate(zip(scores.figures, scores.strategies, strict=True)):
            rows.append(Row(experiment, method, setting, training_seed, seed, strategy=strategy, **figures))
        if experiment == "learning_rate" and job.needs:
            curves.setdefault(method, []).append(training_in(shelf[job.needs].content).rewards)
    return Study(settings, subjects, outcomes, Rows(rows), curves, sum(cpu_s.values()))
