"""Ways to describe a picture by a few hundred blurred values. `fit` chooses among them.

Blurring makes the values smooth functions of where things are. Any sum of smooth functions of
single objects' poses is then close to linear in them, which is what the closed-form start needs.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve

from ccf_agents.model.layout import Parameters
from ccf_agents.statespace import Array

CELLS = 256
WIDTHS = (1.25, 2.0, 0.7)  # Of the blur, in cells.
LEAST_FLICKER = 0.004


def descriptions(sample: NDArray[np.uint8]) -> Iterator[Parameters]:
    """Candidates for `blur`, simplest first, from a sample of (frames, height, width, channels)."""
    spread = np.array([row.std(0, dtype=np.float32).max(-1) for row in sample.swapaxes(0, 1)])
    quiet = np.quantile(spread, 0.1)
    moving = spread >= quiet + 0.05 * (spread.max() - quiet)
    parts = np.array_split(sample, min(len(sample), 30))
    for width in WIDTHS:
        grid = _grid(moving, width)
        yield grid
        brightness = _brightness(np.vstack([blur(grid, part) for part in parts], dtype=np.float64))
        if brightness is not None:
            yield grid | {"brightness": brightness.astype(np.float32)}


def blur(p: Parameters, frames: NDArray[np.uint8]) -> NDArray[np.float32]:
    """(frames, height, width, channels) -> (frames, cells × channels)."""
    count, height, width, channels = frames.shape
    values = p["rows"] @ frames.reshape(count, height, -1).astype(np.float32)
    blurred: NDArray[Any] = p["columns"] @ values.reshape(-1, width, channels)
    blurred = blurred.reshape(count, -1)
    if "brightness" in p:
        blurred /= np.maximum(blurred @ p["brightness"], 0.2)
    return blurred


def _brightness(blurred: Array) -> Array | None:
    """Weights that measure a frame's exposure against the mean frame's, if it flickers.

    Of all weights that give 1 on the mean frame, these vary least, so they ignore what moves.
    """
    mean, covariance = blurred.mean(0), np.atleast_2d(np.cov(blurred.T))
    ridge = 1e-4 * covariance.trace() + 1e-12
    weights = solve(covariance + ridge * np.eye(len(mean)), mean, assume_a="pos")
    weights /= weights @ mean + 1e-300
    return weights[:, None] if (blurred @ weights).std() > LEAST_FLICKER else None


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
    return np.asarray(weights / weights.sum(1, keepdims=True))
