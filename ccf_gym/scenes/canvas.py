"""An anti-aliased painter for whole batches of frames, in numpy alone.

A frame spans [-1, 1] on both axes, with y upwards. A shape is its signed distance function,
which is evaluated only in a patch around each copy of it; a pixel is covered in proportion to
how far its centre lies inside. So motion by a small fraction of a pixel shows.
"""

from collections.abc import Callable
from functools import lru_cache
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ccf_gym.arrays import Array, Frames

_CHANNELS = np.arange(3)[:, None]


class Shape(NamedTuple):
    """`distance(dx, dy)` is negative inside, and the shape ends within `reach` of its centre.

    dx has shape (batch, copies, 1, columns) and dy has shape (batch, copies, rows, 1).
    """

    distance: Callable[[Array, Array], Array]
    reach: tuple[float, float]


class Canvas:
    """Paints in place on contiguous (batch, size, size, 3) frames."""

    def __init__(self, frames: Frames, opacity: float = 1.0) -> None:
        self.frames = frames
        self.opacity = opacity
        self._size: int = frames.shape[1]
        self._first_rows = np.arange(len(frames))[:, None] * self._size

    def paint(self, shape: Shape, x: ArrayLike, y: ArrayLike, colours: ArrayLike) -> None:
        """Paint copies of `shape` at x and y, which broadcast to (batch, copies).

        `colours` is one RGB triple, or one per copy. Copies must not overlap each other.
        """
        left, dx = self._patch(np.asarray(x), shape.reach[0])
        top, dy = self._patch(-np.asarray(y), shape.reach[1])
        distance = shape.distance(dx[..., None, :], -dy[..., :, None])
        corners = ((self._first_rows + top) * self._size + left) * 3
        offsets = _patch_offsets(dy.shape[-1], dx.shape[-1], self._size)
        if distance.size != corners.size * len(offsets):
            distance = np.broadcast_to(distance, (*corners.shape, *distance.shape[-2:]))
        distance = distance.ravel()
        touched = (distance < 1 / self._size).nonzero()[0]
        cover = np.minimum(0.5 - distance[touched] * (self._size / 2), 1.0)
        copy = touched // len(offsets)
        pixels = corners.ravel()[copy] + offsets[touched - copy * len(offsets)]
        paint = np.asarray(colours, dtype=np.float32).reshape(-1, 3).T
        if paint.shape[1] > 1:
            paint = np.concatenate([paint] * len(corners), axis=1).take(copy, axis=1)
        self._blend(pixels + _CHANNELS, paint, (cover * self.opacity).astype(np.float32))

    def _patch(self, centre: Array, reach: float) -> tuple[NDArray[np.intp], Array]:
        """Along one axis: each patch's first pixel, and its pixels' distances from the centre."""
        length = min(ceil(reach * self._size) + 1, self._size)
        first = (centre * (self._size / 2) + ((1 - reach) * self._size / 2)).astype(np.intp)
        first = np.minimum(np.maximum(first, 0), self._size - length)
        return first, _patch_centres(length, self._size)[first] - centre[..., None]

    def _blend(
        self, index: NDArray[np.intp], paint: NDArray[np.float32], cover: NDArray[np.float32]
    ) -> None:
        flat = self.frames.reshape(-1)
        values = flat.take(index).astype(np.float32)
        values += (paint - values) * cover
        values += 0.5
        flat[index] = values.astype(np.uint8)


@lru_cache(maxsize=256)
def _patch_offsets(rows: int, columns: int, size: int) -> NDArray[np.intp]:
    return (3 * (np.arange(rows)[:, None] * size + np.arange(columns))).ravel()


@lru_cache(maxsize=256)
def _patch_centres(length: int, size: int) -> Array:
    """Row i holds the coordinates of the `length` pixels from pixel i on."""
    centres = (np.arange(size) + 0.5) * (2 / size) - 1
    return np.lib.stride_tricks.sliding_window_view(centres, length)
