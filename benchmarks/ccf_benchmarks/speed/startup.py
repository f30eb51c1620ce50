"""Seconds until a new process has imported the envs, or printed its help."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from ccf_benchmarks.speed.rows import Row

TARGET_SECONDS = 0.5
_PROGRAMS = (
    ("import ccf_gym", "import ccf_gym", TARGET_SECONDS),
    ("peer: import gymnasium", "import gymnasium", None),
    ("ccf --help", "from ccf_agents.cli import main; main(['--help'])", TARGET_SECONDS),
    ("peer: Python alone", "pass", None),
)


def measure_startup(rounds: int = 5) -> Iterator[Row]:
    """Medians, with Python's own start included."""
    for what, program, target in _PROGRAMS:
        yield Row(what, statistics.median(_seconds(program) for _ in range(rounds)), "s", target)


def _seconds(program: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started
