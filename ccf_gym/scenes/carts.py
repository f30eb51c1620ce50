"""The scene of masses on a rail, joined by springs and dampers or rolling free."""

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.scenes import shapes
from ccf_gym.scenes.base import PANEL, RULE, SILVER, STEEL, faded, object_colours
from ccf_gym.scenes.canvas import Canvas
from ccf_gym.scenes.cart_parts import HALF_HEIGHT, cart, link
from ccf_gym.scenes.gauges import Gauges

WALL = 0.92  # where the walls' faces are


class CartScene:
    """Carts that move by tanh(position / range), so that they never meet or leave the frame.

    `readout` maps the canonical state to (positions, velocities), each divided by its range.
    There are `links` spring-damper pairs, counted from the left wall.
    """

    def __init__(self, readout: Array, links: int, show_velocity: bool) -> None:
        count = len(readout) // 2
        self._readout, self._links = readout, links
        self._colours = object_colours(count)
        self._half_width = 0.05 + 0.15 / count
        self._wheel = 0.36 * self._half_width
        self._cart = cart(self._half_width, self._wheel)
        self._homes, self._travel = _layout(count, links, self._half_width)
        self._spans = _link_spans(count, links, self._half_width)
        dashboard_top = -0.45 if count == 1 else -0.3
        self._gauges = Gauges(self._colours, dashboard_top) if show_velocity else None
        self._bottom = dashboard_top + 0.05 if show_velocity else -0.95
        self._y = (0.95 + self._bottom) / 2 + 0.03

    def backdrop(self, canvas: Canvas) -> None:
        half_stage, floor = (0.95 - self._bottom) / 2, self._y - HALF_HEIGHT - 1.6 * self._wheel
        canvas.paint(shapes.box(0.95, half_stage, 0.09), 0, 0.95 - half_stage, PANEL)
        canvas.paint(shapes.box(0.006, 0.035), np.linspace(-0.8, 0.8, 9), floor - 0.09, RULE)
        canvas.paint(shapes.box(0.95, 0.02), 0, floor - 0.02, STEEL)
        walls = [-1, 1][: min(self._links, 2)]
        for side in walls:
            canvas.paint(shapes.box(0.025, 0.36), side * (WALL + 0.025), floor + 0.32, STEEL)
        marks = tuple(faded(colour, 0.6) for colour in self._colours)
        canvas.paint(shapes.disc(0.03), self._homes, floor - 0.1, marks)
        if self._gauges:
            self._gauges.backdrop(canvas)

    def draw(self, canvas: Canvas, states: Array) -> None:
        count = len(self._homes)
        readings = np.tanh(states @ self._readout.T)
        x = self._homes + self._travel * readings[:, :count]
        if self._links:
            self._draw_links(canvas, x)
        canvas.paint(self._cart, x, self._y, self._colours)
        if self._gauges:
            self._gauges.draw(canvas, readings[:, count:])

    def _draw_links(self, canvas: Canvas, x: Array) -> None:
        spans = x @ self._spans[1:] + self._spans[0]
        middles, half_lengths = spans[:, : self._links], spans[:, self._links :]
        coils = max(2, 5 - len(self._homes))
        links = link(half_lengths, coils, cylinder=0.2 / len(self._homes))
        canvas.paint(links, middles, self._y, SILVER)


def _layout(count: int, links: int, half_width: float) -> tuple[Array, float]:
    """The carts' resting places, and how far each may move from its own."""
    if links == 0:
        return np.zeros(1), WALL - half_width
    if links == 1:
        return np.array([0.12]), 0.6
    gap = (2 * WALL - 2 * count * half_width) / links
    homes = (np.arange(count) - (count - 1) / 2) * (gap + 2 * half_width)
    return homes, (gap - 0.03) / 2


def _link_spans(count: int, links: int, half_width: float) -> Array:
    """The matrix that takes (1, the carts' x) to (the links' middles, their half-lengths)."""
    ends = np.eye(count + 1, count + 2)
    ends[0, [0, -1]] = -(WALL + half_width), WALL + half_width  # as if carts stood in the walls
    left, right = ends[:, :links], ends[:, 1 : links + 1]
    half_lengths = (right - left) / 2
    half_lengths[0] -= half_width
    return np.hstack([(left + right) / 2, half_lengths])
