"""Trains with the real command on the first 70% of drives, and scores the last 25%.

python -m benchmarks.accuracy short DATA --out FOLDER    # one drive at a time, labelled by the oracle as it runs
python -m benchmarks.accuracy long DATA --out FOLDER     # all drives and the stills together, from stored labels
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import tandem
from benchmarks.drives import DRIVES, TRAINED_SHARE, held_out, human_labels, oracle_labels, video
from benchmarks.markdown import print_table
from tandem.reports.evaluation import evaluate
from tandem.runtime.model import Model
from tandem.scoring.precision import ROAD_GROUPS, ap50
from tandem.training.settings import ROAD_USERS

MAIN_CLASSES = {"eth_sunnyday": "person", "kitti_raw_residential": "car", "korea_dusk": "car"}


def train(arguments: Sequence[object], bundle: Path, minutes: float) -> float:
    """The seconds that `tandem train` takes, with nothing in the label cache."""
    options = ["--out", bundle, "--minutes", minutes, "--use-first", TRAINED_SHARE]
    hub = os.environ.get("HF_HOME", Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface"))
    with tempfile.TemporaryDirectory() as cache:
        start_s = time.monotonic()
        command = [sys.executable, "-m", "tandem", "train", *map(str, [*arguments, *options])]
        subprocess.run(command, check=True, env={**os.environ, "XDG_CACHE_HOME": cache, "HF_HOME": str(hub)})
        return time.monotonic() - start_s


def group_cells(model: Model, video_file: Path, label_file: Path) -> list[str]:
    """The default strategy's AP50 for vehicles and for people, each with its number of boxes."""
    if not label_file.exists():
        return ["-", "-"]
    result = evaluate(model, held_out(video_file, label_file), [model.default_strategy])
    scores = result.strategies[0].group_ap50
    return [f"{scores[name]:.3f} ({result.group_boxes[name]})" if name in scores else "-" for name in ROAD_GROUPS]


def print_drives(data: Path, models: dict[str, Model]) -> None:
    """Each drive against the oracle and against human labels."""
    rows = []
    for drive, model in models.items():
        labels = (oracle_labels(data, drive), human_labels(data, drive))
        rows.append([drive, *(cell for each in labels for cell in group_cells(model, video(data, drive), each))])
    print_table(["Drive", "Oracle: vehicles", "people", "Human: vehicles", "people"], rows)


def short(data: Path, out: Path, minutes: float, drives: Sequence[str]) -> None:
    """One bundle for each drive."""
    rows, models = [], {}
    for drive in drives:
        if not (timed := out / f"{drive}.seconds").exists():
            timed.write_text(f"{train([video(data, drive)], out / drive, minutes):.0f}")
        model = models[drive] = tandem.load(out / drive)
        exits = [each for each in model.manifest.strategies if each.kind == "local"]
        result = evaluate(model, held_out(video(data, drive), oracle_labels(data, drive)), exits)
        scores = {each.name: f"{each.class_ap50[MAIN_CLASSES[drive]]:.3f}" for each in result.strategies}
        default = model.default_strategy.name
        rows.append([drive, MAIN_CLASSES[drive], timed.read_text(), default, scores[default], *scores.values()])
    print_table(["Drive", "Class", "Seconds", "Default", "AP50", "exit1", "exit2", "exit3"], rows)
    print_drives(data, models)


def mixed_inputs(data: Path) -> list[object]:
    """Every drive and the stills, with their stored labels, as arguments."""
    pairs = [(video(data, each), oracle_labels(data, each)) for each in DRIVES]
    pairs.append((data / "bdd100k_stills" / "images", data / "bdd100k_stills" / "annotations.json"))
    return [part for source, labels in pairs for part in (source, "--labels", labels)]


def long(data: Path, out: Path, minutes: float) -> None:
    """One bundle for all drives."""
    if not (out / "mixed").exists():
        options = ["--size", "512x288", "--classes", ",".join(ROAD_USERS)]
        seconds = train([*mixed_inputs(data), *options], out / "mixed", minutes)
        print(f"Trained in {seconds:.0f} s.")
    model = tandem.load(out / "mixed")
    print(f"It learnt from {model.manifest.origin['training frames']} frames.\n")
    samples = [sample for each in DRIVES for sample in held_out(video(data, each), oracle_labels(data, each))]
    rows = []
    for name in model.manifest.exits:
        scores = ap50([model.detect(image, name) for image, _ in samples], [each for _, each in samples], ROAD_GROUPS)
        rows.append([name + " *" * (name == model.default_strategy.name), *(f"{each:.3f}" for each in scores.values())])
    print_table([f"All {len(samples)} frames", *ROAD_GROUPS], rows)
    print_drives(data, dict.fromkeys(DRIVES, model))


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", choices=["short", "long"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="for the bundles; those already there are only scored")
    parser.add_argument("--minutes", type=float, help="by default 5 for each short run, and 20 for the long one")
    parser.add_argument("--drive", action="append", choices=MAIN_CLASSES, help="only this short run")
    options = parser.parse_args()
    if options.run == "short":
        short(options.data, options.out, options.minutes or 5, options.drive or list(MAIN_CLASSES))
    else:
        long(options.data, options.out, options.minutes or 20)


if __name__ == "__main__":
    main()
