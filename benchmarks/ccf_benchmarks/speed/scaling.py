"""Time and peak memory of `fit` on more and more frames from disk."""

import multiprocessing
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from ccf_agents import FitSettings, Rollouts, fit
from ccf_agents.data.collection import DITHER, EPISODE_STEPS, check_plan
from ccf_agents.data.excitation import Excitation
from ccf_agents.data.journal import collect_to_file
from ccf_benchmarks.speed.memory import peak_bytes
from ccf_benchmarks.speed.rows import Row
from ccf_benchmarks.sweep.worlds import World

ENV = "CCF-Linear-n3d2-v0"
SIZES = (2000, 20_000)
LARGE = 200_000
LARGE_MEGABYTES = 4000


def measure_scaling(sizes: Sequence[int] = SIZES) -> Iterator[Row]:
    """Each fit has a new process. Neither figure may grow faster than the data."""
    first: tuple[float, float] | None = None
    for frames in sizes:
        seconds, megabytes = _measure(frames)
        growth = frames / sizes[0]
        most_seconds = growth * first[0] if first else None
        most_megabytes = min(growth * first[1], LARGE_MEGABYTES) if first else None
        yield Row(f"load and fit {frames:,} frames", seconds, "s", most_seconds)
        yield Row("its peak memory, mapped frames included", megabytes, "MB", most_megabytes)
        first = first or (seconds, megabytes)


def _measure(frames: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        env = World(ENV).make()
        path, plan = Path(folder, "frames.rollouts"), check_plan(frames, 0, EPISODE_STEPS)
        excitation = Excitation.for_space(env.action_space, None, None, DITHER)
        collect_to_file(env, excitation, path, plan=plan, identity={"env": ENV})
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_fit, path).result()


def _fit(path: Path) -> tuple[float, float]:
    started = time.perf_counter()
    fit(Rollouts.load(path), 3, settings=FitSettings(progress=False))
    return time.perf_counter() - started, peak_bytes() / 1e6
