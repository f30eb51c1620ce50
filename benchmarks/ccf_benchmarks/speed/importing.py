"""Time and peak memory of `ccf import` on a long CSV log, and on one ten times as long."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ccf_agents import Rollouts
from ccf_benchmarks.speed.rows import Row

MOST_SECONDS, MOST_MEGABYTES = 3, 300
GROWTH, MOST_GROWTH = 10, 12
_ROW_BYTES = 27
_PROGRAM = """
import sys, time
from ccf_agents.cli import main
from ccf_benchmarks.speed.memory import peak_bytes
main(sys.argv[1:])
print([time.process_time(), peak_bytes() / 1e6])
"""


def measure_import(megabytes: float, rounds: int) -> Iterator[Row]:
    """Medians over new processes, with Python's start and the writing of the file included."""
    wall, cpu, peak = _measure(megabytes, rounds)
    yield Row(f"import {megabytes:g} MB of CSV", wall, "s", MOST_SECONDS)
    yield Row("its CPU time", cpu, "s", MOST_SECONDS)
    yield Row("its peak memory", peak, "MB", MOST_MEGABYTES)
    long_wall, long_cpu, long_peak = _measure(GROWTH * megabytes, rounds)
    yield Row(f"import {GROWTH * megabytes:g} MB of CSV", long_wall, "s", MOST_GROWTH * wall)
    yield Row("its CPU time", long_cpu, "s", MOST_GROWTH * cpu)
    yield Row("its peak memory", long_peak, "MB")


def _measure(megabytes: float, rounds: int) -> list[float]:
    count = max(round(1e6 * megabytes / _ROW_BYTES), 2)
    u, y = np.random.default_rng(0).uniform(-1, 1, (2, count)).round(6)
    with tempfile.TemporaryDirectory() as folder:
        log, out = Path(folder, "log.csv"), Path(folder, "log.rollouts")
        times = (pl.Series(np.arange(count)) / 1000).cast(pl.Decimal(scale=3))
        pl.DataFrame({"time": times, "u": u, "y": y}).write_csv(log, float_precision=6)
        figures = [_run(log, out) for _ in range(rounds)]
        if not np.array_equal(Rollouts.load(out).observations[:, 0], y):
            raise RuntimeError("the log was imported with other numbers than were written")
    return list(map(float, np.median(figures, axis=0)))


def _run(log: Path, out: Path) -> list[float]:
    flags = ["--inputs", "u", "--outputs", "y", "--out", str(out), "--overwrite"]
    started = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", _PROGRAM, "import", str(log), *flags])
    return [time.perf_counter() - started, *json.loads(printed.splitlines()[-1])]
