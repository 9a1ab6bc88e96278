"""Fuzzes Tandem's parsers with atheris. Any error but Tandem's own is a fault, and so is passing a cap.

python -m benchmarks.fuzz [TARGET ...] [--seconds N | --runs N] [--seed N]
"""

import argparse
import contextlib
import itertools
import logging
import multiprocessing
import os
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import atheris

from benchmarks.markdown import print_table

with atheris.instrument_imports(include=["tandem"]):
    from benchmarks.fuzz import bags, documents, payloads, recordings, stored, texts
    from benchmarks.fuzz.target import Target, with_one_value_changed
    from tandem.core.errors import TandemError

_GROUPS = payloads, recordings, bags, documents, stored, texts
TARGETS = {each.__name__: each for group in _GROUPS for each in group.TARGETS}
MOST_MB = 1024
MOST_CPU_S = 5  # for one input
ROUND_S = 15  # for one process: atheris never frees the array that an instrumented comparison gives, at up to 20 MB/s


def fuzz(make_target: Callable[[], Target], folder: Path, flags: list[str]) -> None:
    """Runs in a process of its own, which libFuzzer ends. An input that fails is left in `folder`, beside the log."""
    os.chdir(folder)
    os.dup2(log := os.open("log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    os.dup2(log, 2)
    resource.setrlimit(resource.RLIMIT_DATA, (4 * MOST_MB << 20,) * 2)  # libFuzzer looks only once a second
    logging.disable()
    warnings.filterwarnings("error", category=RuntimeWarning, module="tandem|numpy")
    target, corpus = make_target(), Path("corpus")
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(target.seeds):
        target.parse(seed)
        (corpus / str(number)).write_bytes(seed)

    def attempt(content: bytes) -> None:
        signal.setitimer(signal.ITIMER_PROF, MOST_CPU_S)
        try:
            target.parse(content)
        except TandemError:
            pass
        except Exception:
            fail(traceback.format_exc())

    signal.signal(signal.SIGPROF, lambda *_: fail(f"Over {MOST_CPU_S} s."))  # CPU time, so a busy machine fails nothing
    limits = [f"-rss_limit_mb={MOST_MB}", f"-timeout={20 * MOST_CPU_S}", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, *flags], attempt, custom_mutator=partial(mutated, target))
    atheris.Fuzz()


def fail(fault: str) -> None:
    """libFuzzer takes SIGABRT for a crash, and saves the input. In a forked process, an exception would lose it."""
    print(fault, flush=True)
    os.abort()


def mutated(target: Target, content: bytes, most_bytes: int, seed: int) -> bytes:
    """libFuzzer's mutation, or every second time for JSON, one that leaves it JSON."""
    if seed % 2 and content.startswith((b"{", b"[")):
        chance = random.Random(seed)
        # Most inputs that are kept were refused, and a second change can't get past the first.
        document = chance.choice([content, chance.choice(target.seeds)])
        with contextlib.suppress(ValueError, RecursionError):
            return with_one_value_changed(document, chance)[:most_bytes]
    return atheris.Mutate(content, most_bytes)


def row_of(name: str, rounds: list[list[str]]) -> list[str]:
    """Fuzzes one target, in a process for each round's flags. Each goes on from the inputs that the last has kept."""
    folder, total, most_mb = Path(tempfile.mkdtemp(prefix=f"tandem-fuzz-{name}-")), 0, 0
    for flags in rounds:
        process = multiprocessing.get_context("fork").Process(target=fuzz, args=(TARGETS[name], folder, flags))
        process.start()
        process.join()
        log = (folder / "log").read_text(errors="replace")
        figures = dict(re.findall(r"stat::(\w+): +(\d+)", log))
        inputs, peak_mb = (int(figures.get(key, 0)) for key in ("number_of_executed_units", "peak_rss_mb"))
        total, most_mb = total + inputs, max(most_mb, peak_mb)
        if process.exitcode != 0 or not inputs or peak_mb > MOST_MB:
            return [name, f"{total:,}", str(most_mb), f"see {folder}"]
    shutil.rmtree(folder)
    return [name, f"{total:,}", str(most_mb), "none"]


def main() -> None:
    """Prints a row for each target, and ends with status 1 if any has a fault."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"by default all: {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=2, help="for each target")
    parser.add_argument("--runs", type=int, help="inputs for each target, in place of --seconds")
    parser.add_argument("--seed", type=int, default=1, help="0 draws one")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}. Choose from: {', '.join(TARGETS)}")
    if arguments.seconds < 1:
        parser.error("give --seconds 1 or more")
    timed = [f"-max_total_time={min(left_s, ROUND_S)}" for left_s in range(arguments.seconds, 0, -ROUND_S)]
    lengths = [f"-runs={arguments.runs}"] if arguments.runs else timed
    rounds = [[length, f"-seed={arguments.seed * number}"] for number, length in enumerate(lengths, 1)]
    shown, judged = itertools.tee(row_of(name, rounds) for name in arguments.targets or TARGETS)
    print_table(["Target", "Inputs", "Peak MB", "Fault"], shown)
    sys.exit(any(row[-1] != "none" for row in judged))


if __name__ == "__main__":
    main()
