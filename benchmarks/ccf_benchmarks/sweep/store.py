"""A folder with one small JSON file for each finished run."""

import json
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ccf_agents.storage import atomic_write
from ccf_benchmarks.sweep.runs import Run, digest

FORMAT_VERSION = 1

Result = dict[str, Any]


def save(folder: Path, run: Run, result: Result) -> None:
    """Write the file whole or not at all, with one line for each part."""
    parts = {"format": FORMAT_VERSION, "key": run.key, "run": run.description, **result}
    points = ",\n".join(f"  {json.dumps(point, allow_nan=False)}" for point in parts.pop("points"))
    lines = [f" {json.dumps(name)}: {json.dumps(value)}," for name, value in parts.items()]
    with atomic_write(folder / run.file_name) as temporary:
        temporary.write_text("\n".join(["{", *lines, ' "points": [', points, " ]", "}", ""]))


def is_finished(folder: Path, run: Run) -> bool:
    try:
        return bool(load(folder / run.file_name)["key"] == run.key)
    except (FileNotFoundError, ValueError):
        return False


def prune(folder: Path, runs: Sequence[Run]) -> int:
    """Delete the results that finished `runs` replace: of their env, agent and seed. How many."""
    current = {_place(run.description): run.key for run in runs if is_finished(folder, run)}
    stale = [
        path
        for path, result in _read_all(folder)
        if current.get(_place(result["run"]), result["key"]) != result["key"]
    ]
    for path in stale:
        path.unlink()
    return len(stale)


def load(path: Path) -> Result:
    try:
        result: Result = json.loads(path.read_bytes())
        version, sound = int(result["format"]), digest(result["run"]) == result["key"]
        sound = sound and bool(result["points"]) and all(p["costs"] for p in result["points"])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise ValueError(f"{path} is cut off, or is not a result of `ccf-bench run`") from error
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} has format {version}; this ccf-gym reads up to {FORMAT_VERSION}")
    if not sound:
        raise ValueError(f"{path} is damaged: it has no costs, or its settings are not its key's")
    return result


def load_all(folder: Path) -> Iterator[Result]:
    """Every result in the folder. Other JSON files are passed over with a warning."""
    return (result for _, result in _read_all(folder))


def _place(description: dict[str, Any]) -> str:
    return digest([description[key] for key in ("env", "options", "agent", "seed")])


def _read_all(folder: Path) -> Iterator[tuple[Path, Result]]:
    for path in sorted(folder.glob("[!.]*.json")):
        try:
            yield path, load(path)
        except ValueError as error:
            warnings.warn(str(error), stacklevel=2)
