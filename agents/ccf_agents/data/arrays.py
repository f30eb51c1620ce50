"""Turn what users pass into the arrays that rollouts store, or say what is wrong with it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ccf_agents.limits import MAX_CHANNELS, MAX_IMAGE_SIDE, MAX_SIGNALS, check_count

Floats = NDArray[np.float64]

_ROUNDING = 1e-3  # Resizing and colour conversion leave float frames just outside [0, 1].
_BLOCK_VALUES = 2**22
_SMALLEST_PICTURE = 8  # A table of floats with a shorter side is a stack of vectors.


def as_observations(batch: Any) -> NDArray[Any]:
    """Return a batch as uint8 pictures (batch, height, width, channels) or floats (batch, signals).

    Takes scalars, vectors, and grey, channels-last or channels-first pictures, whose values are
    whole numbers from 0 to 255 or floats from 0 to 1. Stored observations come back unchanged.
    A stack of pictures becomes one with all their channels, and a stack of vectors one vector.
    """
    array = as_numbers("observations", batch)
    if array.ndim == 5:
        array = _unstacked(array)
    elif array.ndim == 3 and array.dtype.kind == "f" and min(array.shape[1:]) < _SMALLEST_PICTURE:
        array = array.reshape(len(array), array.shape[1] * array.shape[2])
    if array.ndim in (1, 2):
        signals = as_vectors("observations", array)
        check_count("the number of observed signals", signals.shape[1], MAX_SIGNALS)
        return signals
    if array.ndim not in (3, 4):
        raise ValueError(
            "an observation must be a number, a vector or one picture (height, width[, channels]),"
            f" not an array of shape {array.shape[1:]}"
        )
    if array.ndim == 3:
        array = array[..., None]
    elif array.shape[1] <= MAX_CHANNELS < array.shape[3]:
        array = np.moveaxis(array, 1, 3)
    check_count("a picture's height", array.shape[1], MAX_IMAGE_SIDE)
    check_count("a picture's width", array.shape[2], MAX_IMAGE_SIDE)
    check_count("a picture's number of channels", array.shape[3], MAX_CHANNELS)
    return array if array.dtype == np.uint8 else _as_bytes(array)


def in_layout(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """One observation or a batch, with the channel or signal axis that `shape` has, and last."""
    rank = len(shape)
    if array.shape[-rank:] == shape:
        return array
    if shape[-1] == 1 and array.shape[max(array.ndim - rank + 1, 0) :] == shape[:-1]:
        if rank == 3 and array.shape[-3:] == (1, *shape[:-1]) and array.ndim == 4:
            array = array[:, 0]
        return array[..., None]
    if rank == 3 and array.shape[-3:] == (shape[2], *shape[:2]):
        return np.moveaxis(array, -3, -1)
    if rank == 3 and array.ndim in (4, 5):
        joined = _unstacked(array.reshape(-1, *array.shape[-4:]))
        if joined.shape[1:] == shape:
            return joined.reshape(*array.shape[:-4], *shape)
    if rank == 1 and array.ndim in (2, 3) and array.shape[-2] * array.shape[-1] == shape[0]:
        return array.reshape(*array.shape[:-2], *shape)
    return array


def stored_shape(space_shape: tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that an env's observations take in the layout of `shape`."""
    return in_layout(np.empty(space_shape, np.uint8), shape).shape


def _unstacked(stacks: NDArray[Any]) -> NDArray[Any]:
    """(batch, stack, height, width, channels), or with channels first -> channels last."""
    first = stacks.shape[2] <= MAX_CHANNELS < stacks.shape[4]
    moved = stacks.transpose((0, 3, 4, 1, 2) if first else (0, 2, 3, 1, 4))
    return moved.reshape(*moved.shape[:3], moved.shape[3] * moved.shape[4])


def as_numbers(name: str, values: Any) -> NDArray[Any]:
    """Return `values` as one rectangular array of real numbers."""
    try:
        array = np.asanyarray(values) if isinstance(values, np.memmap) else np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} are ragged: every step must have the same shape") from error
    if array.dtype.kind not in "buif":
        example = array.flat[0] if array.size else array.dtype
        raise TypeError(f"{name} must be real numbers, not values like {example!r:.60}")
    return array


def as_vectors(name: str, values: Any) -> Floats:
    """Return finite floats of shape (rows, features), adding a missing feature axis."""
    array = as_numbers(name, values)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must be a number or a vector a step, not shape {array.shape[1:]}")
    check_finite(name, array)
    return np.asarray(array[:, None] if array.ndim == 1 else array, dtype=np.float64)


def as_bounds(bounds: tuple[ArrayLike, ArrayLike], inputs: int) -> tuple[Floats, Floats]:
    """Return (low, high) as finite arrays of shape (inputs,)."""
    allowed = f"action_bounds must be (low, high), each a number or {inputs} of them"
    try:
        low, high = (
            np.broadcast_to(np.asarray(side, dtype=np.float64).reshape(-1), inputs).copy()
            for side in bounds
        )
    except (TypeError, ValueError) as error:
        raise ValueError(f"{allowed}, not {bounds!r}") from error
    if not (np.isfinite([low, high]).all() and (low <= high).all()):
        raise ValueError(f"action_bounds must be finite with low <= high, not ({low}, {high})")
    return low, high


def check_finite(name: str, array: NDArray[Any]) -> None:
    """Refuse NaN and infinity, naming the first row that holds one."""
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        where = np.unravel_index(np.argmin(finite), array.shape)
        raise ValueError(f"{name} must be finite, but row {where[0]} holds {array[where]}")


def join_episodes(name: str, episodes: Any) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return a sequence of episodes end to end, and the number of rows of each."""
    if isinstance(episodes, np.ndarray) and episodes.dtype != object and episodes.ndim >= 2:
        count, rows, *shape = episodes.shape
        flat = as_numbers(name, episodes).reshape(count * rows, *shape)
        return flat, np.full(count, rows, dtype=np.int64)
    if isinstance(episodes, str | Mapping) or not np.iterable(episodes):
        raise TypeError(f"{name} must be a list or an array of episodes, not {episodes!r:.60}")
    parts = [as_numbers(f"{name} of episode {i}", part) for i, part in enumerate(episodes)]
    if not parts:
        raise ValueError(f"{name} hold no episodes; at least one is needed")
    for index, part in enumerate(parts):
        _check_alike(name, index, part, parts[0])
    flat = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return flat, np.array([len(part) for part in parts], dtype=np.int64)


def _check_alike(name: str, index: int, part: NDArray[Any], first: NDArray[Any]) -> None:
    if part.ndim == 0:
        raise ValueError(
            f"{name} must be a sequence of episodes, but item {index} is the number {part}; "
            "put a single episode in a list"
        )
    if len(part) == 0:
        raise ValueError(f"{name} of episode {index} are empty; an episode needs a transition")
    if part.shape[1:] != first.shape[1:]:
        raise ValueError(
            f"{name} have shape {first.shape[1:]} in episode 0 "
            f"but {part.shape[1:]} in episode {index}"
        )
    if part.ndim > 2 and (part.dtype.kind == "f") != (first.dtype.kind == "f"):
        raise ValueError(
            f"{name} are {first.dtype} in episode 0 but {part.dtype} in episode {index}; "
            "give all pictures the same type"
        )


def _as_bytes(pictures: NDArray[Any]) -> NDArray[np.uint8]:
    low, high = float(pictures.min(initial=0)), float(pictures.max(initial=0))
    if not np.isfinite([low, high]).all():
        check_finite("observations", pictures)
    unit = pictures.dtype.kind in "fb" and low >= -_ROUNDING and high <= 1 + _ROUNDING
    result = np.empty(pictures.shape, dtype=np.uint8)
    rows = max(1, _BLOCK_VALUES // int(np.prod(pictures.shape[1:])))
    for start in range(0, len(pictures), rows):
        block = pictures[start : start + rows].astype(np.float32)
        if not unit and (low < 0 or high > 255 or (block % 1).any()):
            raise ValueError(
                "pictures must hold whole numbers from 0 to 255 or floats from 0 to 1, "
                f"not {pictures.dtype} from {low:g} to {high:g}"
                + "; if they are stacks of vectors, flatten them, as FlattenObservation does"
                * (pictures.dtype.kind == "f" and pictures.shape[3] == 1)
            )
        result[start : start + rows] = np.rint(block * 255) if unit else block
    return result
