"""Compares the samplers at equal training steps, and sweeps the sample rate and the number of windows.

python -m benchmarks.samplers DATA --out FOLDER [--jobs N]

A model from CamVid gets an update from frames of the five smooth drives, chosen from each 10 s as the cloud
does, and is scored on every other frame of their last 25%. With --tune, variants of `coverage` are compared too.
"""

import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

import numpy as np
import safetensors.torch

from benchmarks import learning
from benchmarks.drives import DRIVES, SMOOTH_DRIVES
from benchmarks.learning import TASK, Options, Row
from benchmarks.markdown import print_table
from tandem.cloud.sampling import SAMPLERS, Sampler, sampler_for
from tandem.cloud.sampling_coverage import Coverage
from tandem.core.answers import Detections
from tandem.core.files import replace_durably
from tandem.models.hardware import best_device
from tandem.training.architectures import new_detector
from tandem.training.frames import Example
from tandem.training.retrain_settings import RetrainSettings
from tandem.training.retraining import mixed
from tandem.training.trying import answers_of
from tandem.training.weights import restore_model, stored, weights_of

PERIODS = (64, 32, 16, 8)
SWEEP = [(period, windows) for period in (64, 16, 4) for windows in (1, 2, 4)]
VARIANTS = ("look=2", "look=6", "known_worth=1", "known_worth=0.1", "reach=0.6", "reach=1.5")
_SEGMENT_NS = 10**10


def train_parent(options: Options) -> None:
    """Trains the model that every run starts from, on drives that are never scored here."""
    options = learning.starting_point(options)[0]
    drives = [each for each in DRIVES if each not in SMOOTH_DRIVES][: 1 if options.quick else None]
    training = [each for drive in drives for each in learning.learnable(options, drive)]
    model = learning.fitted({}, training, RetrainSettings(steps=options.first_steps, batch=options.first_batch))
    replace_durably(options.parent, stored(weights_of(model, {})))


@functools.cache
def _student(parent: Path) -> Callable[[Example], Detections]:
    model = new_detector(TASK, RetrainSettings().backbone).to(best_device())
    restore_model(model, safetensors.torch.load_file(parent))
    found: dict[tuple[int, int], Detections] = {}

    def detect(example: Example) -> Detections:
        if (key := (example.drive, example.frame.index)) not in found:
            found[key] = cast("Detections", answers_of(model, [example.frame.image])[0])
        return found[key]

    return detect


def segments(options: Options) -> list[list[Example]]:
    """The frames to choose from, in stretches of about 10 s."""
    stretches = []
    for drive in options.drives:
        examples = learning.learnable(options, drive)
        count = max(1, round((examples[-1].frame.stamp_ns - examples[0].frame.stamp_ns) / _SEGMENT_NS))
        stretches += [examples[len(examples) * n // count : len(examples) * (n + 1) // count] for n in range(count)]
    return stretches


def _warm_up(options: Options) -> None:
    segments(options)


def run(options: Options, case: Row) -> None:
    """Writes one case's row. Several windows share the steps, and each replays those before it."""
    name, _, variant = case["sampler"].partition(":")
    changes = {key: float(value) for key, value in (each.split("=") for each in variant.split(",") if each)}
    sampler = Sampler(Coverage(**changes)) if changes else sampler_for(name)
    random, student = np.random.default_rng(case["seed"]), _student(options.parent)
    choices = [learning.sampled(sampler, each, case["period"], random, student) for each in segments(options)]
    chosen, windows = [each for some, _ in choices for each in some], case["windows"]

    start_s, weights = time.monotonic(), safetensors.torch.load_file(options.parent)
    whole_updates = "always" if options.whole else "never"
    settings = RetrainSettings(
        steps=options.steps // windows, batch=options.batch, seed=case["seed"], whole_updates=whole_updates
    )
    for number in range(windows):
        first, end = len(chosen) * number // windows, len(chosen) * (number + 1) // windows
        model = learning.fitted(weights, mixed(chosen[first:end], chosen[:first], settings.replay_share), settings)
        weights = weights_of(model, {})
    row = {"frames": len(chosen), "labelled": sum(asked for _, asked in choices), "seconds": time.monotonic() - start_s}
    figures = learning.scores(options, options.drives, functools.partial(answers_of, model), every=2)
    learning.add_row(learning.folder_for(options) / "samplers.jsonl", case | row | figures | {"on": best_device().type})


def report(rows: Sequence[Row]) -> None:
    """AP50 by the number of training frames, what each sampler needs to match periodic, and the sweep."""

    def values(key: str, **case: object) -> list[float]:
        return [row[key] for row in rows if case.items() <= row.items() and key in row]

    periods = [each for each in PERIODS if values("ap50", period=each, windows=1)]
    frames = [round(np.mean(values("frames", period=each, windows=1))) for each in periods]
    names = sorted({row["sampler"] for row in rows})
    for key in ("ap50", "human vehicles", "human people", "labelled"):
        cell = learning.spread if key != "labelled" else lambda some: f"{np.mean(some):.0f}" if some else "-"
        lines = [
            [name, *(cell(values(key, sampler=name, period=each, windows=1)) for each in periods)] for name in names
        ]
        print_table([f"{key}, by training frames", *map(str, frames)], lines)
    for name in names:
        for period, count in zip(periods, frames, strict=True):
            own = values("ap50", sampler=name, period=period, windows=1)
            if own and (twice := values("ap50", sampler="periodic", period=period // 2, windows=1)):
                print(f"{name} on {count} frames, less periodic on twice as many: {np.mean(own) - np.mean(twice):+.3f}")
    counts, swept = sorted({windows for _, windows in SWEEP}), functools.partial(values, sampler="periodic", seed=0)
    lines = [
        [f"1 in {period}", *(learning.spread(swept("ap50", period=period, windows=each)) for each in counts)]
        for period in dict(SWEEP)
    ]
    print()
    print_table(["periodic, by windows", *map(str, counts)], lines)


def cases_for(options: Options) -> list[Row]:
    """One whole seed after another, so that a run that is cut short still compares like with like."""
    names = [*SAMPLERS, *(f"coverage:{each}" for each in options.variant or (VARIANTS if options.tune else ()))]
    grid = [(name, period, 1) for period in PERIODS for name in names]
    sweep = [("periodic", *each) for each in SWEEP if ("periodic", *each) not in grid]
    if options.tune:
        grid = [*((name, 32, 1) for name in names), ("periodic", 16, 1), ("coverage", 16, 1), ("periodic", 8, 1)]
        sweep = []
    if options.quick:
        grid, sweep = [(name, 32, 1) for name in names], [("periodic", 16, 1), ("periodic", 16, 2)]
    runs = [(*each, seed) for seed in range(options.seeds) for each in grid] + [(*each, 0) for each in sweep]
    return [dict(zip(("sampler", "period", "windows", "seed"), each, strict=True)) for each in runs]


def main() -> None:
    """Runs the benchmark."""
    parser = learning.parser_for(__doc__)
    parser.add_argument("--variant", action="append", help="of coverage, as look=2,reach=0.6")
    parser.add_argument("--first-steps", type=int, default=600, help="for the model that every run starts from")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--whole", action="store_true", help="retrain the trunk too; give it a folder of its own")
    parser.add_argument("--seeds", type=int, default=3)
    parser.set_defaults(drives=SMOOTH_DRIVES, first_batch=32)
    options = parser.parse_args()
    if options.quick:
        vars(options).update(first_steps=6, first_batch=8, steps=4, seeds=1, drives=SMOOTH_DRIVES[:1])
    file = learning.folder_for(options) / "samplers.jsonl"
    options.parent = learning.starting_point(options)[1] / "parent.safetensors"
    if not options.report and (cases := learning.missing(file, cases_for(options))):
        with learning.workers(options) as pool:
            jobs = [pool.submit(_warm_up, options) for _ in range(options.jobs)]
            if not options.parent.exists():
                train_parent(options)
            learning.wait_for(jobs + [pool.submit(run, options, case) for case in cases])
    report(learning.read_rows(file))


if __name__ == "__main__":
    main()
