"""A study's trainings and evaluations as jobs. Each result is kept in a folder, so that a study resumes."""

from __future__ import annotations

import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import tandem
from tandem.bundle.manifest import content_id
from tandem.cloud.workers import WorkerError, Workers
from tandem.core.files import cache_folder, locked, replace_durably

_FORMAT = 1
_PACKAGE = Path(tandem.__file__).parent


class Job(NamedTuple):
    """`work` can be pickled. It is given the result of the job that it `needs`, if there is one."""

    key: str
    work: Callable[..., bytes]
    needs: Job | None = None
    is_reusable: bool = True  # not if it runs a user's code, which may have changed


class Result(NamedTuple):
    """What a job left."""

    content: bytes
    cpu_s: float


def job_key(label: str, *inputs: object) -> str:
    """A file's name, from all that decides a job's result: these JSON values, and Tandem's code."""
    return f"{label}-{content_id([_code_id(_PACKAGE), *inputs])}"


@cache
def _code_id(package: Path) -> str:
    return content_id([hashlib.sha256(each.read_bytes()).hexdigest() for each in sorted(package.rglob("[!.]*.py"))])


class Shelf:
    """A file for each result: a line of JSON, and then its content."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, job: Job) -> Result | None:
        """None if it is missing, damaged or of another format."""
        try:
            head, _, content = (self.folder / f"{job.key}.job").read_bytes().partition(b"\n")
            told = json.loads(head)
            is_sound = (told["format"], told["sha256"]) == (_FORMAT, hashlib.sha256(content).hexdigest())
            return Result(content, float(told["cpu_s"])) if is_sound else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def __getitem__(self, job: Job) -> Result:
        if (result := self.get(job)) is None:
            raise WorkerError(f"The result {job.key} has gone from {self.folder}. Run the study again.")
        return result

    def put(self, job: Job, result: Result) -> None:
        """Writes it whole or not at all."""
        head = {"format": _FORMAT, "cpu_s": result.cpu_s, "sha256": hashlib.sha256(result.content).hexdigest()}
        replace_durably(self.folder / f"{job.key}.job", json.dumps(head).encode() + b"\n" + result.content)


@contextmanager
def shelf_for(jobs: Sequence[Job], folder: Path | None) -> Iterator[Shelf]:
    """The user's folder. With none, one in the cache for just these jobs, which goes if the block ends well."""
    if folder:
        yield Shelf(folder)
        return
    with locked(own := cache_folder() / "studies" / content_id([each.key for each in jobs])):
        yield Shelf(own)
        shutil.rmtree(own)


def with_needs(jobs: Sequence[Job]) -> list[Job]:
    """Each once, and after the one that it needs."""
    return list({each.key: each for job in jobs for each in (job.needs, job) if each}.values())


def run_jobs(jobs: Sequence[Job], shelf: Shelf, cores: Sequence[Workers], show: Callable[[str, str], None]) -> None:
    """Does those whose results the shelf lacks, in their order, with one at a time on each of the cores."""
    jobs = with_needs(jobs)
    waiting = [each for each in jobs if not (each.is_reusable and shelf.get(each))]
    done = {each.key for each in jobs} - {each.key for each in waiting}
    if done:
        show("Resuming:", f"{len(done)} of {len(jobs)} jobs are done already")
    free, running = list(cores), dict[futures.Future[Any], tuple[Job, Workers]]()
    while waiting or running:
        ready = [each for each in waiting if not each.needs or each.needs.key in done]
        for job in ready[: len(free)]:
            waiting.remove(job)
            work = partial(job.work, shelf[job.needs].content) if job.needs else job.work
            core = free.pop()
            running[core.submit(partial(_timed, work))] = job, core
        show("Training and scoring:", f"{len(done)} of {len(jobs)} jobs")
        for finished in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
            job, core = running.pop(finished)
            if isinstance(result := finished.result(), WorkerError):
                raise WorkerError(f"The job {job.key} failed: {result}. The same command goes on from there.")
            if isinstance(result, Exception):
                raise result
            shelf.put(job, result)
            done.add(job.key)
            free.append(core)


def _timed(work: Callable[[], bytes]) -> Result:
    start_s = time.process_time()
    return Result(work(), time.process_time() - start_s)
