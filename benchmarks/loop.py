"""Drives a model from one city through another, over four windows, with the product's sampler, retraining and gate.

python -m benchmarks.loop DATA --out FOLDER [--jobs N]

Each window is a quarter of the first 70% of the city's drives, and its last fifth is held out for the gate. After each,
the bundle in use is scored on the last 25% of both cities' drives. The first city's samples are there to replay.
"""

import functools
import math
import time
from collections.abc import Sequence
from concurrent.futures import as_completed
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import learning
from benchmarks.drives import SMOOTH_DRIVES
from benchmarks.learning import TASK, Options, Row
from benchmarks.markdown import print_table
from tandem.bundle.folder import Bundle, read_part
from tandem.cloud.gate import judge
from tandem.cloud.gate_scoring import Answers
from tandem.cloud.gate_settings import GateSettings
from tandem.cloud.sampling import SAMPLERS, sampler_for
from tandem.runtime.model import Model
from tandem.training.frames import Example
from tandem.training.retrain_settings import RetrainSettings
from tandem.training.retraining import retrain

CITIES = {
    "cambridge": ("camvid_0001TP", "camvid_0006R0", "camvid_0016E5", "camvid_Seq05VD"),
    "karlsruhe": ("kitti_0000", "kitti_raw_residential"),
    "zurich": ("eth_sunnyday",),
    "korea": ("korea_dusk",),
}
PAIRS = ("cambridge:zurich", "cambridge:karlsruhe", "cambridge:korea", "karlsruhe:cambridge")
WINDOWS = 4
TARGET_AP50 = 0.7
_HELD_OUT_FRAMES = 20  # of a window, at most
_TRUTH = "model-labelled by detr-resnet-50"


def window(options: Options, city: str, number: int, count: int, student: Bundle | None) -> list[Example]:
    """That part of each of the city's drives: every other frame of a smooth drive, by the sampler, and the held-out."""
    model = Model(student, threads=1) if student else None
    detect = (lambda each: model.detect(each.frame.image)) if model else None
    training, held_out = [], []
    for drive in CITIES[city]:
        examples, is_smooth = learning.learnable(options, drive), drive in SMOOTH_DRIVES
        part = examples[len(examples) * number // count : len(examples) * (number + 1) // count]
        first = len(part) - round(learning.GATE_SHARE * len(part))
        period, gap = (2, 5) if is_smooth else (1, 0)  # the others have one frame a second
        random = np.random.default_rng([options.seed, number])
        training += learning.sampled(sampler_for(SAMPLERS[0]), part[: first - gap], period, random, detect)[0]
        held_out += learning.validating(part[first:])
    return training + held_out[:: math.ceil(len(held_out) / (6 if options.quick else _HELD_OUT_FRAMES))]


def first_bundle(options: Options, city: str) -> str:
    """Trains the city's own bundle, unless it is there."""
    options, start = learning.starting_point(options)
    if not (folder := start / city).exists():
        settings = RetrainSettings(steps=options.first_steps, batch=options.first_batch, seed=options.seed)
        retrain(None, TASK, window(options, city, 0, 1, None), [], settings, _TRUTH, 0).save(folder)
    return city


def drive_through(options: Options, pair: str, recipe: str) -> None:
    """Writes a row for the first bundle, and one after each window."""
    home, city = pair.split(":")
    folder = learning.folder_for(options)
    first_options, start = learning.starting_point(options)
    current = Bundle.open(start / home)
    weights = current.manifest.weights or ""
    current = replace(current, parts={**current.parts, weights: read_part(start / home, weights)})
    changes = dict(each.split("=") for each in recipe.split(",") if each != "defaults")
    settings = RetrainSettings.checked(
        {"steps": options.steps, "batch": options.batch, "seed": options.seed, **changes}
    )
    replay, earlier = window(first_options, home, 0, 1, None), [current]
    answers: Answers = {}

    @functools.cache
    def figures(place: int) -> Row:
        model = Model(earlier[place], threads=1)
        new, old = (
            learning.scores(options, CITIES[each], lambda images: list(map(model.detect, images)))
            for each in (city, home)
        )
        return new | {"first city": old["ap50"]}

    case = {"pair": pair, "recipe": recipe}
    learning.add_row(folder / "loop.jsonl", case | {"window": 0} | figures(0))
    for number in range(options.windows):
        new, start_s = (
            window(options, city, number, WINDOWS if options.quick else options.windows, current),
            time.monotonic(),
        )
        candidate = retrain(current, TASK, new, replay, settings, _TRUTH, 0)
        held_out, older = ([each for each in some if each.validates] for some in (new, replay))
        verdict = judge(candidate, current, earlier, held_out, older, [], GateSettings(), answers)
        changed = candidate.manifest.vehicle_parts() - current.manifest.vehicle_parts()
        row = {
            "window": number + 1,
            "update": candidate.manifest.origin["update"],
            "passed": verdict.passed,
            "bytes": sum(len(candidate.parts[each]) for each in changed)
            + len(candidate.manifest.model_dump_json(indent=1)),
            "seconds": time.monotonic() - start_s,
            "reason": verdict.reason(),
            "failed": [each.describe() for each in verdict.checks if each.outcome == "failed"][:6],
        }
        if verdict.passed:
            earlier.append(current := candidate)
        replay += new
        learning.add_row(folder / "loop.jsonl", case | row | figures(len(earlier) - 1))


def report(folder: Path) -> None:
    """Prints a table for each run, and draws them all."""
    runs: dict[str, dict[int, Row]] = {}
    for row in learning.read_rows(folder / "loop.jsonl"):
        name = row["pair"].title().replace(":", " to ") + ("" if row["recipe"] == "defaults" else f" ({row['recipe']})")
        runs.setdefault(name, {})[row["window"]] = row
    columns = ("window", *learning.SCORES, "first city", "update", "passed", "bytes")
    for name, rows in runs.items():
        print(f"{name}\n")
        print_table(columns, ([_cell(row.get(key, "-")) for key in columns] for row in rows.values()))
    _plot({name: list(rows.values()) for name, rows in runs.items()}, folder / "loop.svg")


def _cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def _plot(runs: dict[str, Sequence[Row]], file: Path) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.2), layout="constrained")
    new, old = figure.subplots(1, 2, sharey=True)
    for axes, key, title in ((new, "ap50", "The new city"), (old, "first city", "The first city")):
        for name, rows in runs.items():
            axes.plot([each["window"] for each in rows], [each[key] for each in rows], marker="o", label=name)
        axes.set(title=title, xlabel="Windows", xticks=range(WINDOWS + 1), ylim=(0, 1))
    new.axhline(TARGET_AP50, color="grey", linestyle=":", label="Target")
    new.set_ylabel("AP50 against the oracle")
    old.legend(*new.get_legend_handles_labels(), loc="lower right", fontsize="small", frameon=False)
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, metadata={"Date": None, "Creator": None})


def main() -> None:
    """Runs the benchmark."""
    parser = learning.parser_for(__doc__)
    parser.add_argument("--pair", action="append", choices=PAIRS, help="by default all")
    parser.add_argument("--recipe", action="append", help="`defaults`, or settings to try, as pace=1,replay_share=0.3")
    parser.add_argument("--first-steps", type=int, default=1500)
    parser.add_argument("--first-batch", type=int, default=32)
    parser.add_argument("--steps", type=int, default=1000, help="for each window")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--windows", type=int, default=WINDOWS)
    options = parser.parse_args()
    if options.quick:
        vars(options).update(first_steps=20, first_batch=8, steps=6, batch=8, windows=1)
        options.pair = options.pair or [PAIRS[0]]
    folder = learning.folder_for(options)
    cases = [
        {"pair": pair, "recipe": recipe, "window": options.windows}
        for recipe in options.recipe or ["defaults"]
        for pair in options.pair or PAIRS
    ]
    if not options.report and (cases := learning.missing(folder / "loop.jsonl", cases)):
        pairs = PAIRS if options.tune else [each["pair"] for each in cases]  # tuning prepares the final run too
        with learning.workers(options) as pool:
            homes = [pool.submit(first_bundle, options, city) for city in {each.split(":")[0] for each in pairs}]
            jobs = [pool.submit(int) for _ in range(options.jobs)]  # starts the other workers meanwhile
            for home in as_completed(homes):
                ready = [each for each in cases if each["pair"].startswith(home.result())]
                jobs += [pool.submit(drive_through, options, each["pair"], each["recipe"]) for each in ready]
            learning.wait_for(jobs)
    report(folder)


if __name__ == "__main__":
    main()
