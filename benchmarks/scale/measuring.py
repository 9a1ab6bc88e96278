"""Runs one job in a process of its own, and takes its CPU time and its memory."""

from __future__ import annotations

import multiprocessing
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import cv2

from benchmarks.looping import write_loop
from benchmarks.processes import peak_mb
from tandem.cli.main import app
from tandem.sources.inputs import open_source


@dataclass
class Trial:
    """What a job is given. It does its work within `with trial:`, and may return a remark."""

    bundle: str
    video: str
    fps: int
    size: int
    folder: Path  # which the jobs of one size share
    cpu_s: float = 0.0  # with that of the children that it has waited for
    memory_mb: float = 0.0  # the most that it added
    remark: str = ""

    def __enter__(self) -> None:
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from now
        self.memory_mb, self.cpu_s = -peak_mb(), -_cpu_s()

    def __exit__(self, *_: object) -> None:
        self.cpu_s += _cpu_s()
        self.memory_mb += peak_mb()

    def command(self, *words: object) -> None:
        """Measures a command, without Python's start."""
        with self, redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            app(list(map(str, words)), standalone_mode=False)

    def write_drive(self, size: tuple[int, int], clip_frames: int, frames: int) -> None:
        """Writes `drive`: the video's start again and again, encoded once."""
        clip = (cv2.resize(each.image, size) for each in open_source(self.video).frames(range(clip_frames)))
        write_loop(clip, self.fps, frames // clip_frames, self.drive)

    @property
    def drive(self) -> Path:
        """A video of this trial's size."""
        return self.folder / "drive.mp4"


Job = Callable[[Trial], str | None]


@dataclass(frozen=True)
class Section:
    """Jobs that share their sizes, and what `prepare` writes. Later ones may read what earlier ones wrote."""

    unit: str
    sizes: tuple[int, int]
    quick_sizes: tuple[int, int]
    prepare: Job | None
    jobs: dict[str, Job]


def run(job: Job, trial: Trial) -> Trial:
    """The trial, with its figures. The process is forked, so imports are paid for once."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_run, job, trial).result()


def _run(job: Job, trial: Trial) -> Trial:
    trial.remark = job(trial) or ""
    return trial


def _cpu_s() -> float:
    return sum(sum(resource.getrusage(each)[:2]) for each in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
