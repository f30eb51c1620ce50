"""The dashboard that puts a physical plant's velocities into a still picture."""

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.scenes import shapes
from ccf_gym.scenes.base import PANEL, RULE, STEEL
from ccf_gym.scenes.canvas import Canvas, Colour

HALF_TRACK = 0.8


class Gauges:
    """One bar per velocity, growing left or right from the middle, below the height `top`."""

    def __init__(self, colours: tuple[Colour, ...], top: float) -> None:
        lane = (top + 0.9) / len(colours)
        self._top = top
        self._colours = colours
        self._y = tuple(top - 0.025 - lane * (i + 0.5) for i in range(len(colours)))
        self._radius = min(0.3 * lane, 0.075)

    def backdrop(self, canvas: Canvas) -> None:
        radius, half_height = self._radius, (self._top + 0.95) / 2
        canvas.paint(shapes.box(0.95, half_height, 0.09), 0, self._top - half_height, PANEL)
        canvas.paint(shapes.box(HALF_TRACK + radius, radius, radius), 0, self._y, RULE)
        canvas.paint(shapes.box(0.008, 1.5 * radius), 0, self._y, STEEL)

    def draw(self, canvas: Canvas, readings: Array) -> None:
        """Paint (batch, gauges) readings from -1 to 1."""
        middle = readings * (HALF_TRACK / 2)
        canvas.paint(shapes.bar(np.abs(middle), self._radius), middle, self._y, self._colours)
