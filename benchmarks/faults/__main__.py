"""Injects faults into a fleet of real processes, and checks from the outside what it promises.

    python -m benchmarks.faults BUNDLE VIDEO [--seed N] [--only SCENARIO ...] [--out FOLDER]

It ends with status 1 if a check fails. docs/faults.md says more.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import sandbox


def main() -> None:
    """Prints two tables, and each fault."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=Path, help="A trained detector. A small one keeps the run short.")
    parser.add_argument("video", type=Path, help="What the camera shows, in a loop.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", metavar="SCENARIO", help="By default, all but short and sabotage.")
    parser.add_argument("--out", type=Path, help="A new folder for the logs and the journal.")
    parser.add_argument("--minio", type=Path, default=Path(__file__).parents[2] / ".servers/bin/minio")
    options = parser.parse_args()
    for path in (options.bundle, options.video, options.minio):
        if not path.exists():
            parser.error(f"{path} doesn't exist.")
    if options.out and options.out.exists():
        parser.error(f"{options.out} exists. Name a new folder.")
    sandbox.enter()
    from benchmarks.faults.report import report
    from benchmarks.faults.rig import Rig
    from benchmarks.faults.scenarios import FULL, SCENARIOS, play

    for name in set(options.only or ()) - SCENARIOS.keys():
        parser.error(f"There is no scenario {name}. Choose from: {', '.join(SCENARIOS)}.")
    out = (options.out or Path(tempfile.mkdtemp(prefix="tandem-faults-"))).absolute()
    out.mkdir(parents=True, exist_ok=True)
    say = partial(print, file=sys.stderr, flush=True)
    say(f"The logs are in {out}.")
    rig = Rig(options.bundle.absolute(), options.video.absolute(), options.minio, out, options.seed)
    play(rig, options.only or FULL, say)
    sys.exit(0 if report(rig.journal, is_full=not options.only) else 1)


if __name__ == "__main__":
    main()
