"""Ways to describe a picture by a few hundred blurred values. `fit` chooses among them.

Blurring makes the values smooth functions of where things are. Any sum of smooth functions of
single objects' poses is then close to linear in them, which is what the closed-form start needs.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.model.layout import Parameters
from ccf_agents.statespace import Array

CELLS = 256


def descriptions(sample: NDArray[np.uint8]) -> Iterator[Parameters]:
    """Candidates for `blur`, simplest first, from a sample of (frames, height, width, channels)."""
    spread = sample.astype(np.float32).std(0).max(-1)
    quiet = np.quantile(spread, 0.1)
    moving = spread >= quiet + 0.05 * (spread.max() - quiet)
    for width in (1.25, 0.7):
        yield _grid(moving, width)


def blur(p: Parameters, frames: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(frames, height, width, channels) -> (frames, cells × channels)."""
    count, height, width, channels = frames.shape
    values = p["rows"] @ frames.reshape(count, height, -1).astype(np.float32)
    blurred: NDArray[Any] = p["columns"] @ values.reshape(-1, width, channels)
    return blurred.reshape(count, -1)


def _grid(moving: NDArray[np.bool_], width: float) -> Parameters:
    """Gaussians `width` cells wide, on a grid over the part of the frame where things move."""
    spans = [np.flatnonzero(moving.any(axis))[[0, -1]] + [-0.5, 0.5] for axis in (1, 0)]
    cell = max(1.0, np.sqrt(np.prod([end - start for start, end in spans]) / CELLS))
    rows, columns = (
        _gaussians(pixels, span, cell, width).astype(np.float32)
        for pixels, span in zip(moving.shape, spans, strict=True)
    )
    return {"rows": rows / 255, "columns": columns}


def _gaussians(pixels: int, span: Array, cell: float, width: float) -> Array:
    count = max(1, round((span[1] - span[0]) / cell))
    centres = span[0] + (np.arange(count) + 0.5) * (span[1] - span[0]) / count
    weights = np.exp(-0.5 * ((np.arange(pixels) - centres[:, None]) / (width * cell)) ** 2)
    weights[weights < 1e-7] = 0  # Denormal numbers are slow.
    return weights / weights.sum(1, keepdims=True)  # type: ignore[no-any-return]
