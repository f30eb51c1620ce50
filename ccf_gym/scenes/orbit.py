"""The docking scene: a chaser and its target, with the Earth below and the track to the right."""

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.scenes import shapes
from ccf_gym.scenes.base import NIGHT, RULE, SILVER, STEEL, faded, object_colours
from ccf_gym.scenes.canvas import Canvas, Shape
from ccf_gym.scenes.gauges import Gauges

HALF_SPAN = 0.22  # of the chaser, across its solar panels
HALF_HULL = 0.1
EARTH_RADIUS = 2.6
EARTH_LAYERS = ((0.07, (17, 30, 62)), (0.035, (28, 62, 120)), (0.0, (30, 84, 150)))
GOLD = (255, 200, 60)


class OrbitScene:
    """The chaser moves by tanh(position / range), so it never leaves the frame.

    `readout` maps the canonical state to (radial, along-track) positions and then velocities,
    each divided by its range.
    """

    def __init__(self, readout: Array, show_velocity: bool) -> None:
        self._readout = readout
        self._gauges = Gauges(object_colours(2), top=-0.55) if show_velocity else None
        self._bottom = -0.51 if show_velocity else -1.0
        self._y = (1 + self._bottom) / 2
        self._travel = np.array([1 - self._y - HALF_HULL - 0.02, 0.98 - HALF_SPAN])

    def backdrop(self, canvas: Canvas) -> None:
        for x, y, glow in np.random.default_rng(7).uniform([-1, -0.6, 0.3], [1, 1, 0.8], (45, 3)):
            canvas.paint(shapes.disc(0.009 * glow), x, y, faded(SILVER, glow))
        for height, colour in EARTH_LAYERS:
            centre = self._bottom + 0.22 - EARTH_RADIUS
            canvas.paint(shapes.disc(EARTH_RADIUS + height), 0, centre, colour)
        canvas.paint(shapes.box(0.025, 0.004), np.linspace(-0.96, 0.96, 17), self._y, RULE)
        canvas.paint(shapes.box(0.012, 0.34), 0, self._y, STEEL)
        canvas.paint(shapes.box(0.15, 0.032, 0.01), 0, self._y + np.array([-0.33, 0.33]), RULE)
        canvas.paint(shapes.box(0.15, 0.032, 0.01), 0, self._y + np.array([-0.24, 0.24]), RULE)
        canvas.paint(shapes.disc(0.14), 0, self._y, STEEL)
        canvas.paint(shapes.disc(0.11), 0, self._y, NIGHT)
        if self._gauges:
            half_height = (self._bottom + 1) / 2
            canvas.paint(shapes.box(1.1, half_height + 0.02), 0, -1.02 + half_height, NIGHT)
            self._gauges.backdrop(canvas)

    def draw(self, canvas: Canvas, states: Array) -> None:
        readings = np.tanh(states @ self._readout.T)
        x, y = self._travel[1] * readings[:, 1:2], self._y + self._travel[0] * readings[:, :1]
        canvas.paint(Shape(_wings, (HALF_SPAN, 0.06)), x, y, SILVER)
        canvas.paint(shapes.box(0.075, HALF_HULL, 0.045), x, y, GOLD)
        if self._gauges:
            self._gauges.draw(canvas, readings[:, 2:])


def _wings(dx: Array, dy: Array) -> Array:
    x, y = np.abs(dx), np.abs(dy)
    panels = np.maximum(np.abs(x - (HALF_SPAN - 0.058)) - 0.058, y - 0.055)
    return np.minimum(panels, np.maximum(x - 0.15, y - 0.012))
