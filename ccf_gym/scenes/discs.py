"""The scene of abstract plants: discs whose positions are a nonlinear mixture of the state."""

from math import ceil, sqrt

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.scenes import shapes
from ccf_gym.scenes.base import PANEL, RULE, faded, object_colours
from ccf_gym.scenes.canvas import Canvas

SQUASH = 2.5


class DiscScene:
    """positions = tanh(U (state / spread) / 2.5), for a random orthogonal U, two to a disc.

    Each disc keeps to a panel of its own, so none hides another. With an odd number of
    coordinates the last disc only moves sideways.
    """

    def __init__(self, spread: Array, rng: np.random.Generator) -> None:
        size = len(spread)
        count = ceil(size / 2)
        self._mix = np.zeros((size, 2 * count))
        self._mix[:, :size] = _orthogonal(size, rng) / spread[:, None] / SQUASH
        self._centres, half_cell = _grid(count)
        self._half_panel = half_cell - 0.025
        self._radius = 0.06 + 0.16 * min(half_cell.min(), 0.75)
        self._travel = self._half_panel - self._radius
        self._colours = object_colours(count)

    def backdrop(self, canvas: Canvas) -> None:
        x, y = self._centres.T
        width, height = self._half_panel
        canvas.paint(shapes.box(width, height, self._radius), x, y, PANEL)
        canvas.paint(shapes.box(width - 0.06, 0.004), x, y, RULE)
        canvas.paint(shapes.box(0.004, height - 0.06), x, y, RULE)
        tint = tuple(faded(colour, 0.3, PANEL) for colour in self._colours)
        canvas.paint(shapes.ring(self._radius + 0.035, 0.016), x, y, tint)

    def draw(self, canvas: Canvas, states: Array) -> None:
        shifts = np.tanh(states @ self._mix).reshape(len(states), -1, 2)
        centres = self._centres + self._travel * shifts
        canvas.paint(shapes.disc(self._radius), centres[..., 0], centres[..., 1], self._colours)


def _orthogonal(size: int, rng: np.random.Generator) -> Array:
    q, r = np.linalg.qr(rng.standard_normal((size, size)))
    return np.asarray(q * np.sign(np.diag(r)))


def _grid(count: int) -> tuple[Array, Array]:
    """The (count, 2) centres of equal cells that fill the frame, and half a cell's size."""
    columns = ceil(sqrt(count))
    rows = ceil(count / columns)
    row, column = np.divmod(np.arange(count), columns)
    in_row = np.minimum(columns, count - row * columns)
    x, y = (2 * column + 1 - in_row) / columns, (rows - 1 - 2 * row) / rows
    return np.stack([x, y], axis=1), np.array([1 / columns, 1 / rows])
