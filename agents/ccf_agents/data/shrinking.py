"""Shrink pictures by averaging areas, which turns sub-pixel motion into shades."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.limits import MAX_IMAGE_SIDE, check_count

SIZE = 64
_BAND = 8


def shrink(picture: NDArray[np.uint8], size: int = SIZE) -> NDArray[np.uint8]:
    """A (height, width[, channels]) picture with no side above `size`, as imports have them."""
    picture, size = np.asarray(picture), check_count("size", size, MAX_IMAGE_SIDE)
    if picture.dtype != np.uint8 or picture.ndim not in (2, 3) or not picture.size:
        raise ValueError(
            "picture must be uint8 of shape (height, width) or (height, width, channels), "
            f"not {picture.dtype} of shape {picture.shape}"
        )
    if picture.ndim == 2:
        return shrink(picture[..., None], size)[..., 0]
    return np.rint(average_areas(picture, size)).astype(np.uint8)


def average_areas(picture: NDArray[Any], size: int) -> NDArray[np.float32]:
    """`shrink` for a (height, width, channels) picture of any depth, without rounding."""
    height, width, channels = picture.shape
    scale = size / max(height, width)
    if scale >= 1:
        return picture.astype(np.float32)
    rows, columns = (_overlaps(side, max(1, round(side * scale))) for side in (height, width))
    shorter = _banded_product(rows, picture.reshape(height, -1)).reshape(-1, width, channels)
    small = _banded_product(columns, shorter.swapaxes(0, 1).reshape(width, -1))
    return np.ascontiguousarray(small.reshape(len(columns), -1, channels).swapaxes(0, 1))


def _banded_product(shares: NDArray[np.float32], lines: NDArray[Any]) -> NDArray[np.float32]:
    """`shares @ lines`, a few rows at a time, skipping the lines of which those have no share."""
    new, old = shares.shape
    product = np.empty((new, lines.shape[1]), np.float32)
    for first in range(0, new, _BAND):
        rows = slice(first, first + _BAND)
        covered = slice(max(first * old // new - 1, 0), rows.stop * old // new + 1)
        product[rows] = shares[rows, covered] @ lines[covered].astype(np.float32, copy=False)
    return product


@lru_cache(maxsize=8)
def _overlaps(old: int, new: int) -> NDArray[np.float32]:
    """Return (new, old): the share of each new pixel that each old pixel covers."""
    edges = np.linspace(0, old, new + 1)[:, None]
    covered = np.diff(np.clip(edges - np.arange(old), 0, 1), axis=0)
    shares: NDArray[np.float32] = (covered * new / old).astype(np.float32)
    return shares
