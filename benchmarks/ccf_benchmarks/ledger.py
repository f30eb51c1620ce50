"""Scores of named trials, saved as they come, so that a stopped benchmark goes on from there."""

import hashlib
import json
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

from filelock import FileLock, Timeout

from ccf_agents import FitWarning, Rollouts, WorldModel, fit
from ccf_agents.storage import atomic_write
from ccf_agents.terminal import say
from ccf_benchmarks.records import hardware, rounded, versions

FORMAT_VERSION = 1

Scores = dict[str, Any]


class Ledger:
    """One JSON file, which processes may share. A trial's name says all that it depends on."""

    def __init__(self, path: Path, again: bool = False, packages: tuple[str, ...] = ()) -> None:
        """The versions of `packages` are recorded beside the usual ones."""
        self._packages = packages
        self._path, self._again, self._done = path, again, set[str]()

    def get(self, name: str, measure: Callable[[], Scores]) -> Scores:
        """The stored scores of a trial, measured now if there are none or `again` was asked."""
        trials = self.stored()
        if name in trials and (name in self._done or not self._again):
            return trials[name]
        scores = {key: rounded(value, 6) for key, value in measure().items()}
        say(f"{name}: " + ", ".join(f"{key} {value}" for key, value in scores.items()), "dim")
        self._done.add(name)
        shared = self._path.resolve()
        shared.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(shared.with_name(f".{shared.name}.lock")):
            self._write(self.stored() | {name: scores})
        return scores

    def share(self, name: str, measure: Callable[[], Scores]) -> None:
        """`get`, unless another process is measuring this trial."""
        shared, key = self._path.resolve(), hashlib.sha256(name.encode()).hexdigest()[:12]
        shared.parent.mkdir(parents=True, exist_ok=True)
        with suppress(Timeout), FileLock(shared.with_name(f".{key}.{shared.name}.lock"), timeout=0):
            self.get(name, measure)

    def stored(self) -> dict[str, Scores]:
        if not self._path.exists():
            return {}
        try:
            stored = json.loads(self._path.read_bytes())
            written, trials = int(stored["format"]), dict(stored["trials"])
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(f"{self._path} is cut off, or holds no benchmark scores") from error
        if written > FORMAT_VERSION:
            raise ValueError(
                f"{self._path} has format {written}; this reads up to {FORMAT_VERSION}"
            )
        return trials

    def _write(self, trials: dict[str, Scores]) -> None:
        lines = [f"  {json.dumps(name)}: {json.dumps(trials[name])}" for name in sorted(trials)]
        head = json.dumps(
            {
                "format": FORMAT_VERSION,
                "hardware": hardware(),
                "versions": versions(*self._packages),
            }
        )[:-1]
        with atomic_write(self._path) as temporary:
            temporary.write_text(head + ', "trials": {\n' + ",\n".join(lines) + "\n}}\n")


def timed_fit(rollouts: Rollouts, *arguments: Any, **keywords: Any) -> tuple[WorldModel, Scores]:
    """`fit`, with the seconds that it took and whether it doubted its result."""
    cpu, wall = process_time(), perf_counter()
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        model = fit(rollouts, *arguments, **keywords)
    seconds = {"seconds": round(process_time() - cpu, 2), "wall": round(perf_counter() - wall, 1)}
    return model, seconds | {"doubted": bool(model.quality.problems)}


def matching(names: Iterable[str], only: tuple[str, ...]) -> list[str]:
    """The names that contain any of the texts in `only`; all, if it is empty."""
    names = list(names)
    for text in only:
        if not any(text in name for name in names):
            raise ValueError(f"no row matches {text!r}; the rows are {', '.join(names)}")
    return [name for name in names if not only or any(text in name for text in only)]
