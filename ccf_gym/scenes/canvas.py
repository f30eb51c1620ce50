"""An anti-aliased painter for whole batches of frames, in numpy alone.

A frame spans [-1, 1] on both axes, with y upwards. A shape is its signed distance function,
which is evaluated only in a patch around each copy of it; a pixel is covered in proportion to
how far its centre lies inside. So motion by a small fraction of a pixel shows.
"""

from collections.abc import Callable
from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ccf_gym.arrays import Array, Frames

Colour: TypeAlias = tuple[float, ...]
Colours: TypeAlias = Colour | tuple[Colour, ...]
# Numbers and tuples are for what stays put: the work that depends on them alone is cached.
Coordinates: TypeAlias = Array | float | tuple[float, ...]

_CHANNELS = np.arange(3)[:, None]
_HALF = np.array(0.5, dtype=np.float32)


class Shape(NamedTuple):
    """`distance(dx, dy)` is negative inside, and the shape ends within `reach` of its centre.

    dx has shape (batch, copies, 1, columns) and dy has shape (batch, copies, rows, 1).
    With `by_row`, `distance` gets `by_row(dy)` in place of dy: that part of the work is then done
    only once for a shape that moves sideways. Pass the same function each time.
    """

    distance: Callable[[Array, Any], Array]
    reach: tuple[float, float]
    by_row: Callable[[Array], Any] | None = None


class _Rows(NamedTuple):
    starts: NDArray[np.intp]  # of each patch's first row, within the batch's values
    height: int
    terms: Any  # dy, or what the shape's `by_row` makes of it


class Canvas:
    """Paints in place on contiguous (batch, size, size, 3) frames."""

    def __init__(self, frames: Frames, opacity: float = 1.0) -> None:
        self._values = frames.reshape(-1)
        self._batch, self._size = frames.shape[:2]
        self._opacity = opacity

    def paint(self, shape: Shape, x: Coordinates, y: Coordinates, colours: Colours) -> None:
        """Paint copies of `shape` at x and y, which broadcast to (batch, copies).

        `colours` is one RGB triple, or one per copy. Copies must not overlap each other.
        """
        batch, size = self._batch, self._size
        left, dx = _columns(x, shape.reach[0], size)
        rows = _rows if isinstance(y, np.ndarray) else _fixed_rows
        top, height, terms = rows(y, shape.reach[1], shape.by_row, size, batch)
        pixels = (top + left)[..., None, None] + _offsets(height, dx.shape[-1], size)
        distance = shape.distance(dx, terms)
        if distance.size != pixels.size:
            distance = np.broadcast_to(distance, pixels.shape)
        touched = (distance < 1 / size).ravel().nonzero()[0]
        cover = np.minimum(0.5 - distance.take(touched) * (size / 2), 1.0).astype(np.float32)
        if self._opacity < 1:
            cover *= self._opacity
        paint = _palette(colours, batch)
        if paint.shape[1] > 1:
            paint = paint.take(touched // (height * dx.shape[-1]), axis=1)
        self._blend(pixels.take(touched) + _CHANNELS, paint, cover)

    def _blend(
        self, index: NDArray[np.intp], paint: NDArray[np.float32], cover: NDArray[np.float32]
    ) -> None:
        values = self._values.take(index).astype(np.float32)
        values += (paint - values) * cover
        values += _HALF
        self._values[index] = values.astype(np.uint8)


def _columns(x: Coordinates, reach: float, size: int) -> tuple[NDArray[np.intp], Array]:
    """Where each patch starts within a row of values, and its columns' dx."""
    centre = np.asarray(x)
    starts, centres = _windows(min(ceil(reach * size) + 1, size), size)
    first = (centre * (size / 2) + (1 - reach) * size / 2).astype(np.intp)
    # Clipping slides a patch that would stick out back into the frame.
    dx = centres.take(first, axis=0, mode="clip") - centre[..., None]
    return starts.take(first, mode="clip"), dx[..., None, :]


def _rows(
    y: Coordinates, reach: float, by_row: Callable[[Array], Any] | None, size: int, batch: int
) -> _Rows:
    top, down = _columns(-np.asarray(y), reach, size)
    dy = -down.swapaxes(-1, -2)
    return _Rows(
        top * size + _frame_starts(batch, size), dy.shape[-2], by_row(dy) if by_row else dy
    )


_fixed_rows: Callable[..., _Rows] = lru_cache(maxsize=256)(_rows)


@lru_cache(maxsize=256)
def _windows(length: int, size: int) -> tuple[NDArray[np.intp], Array]:
    """For each run of `length` pixels in a row: its first value's index, and its coordinates."""
    first = np.arange(size - length + 1)
    return 3 * first, (first[:, None] + np.arange(length) + 0.5) * (2 / size) - 1


@lru_cache(maxsize=128)
def _offsets(rows: int, columns: int, size: int) -> NDArray[np.intp]:
    return 3 * (np.arange(rows)[:, None] * size + np.arange(columns))


@lru_cache(maxsize=64)
def _frame_starts(batch: int, size: int) -> NDArray[np.intp]:
    return np.arange(batch)[:, None] * (3 * size * size)


@lru_cache(maxsize=256)
def _palette(colours: Colours, batch: int) -> NDArray[np.float32]:
    """(3, 1) for one colour; otherwise a column for each copy in the batch."""
    palette = np.array(colours, dtype=np.float32).reshape(-1, 3).T
    return np.tile(palette, batch if palette.shape[1] > 1 else 1)
