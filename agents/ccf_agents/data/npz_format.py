"""Rollouts as NumPy's npz files, in our own layout and in the ones that people save."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.data.arrays import as_bounds, as_vectors
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.limits import MAX_INPUTS, check_memory
from ccf_agents.storage import PathLike, atomic_write

Arrays = Mapping[str, NDArray[Any]]

_OBSERVATIONS = ("observations", "observation", "obs", "frames", "images", "outputs", "y")
_ACTIONS = ("actions", "action", "inputs", "u")
_TERMINALS = ("terminals", "terminations", "terminated", "dones", "done")
_ENDS = (*_TERMINALS, "timeouts", "truncations", "truncated")
_TIMES = ("time", "times", "t", "timestamps")
_OWN = ("rewards", "states", "lengths", "dt", "input_names", "output_names")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, TokenError)


def write_npz(rollouts: Rollouts, path: PathLike) -> None:
    """Write the arrays of `rollouts` under their own names, atomically."""
    fields = {name: getattr(rollouts, name) for name in ("observations", "actions", *_OWN)}
    fields["terminated"] = rollouts.terminated
    fields["action_low"], fields["action_high"] = rollouts.action_bounds
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **{name: value for name, value in fields.items() if value is not None})


def read_npz(
    path: Path, inputs: Sequence[str], outputs: Sequence[str], notes: list[str]
) -> Rollouts:
    """Read episodes stacked on the first axis, or end to end. Pickles are never loaded."""
    arrays = _load(path, [*inputs, *outputs])
    observations = _pick(arrays, outputs, _OBSERVATIONS, "--outputs")
    actions = _pick(arrays, inputs, _ACTIONS, "--inputs")
    if not (observations.ndim and actions.ndim and actions.size):
        raise ValueError("its observations and actions must be arrays with a row a step")
    if "lengths" in arrays:
        rollouts = _own_layout(arrays, observations, actions)
    elif _is_stacked(observations, actions):
        notes.append("the first axis is the episode")
        rollouts = _stacked(arrays, observations, actions)
    else:
        notes.append("the first axis is time")
        rollouts = _end_to_end(arrays, observations, actions)
    if "action_low" in arrays and "action_high" in arrays:
        bounds = as_bounds((arrays["action_low"], arrays["action_high"]), rollouts.actions.shape[1])
        rollouts = replace(rollouts, action_bounds=bounds)
    names = {key: arrays[key].tolist() for key in ("input_names", "output_names") if key in arrays}
    return replace(rollouts, dt=_step_seconds(arrays), **names)


def _load(path: Path, asked: list[str]) -> dict[str, NDArray[Any]]:
    """Load the arrays that have a meaning here; the others are kept as names only."""
    useful = {*_OBSERVATIONS, *_ACTIONS, *_ENDS, *_TIMES, *_OWN, "action_low", "action_high"}
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            check_memory("its arrays", size, "split it into several files")
            arrays = {}
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                wanted = name in asked or name.lower() in useful
                key = name if name in asked else name.lower() if wanted else name
                arrays[key] = _load_array(archive, member) if wanted else np.empty(0)
            return arrays
    except _DAMAGE as error:
        raise ValueError(f"it is cut off, or not an npz file ({error})") from error


def _load_array(archive: zipfile.ZipFile, member: str) -> NDArray[Any]:
    try:
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, MemoryError, OverflowError, OSError) as error:
        if "allow_pickle" in str(error):
            raise ValueError(
                f"{member} holds pickled objects, which are not loaded; save episodes of "
                "different lengths end to end, with an array of their `lengths`"
            ) from error
        raise ValueError(f"{member} is damaged: {error}") from error


def _pick(arrays: Arrays, asked: Sequence[str], usual: Sequence[str], flag: str) -> NDArray[Any]:
    names = list(asked) or [name for name in usual if name in arrays][:1]
    if not names or not all(name in arrays for name in names):
        wanted = " or ".join(map(repr, [n for n in names if n not in arrays] or usual[:1]))
        raise ValueError(f"it has no array {wanted}; choose {flag} from {', '.join(arrays)}")
    if len(names) == 1:
        return arrays[names[0]]
    if len({arrays[name].shape[:1] for name in names}) > 1:
        raise ValueError(f"the arrays {', '.join(names)} differ in length")
    return np.hstack([as_vectors(name, arrays[name]) for name in names])


def _is_stacked(observations: NDArray[Any], actions: NDArray[Any]) -> bool:
    if actions.ndim != 2 or observations.ndim < 2 or len(observations) != len(actions):
        return actions.ndim > 2
    steps = actions.shape[1]
    if observations.shape[1] != steps + 1:
        return observations.ndim == 5
    if observations.ndim == 2 and 8 < steps <= MAX_INPUTS:
        raise ValueError(
            f"actions of shape {actions.shape} may be episodes of one input or steps of {steps}; "
            "save them as (episodes, steps, inputs)"
        )
    return observations.ndim > 2 or steps > MAX_INPUTS


def _own_layout(arrays: Arrays, observations: NDArray[Any], actions: NDArray[Any]) -> Rollouts:
    actions, lengths = as_vectors("actions", actions), arrays["lengths"]
    return Rollouts(
        observations=observations,
        actions=actions,
        lengths=lengths,
        terminated=arrays.get("terminated", np.zeros(lengths.shape, dtype=bool)),
        action_bounds=(actions.min(axis=0), actions.max(axis=0)),
        rewards=arrays.get("rewards"),
        states=arrays.get("states"),
    )


def _stacked(arrays: Arrays, observations: NDArray[Any], actions: NDArray[Any]) -> Rollouts:
    rewards = arrays.get("rewards")
    if observations.shape[:2] == actions.shape[:2]:  # Nothing shows what the last action did.
        actions = actions[:, :-1]
        rewards = rewards[:, :-1] if rewards is not None and rewards.ndim > 1 else rewards
    flags = next((arrays[name] for name in _TERMINALS if name in arrays), None)
    return Rollouts.from_arrays(
        observations,
        actions,
        rewards,
        states=arrays.get("states"),
        terminated=flags[:, -1] if flags is not None and flags.ndim == 2 else flags,
    )


def _end_to_end(arrays: Arrays, observations: NDArray[Any], actions: NDArray[Any]) -> Rollouts:
    """One run, or with flags as in D4RL several: a flagged row's successor is not in the file."""
    rows = len(observations)
    if len(actions) not in (rows, rows - 1):
        raise ValueError(
            f"it has {rows} observations and {len(actions)} actions; one run has as many "
            "actions or one fewer, and several need an array of their `lengths`"
        )
    ends = [np.flatnonzero(arrays[name]) + 1 for name in _ENDS if name in arrays]
    edges = np.unique(np.concatenate([[0, rows], *ends]).clip(max=rows))
    if len(actions) < rows:
        edges = edges[edges != rows - 1]
    spans = [(a, b) for a, b in pairwise(edges) if b - a > 1]

    def cut(array: NDArray[Any] | None, fewer: int) -> list[NDArray[Any]] | None:
        return None if array is None else [np.atleast_1d(array)[a : b - fewer] for a, b in spans]

    rewards, states = cut(arrays.get("rewards"), 1), cut(arrays.get("states"), 0)
    return Rollouts.from_arrays(cut(observations, 0), cut(actions, 1), rewards, states=states)


def _step_seconds(arrays: Arrays) -> float | None:
    if "dt" in arrays:
        if arrays["dt"].size != 1:
            raise ValueError(f"its dt must be one number, not shape {arrays['dt'].shape}")
        return float(arrays["dt"].item())
    name = next((name for name in _TIMES if name in arrays and arrays[name].size > 1), None)
    if name is None:
        return None
    intervals = np.diff(as_vectors(name, arrays[name].ravel())[:, 0])
    intervals = intervals[intervals > 0]  # Time starts again with each episode.
    if not intervals.size or np.abs(intervals / np.median(intervals) - 1).max() > 0.25:
        raise ValueError(f"its {name!r} is unevenly spaced; import it as CSV, which is resampled")
    return float(f"{intervals.mean():.7g}")
