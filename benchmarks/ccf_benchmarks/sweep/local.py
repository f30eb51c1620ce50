"""Carry out runs in processes on this machine."""

import multiprocessing
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

from pebble import ProcessExpired, ProcessPool

from ccf_benchmarks.sweep.execution import execute
from ccf_benchmarks.sweep.runs import Run
from ccf_benchmarks.sweep.store import Result


class Failure(NamedTuple):
    reason: str


Ending = tuple[Run, Result | Failure]


def attempt(run: Run) -> Result | Failure:
    """Whatever a run raises is its own failure, and not the sweep's."""
    try:
        return execute(run)
    except (Exception, SystemExit) as error:
        return Failure(f"{type(error).__name__}: {error}")


def run_locally(runs: Sequence[Run], workers: int) -> Iterator[Ending]:
    """Yield runs as they end. A worker that dies is replaced; with none, this process works."""
    if not workers or not runs:
        yield from ((run, attempt(run)) for run in runs)
        return
    # In the pool of concurrent.futures, one worker's death would fail every run.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPool(min(workers, len(runs)), initializer=_end_with_parent, context=context)
    try:
        scheduled: dict[Future[Result | Failure], Run]
        scheduled = {pool.schedule(attempt, [run]): run for run in runs}
        for future in as_completed(scheduled):
            yield scheduled[future], _ending(future)
    finally:
        pool.stop()  # type: ignore[no-untyped-call]
        pool.join()


def _ending(future: Future[Result | Failure]) -> Result | Failure:
    try:
        return future.result()
    except ProcessExpired as death:
        return Failure(f"its process died with exit code {death.exitcode}")
    except BrokenProcessPool as error:
        return Failure(f"no process could take it: {error}")


def _end_with_parent() -> None:
    """A killed parent cannot stop a worker, whose result nobody would store."""

    def watch() -> None:
        if (parent := multiprocessing.parent_process()) is not None:
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
