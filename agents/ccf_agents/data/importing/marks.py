"""Find the rows of an npz file that begin an episode, by every sign that its arrays give."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.data.importing.resampling import Flags

Arrays = Mapping[str, NDArray[Any]]

_DONE = ("dones", "done", "is_done")
TERMINALS = ("terminals", "terminations", "terminated", "is_terminal", *_DONE, "terminal")
TIMES = ("time", "times", "t", "timestamps")
_CUTS = ("timeouts", "timeout", "truncations", "truncated", "is_truncated")
_ENDS = (*TERMINALS, *_CUTS, "is_last", "episode_ends", "episode_end")
_STARTS = ("is_first", "episode_starts", "episode_start")
_NUMBERS = ("episode", "episode_id", "episode_ids", "episode_index")
_LENGTHS = ("lengths", "episode_lengths")
MARKS = (*_ENDS, *_STARTS, *_NUMBERS, *_LENGTHS, *TIMES)


@dataclass(frozen=True)
class Grid:
    """A file's arrays as (runs, rows, ...), whether runs are `stacked` or there is one."""

    arrays: Arrays
    stacked: bool
    runs: int
    rows: int

    def get(self, name: str, rows: int) -> NDArray[Any] | None:
        """Return an array if it has a row for each observation, or at least so many `rows`."""
        if name not in self.arrays:
            return None
        array = self.arrays[name] if self.stacked else self.arrays[name][None]
        fits = array.ndim > 1 and len(array) == self.runs and rows <= array.shape[1] <= self.rows
        return array if fits else None

    def column(self, name: str) -> NDArray[Any] | None:
        """Return an array as (runs, rows) if it has one value a row, or none for the last."""
        array = self.arrays.get(name, np.empty(0))
        for rows in (self.rows, self.rows - 1):
            if array.size and array.squeeze().shape == tuple(n for n in (self.runs, rows) if n > 1):
                return array.reshape(self.runs, rows)
        return None


def first_rows(grid: Grid, successors: Mapping[str, str], notes: list[str]) -> Flags:
    """Mark them. `successors` names, for an array such as next_obs, the one that it follows."""
    first = np.zeros((grid.runs, grid.rows), bool)
    first[:, :1] = True
    unread = []
    for name in filter(grid.arrays.__contains__, MARKS):
        if name in _LENGTHS:
            first[0, _after_lengths(grid, name)] = True
        elif (column := grid.column(name)) is not None:
            first[:, 1 : column.shape[1]] |= _breaks(name, column)
        elif _are_indices(grid, name):
            first[0, _from_indices(grid, name)] = True
        elif name not in TIMES and (grid.arrays[name] != 0).any():
            unread.append(name)
    for ahead, name in successors.items():
        jumps = _jumps(grid, ahead, name) & ~first[:, 1:]
        first[:, 1:] |= jumps
        if jumps.any():
            notes.append(f"split at {jumps.sum():,} rows whose {ahead} is not the next {name}")
            if first.all():
                raise ValueError(f"no row's {ahead} is the next row's {name}; keep steps in order")
    for name in unread:  # One value for each episode tells how it ended, not where.
        if grid.arrays[name].size not in (grid.runs, first.sum()):
            raise ValueError(
                f"its {name} has shape {grid.arrays[name].shape}; to mark episodes it needs one "
                f"value a row, which is shape {first.shape[not grid.stacked :]}"
            )
    return first


def _breaks(name: str, column: NDArray[Any]) -> Flags:
    """Say of each row but the first whether it begins an episode.

    A flag on the last of one action fewer ends the episode at the last observation.
    """
    before, after = column[:, :-1], column[:, 1:]
    if name in TIMES:
        return np.asarray(after < before)
    if name in _NUMBERS:
        return np.asarray(after != before)
    return np.asarray((before if name in _ENDS else after) != 0)


def _after_lengths(grid: Grid, name: str) -> NDArray[Any]:
    lengths = grid.arrays[name].ravel()
    if grid.stacked:
        if lengths.dtype.kind not in "iuf" or (lengths < grid.rows - 1).any():
            raise ValueError(
                f"its {name} say that its stacked episodes are padded; save them end to end"
            )
        return np.zeros(0, int)
    if lengths.dtype.kind not in "iu" or (lengths < 0).any() or lengths.sum() != grid.rows:
        raise ValueError(f"its {name} must add up to its {grid.rows} rows")
    return (ends := np.cumsum(lengths))[ends < grid.rows]


def _are_indices(grid: Grid, name: str) -> bool:
    array = grid.arrays[name]
    numbers = array.dtype.kind in "iuf" and array.size in array.shape and (array > 1).any()
    return bool(numbers and not grid.stacked and name in (*_STARTS, *_ENDS))


def _from_indices(grid: Grid, name: str) -> NDArray[Any]:
    """An end is an episode's last row or the one after it; the final episode's shows which."""
    indices = grid.arrays[name].ravel()
    sound = (indices == np.rint(indices)) & (indices >= 0) & (indices <= grid.rows)
    if not (sound.all() and (indices[1:] > indices[:-1]).all()):
        raise ValueError(
            f"its {name} must be a flag for each of its {grid.rows} rows, or rising row indices"
        )
    indices = indices.astype(int)
    if name in _ENDS:
        if indices[-1] < grid.rows - 1:
            raise ValueError(
                f"its {name} may be each episode's last row or the one after it; list the final "
                f"episode's end too, as {grid.rows - 1} or {grid.rows}"
            )
        indices += grid.rows - indices[-1]
    elif indices[0] == 1:
        raise ValueError(f"its {name} begins with 1, but rows count from 0")
    return indices[indices < grid.rows]


def _jumps(grid: Grid, ahead: str, name: str) -> Flags:
    """Say of each row but the first whether it is not what the row before it led to."""
    later, seen = grid.get(ahead, grid.rows - 1), grid.get(name, grid.rows)
    if later is None or seen is None or later[:, :1].size != seen[:, :1].size:
        shapes = [grid.arrays[key].shape for key in (ahead, name)]
        raise ValueError(f"its {ahead} has shape {shapes[0]}, but its {name} {shapes[1]}")
    shape = (grid.runs, grid.rows - 1, seen[0, 0].size)
    later, seen = later[:, : grid.rows - 1].reshape(shape), seen[:, 1:].reshape(shape)
    if later.dtype != seen.dtype:  # One may have been rounded to the other's type.
        narrow = min(later.dtype, seen.dtype, key=lambda dtype: dtype.itemsize)
        later, seen = later.astype(narrow, copy=False), seen.astype(narrow, copy=False)
    return np.asarray((later != seen).any(axis=2))
