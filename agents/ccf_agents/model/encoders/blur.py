"""Ways to describe a picture by a few hundred blurred values. `fit` chooses among them.

Blurring makes the values smooth functions of where things are. Any sum of smooth functions of
single objects' poses is then close to linear in them, which is what the closed-form start needs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.core.parameters import Parameters
from ccf_agents.core.regression import solve_ridge

CELLS = 256
WIDTHS = (1.25, 2.0, 0.7)  # Of the blur, in cells.
LEAST_FLICKER = 0.004

Values = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Blur(Parameters):
    """(frames, height, width, channels) -> (frames, cells × channels)."""

    rows: Values
    columns: Values
    brightness: Values | None = None
    """Weights that measure a frame's exposure, which is divided out."""

    def __call__(self, frames: NDArray[Any]) -> Values:
        count, height, width, channels = frames.shape
        values = self.rows @ frames.astype(np.float32, copy=False).reshape(count, height, -1)
        blurred: Values = (self.columns @ values.reshape(-1, width, channels)).reshape(count, -1)
        if self.brightness is not None:
            blurred /= np.maximum(blurred @ self.brightness, 0.2)
        return blurred


@dataclass(frozen=True, eq=False)
class SplitBlur(Parameters):
    """Blurs what is brighter than the background apart from what is darker.

    A light and a dark thing that come close cancel in one blur, and stay apart in two.
    """

    blur: Blur
    background: Values

    def __call__(self, frames: NDArray[Any]) -> Values:
        pixels = frames.astype(np.float32)
        pixels -= self.background
        whole, brighter = self.blur(pixels), self.blur(np.maximum(pixels, 0, out=pixels))
        return np.hstack([brighter, brighter - whole])


def blurs(sample: NDArray[np.uint8]) -> Iterator[Blur | SplitBlur]:
    """Candidates, cheapest first, from a sample of (frames, height, width, channels)."""
    moving, parts = _moving(sample), np.array_split(sample, min(len(sample), 30))
    for width in WIDTHS:
        yield (blur := _grid(moving, width))
        brightness = _brightness(np.vstack([blur(part) for part in parts], dtype=np.float64))
        if brightness is not None:
            yield replace(blur, brightness=brightness.astype(np.float32))
    background = np.array([np.median(row, axis=0) for row in sample.swapaxes(0, 1)], np.float32)
    for width in WIDTHS[:2]:
        yield SplitBlur(_grid(moving, width), background)


def _moving(sample: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """(height, width): the pixels that vary clearly more than the quietest."""
    spread = np.array([row.std(0, dtype=np.float32).max(-1) for row in sample.swapaxes(0, 1)])
    quiet = np.quantile(spread, 0.1)
    return np.asarray(spread >= quiet + 0.05 * (spread.max() - quiet))


def _brightness(blurred: Array) -> Array | None:
    """Weights that measure a frame's exposure against the mean frame's, if it flickers.

    Of all weights that give 1 on the mean frame, these vary least, so they ignore what moves.
    """
    mean, covariance = blurred.mean(0), np.atleast_2d(np.cov(blurred.T))
    weights = solve_ridge(covariance, mean, 1e-4 * covariance.trace() + 1e-12)
    weights /= weights @ mean + 1e-300
    return weights[:, None] if (blurred @ weights).std() > LEAST_FLICKER else None


def _grid(moving: NDArray[np.bool_], width: float) -> Blur:
    """Gaussians `width` cells wide, on a grid over the part of the frame where things move."""
    spans = [np.flatnonzero(moving.any(axis))[[0, -1]] + [-0.5, 0.5] for axis in (1, 0)]
    cell = max(1.0, np.sqrt(np.prod([end - start for start, end in spans]) / CELLS))
    rows, columns = (
        _gaussians(pixels, span, cell, width).astype(np.float32)
        for pixels, span in zip(moving.shape, spans, strict=True)
    )
    return Blur(rows / np.float32(255), columns)


def _gaussians(pixels: int, span: Array, cell: float, width: float) -> Array:
    count = max(1, round((span[1] - span[0]) / cell))
    centres = span[0] + (np.arange(count) + 0.5) * (span[1] - span[0]) / count
    weights = np.exp(-0.5 * ((np.arange(pixels) - centres[:, None]) / (width * cell)) ** 2)
    weights[weights < 1e-7] = 0  # Denormal numbers are slow.
    return np.asarray(weights / weights.sum(1, keepdims=True))
