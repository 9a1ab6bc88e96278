"""Measures every figure in the docs that needs no GPU, one benchmark at a time.

    python -m benchmarks DATA --out FOLDER [--only NAME...] [--bundle BUNDLE] [--large LARGE] [--quick]

Each benchmark's tables go into FOLDER/NAME.txt, and all of them into FOLDER/figures.md, under the page that quotes
them. One whose file is there isn't run again, so an interrupted run goes on. One that fails, as the soak does if memory
grows, leaves NAME.failed.txt and is run again. All of it takes two cores about a day.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from benchmarks.drives import video
from benchmarks.plan import STEPS, Step

_SOURCE = Path(__file__).parents[1]


def paths_of(options: argparse.Namespace) -> dict[str, Path]:
    """What the words in braces stand for."""
    data, out = options.data.absolute(), options.out.absolute()
    return {
        "data": data,
        "out": out,
        "bundle": (options.bundle or out / "mixed").absolute(),
        "large": (options.large or out / "large").absolute(),
        "video": video(data, "korea_dusk"),
        "trace": data / "traces" / "ATT-LTE-driving-2016.up",
        "peers": options.peers.absolute(),
    }


def run(step: Step, paths: Mapping[str, Path], quick: bool) -> str | None:
    """Writes the step's file, or says why it couldn't. What a failed step has printed goes into a file of its own."""
    line = f"{step.command} {step.quick}" if quick else step.command
    needs = [name for name in paths if f"{{{name}}}" in line and name != step.makes] + ["peers"] * step.has_peers
    if lacking := [str(paths[name]) for name in needs if not paths[name].exists()]:
        return f"it needs {' and '.join(lacking)}"
    python, words = (
        paths["peers"] if step.has_peers else sys.executable,
        [each.format(**paths) for each in line.split()],
    )
    start_s = time.monotonic()
    result = subprocess.run([python, "-m", *words], cwd=_SOURCE, stdout=subprocess.PIPE, text=True, check=False)
    print(result.stdout, flush=True)
    fault = f"it ended with status {result.returncode}" if result.returncode else None
    note = f"{(time.monotonic() - start_s) / 60:.1f} minutes" + (f", and {fault}" if fault else "")
    passed, failed = files_of(step, paths["out"])
    failed.unlink(missing_ok=True)
    (failed if fault else passed).write_text(f"$ python -m {' '.join(words)}\n{result.stdout.strip()}\n({note})\n")
    return fault


def files_of(step: Step, out: Path) -> tuple[Path, Path]:
    """For the step's output, if it passed and if it failed."""
    return out / f"{step.name}.txt", out / f"{step.name}.failed.txt"


def main() -> None:
    """Runs the benchmarks. One that fails doesn't stop the others."""
    steps = [(page, step) for page, own in STEPS.items() for step in own]
    names = [step.name for _, step in steps]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="laid out as drives.py says")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="NAME", help=" ".join(names))
    parser.add_argument("--bundle", type=Path, help="to measure in place of the one that `long` trains")
    parser.add_argument("--large", type=Path, help="a bundle with a large tail, in place of grafting one")
    parser.add_argument("--peers", type=Path, default=_SOURCE / ".venv-bench/bin/python", help="see requirements.txt")
    parser.add_argument("--quick", action="store_true", help="small runs, whose figures mean nothing")
    options = parser.parse_args()
    options.out /= "quick" if options.quick else ""
    options.out.mkdir(parents=True, exist_ok=True)
    paths, faults, sections = paths_of(options), [], []
    for page, step in steps:
        passed, failed = files_of(step, options.out)
        if step.name in options.only and not passed.exists():
            print(f"== {step.name}", flush=True)
            if fault := run(step, paths, options.quick):
                faults.append(f"The benchmark {step.name} failed: {fault}.")
        for file in filter(Path.exists, (passed, failed)):
            sections.append(f"## {step.name}, for docs/{page}\n\n```\n{file.read_text()}```\n")
    (options.out / "figures.md").write_text("\n".join(sections))
    print(f"The figures are in {options.out / 'figures.md'}.")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
