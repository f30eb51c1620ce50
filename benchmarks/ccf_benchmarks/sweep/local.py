"""Carry out runs in processes on this machine."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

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
    if not workers:
        yield from ((run, attempt(run)) for run in runs)
        return
    waiting, idle = deque(runs), [_Worker() for _ in runs[:workers]]
    busy: dict[Any, tuple[_Worker, Run]] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < workers:
                worker, run = idle.pop() if idle else _Worker(), waiting.popleft()
                busy[worker.connection] = worker, run
                worker.begin(run)
            for connection in wait(list(busy)):
                worker, run = busy.pop(connection)
                ending = worker.ending()
                idle += [worker] * worker.is_alive()
                yield run, ending
    finally:
        for worker in (*idle, *(worker for worker, _ in busy.values())):
            worker.stop()


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()

    def begin(self, run: Run) -> None:
        with suppress(OSError):  # If it has died, `ending` says so.
            self.connection.send(run)

    def ending(self) -> Result | Failure:
        try:
            return self.connection.recv()  # type: ignore[no-any-return]
        except (EOFError, OSError):
            self._process.join()
            return Failure(f"its process died with exit code {self._process.exitcode}")

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops its workers.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            connection.send(attempt(connection.recv()))


def _end_with_parent() -> None:
    """A killed parent cannot stop a worker, whose result nobody would store."""
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
