"""The scene of a planar mechanism: rods on hinges, carts on slides, and a target."""

import numpy as np

from ccf_gym.arrays import Array, Points
from ccf_gym.scenes import shapes
from ccf_gym.scenes.base import STEEL, faded
from ccf_gym.scenes.canvas import Canvas, Colour
from ccf_gym.scenes.gauges import Gauges
from ccf_gym.scenes.look import Look
from ccf_gym.systems.linkage import Linkage

# Half sizes, in half frames of the plain view.
ROD, TARGET, RAIL = 0.05, 0.085, 0.012
CART = np.array([1 + 0.6j, -1 + 0.6j, -1 - 0.6j, 1 - 0.6j]) * 0.14
DASHBOARD_TOP = -0.55


class LinkScene:
    """Shows true lengths, so parts may hide each other or leave the frame.

    The plain view spans ±`half_width` metres. With `top_speeds`, gauges show the joints' speeds.
    """

    def __init__(
        self, system: Linkage, half_width: float, look: Look, top_speeds: Array | None
    ) -> None:
        self._system, self._half_width, self._look = system, half_width, look
        self._has_target = system.positions > system.joints
        self._ground, *self._colours = look.palette(system.joints + self._has_target)
        self._gauges, self._top_speeds, self._zoom = None, np.ones(system.joints), 1.0
        if top_speeds is not None:
            self._gauges = Gauges(tuple(self._colours[: system.joints]), DASHBOARD_TOP)
            self._top_speeds, self._zoom = top_speeds, (1 - DASHBOARD_TOP) / 2

    def backdrop(self, canvas: Canvas) -> None:
        canvas.paint(shapes.box(1.1, 1.1), 0, 0, self._ground)
        first, fixture = self._system.links[0], faded(STEEL, 0.6, self._ground)
        if first.hinge:
            self._rod(canvas, np.zeros((1, 2), complex), 1.6 * ROD, fixture)
        else:
            end = min(first.travel / self._half_width + CART[0].real, 1.5)
            self._rod(canvas, np.array([[-end, end]]) * np.exp(1j * first.heading), RAIL, fixture)
        if self._gauges:
            self._gauges.backdrop(canvas)

    def draw(self, canvas: Canvas, states: Array) -> None:
        system = self._system
        near, far, along = system.ends(states)
        ends = np.stack([near, far], axis=-1) / self._half_width
        if self._has_target:
            place = states[:, system.joints : system.positions] @ np.array([[1, 1], [1j, 1j]])
            self._rod(canvas, place / self._half_width, TARGET, self._colours[-1])
        for k, link in enumerate(system.links):
            if link.hinge:
                self._rod(canvas, ends[:, k], ROD, self._colours[k])
            else:
                body = ends[:, k, [1, 0, 0, 1]] + CART * along[:, k, None]
                self._block(canvas, body, self._colours[k])
        if self._gauges:
            self._gauges.draw(canvas, np.tanh(states[:, system.positions :] / self._top_speeds))

    def _seen(self, points: Points) -> tuple[Points, Points, Array]:
        """The middle of (batch, n) points in the frame, their offsets from it, and their scales."""
        seen, scales = self._look.project(points)
        seen = self._zoom * seen + 1j * (1 - self._zoom)
        middle = seen.mean(axis=1, keepdims=True)
        return middle, seen - middle, self._zoom * scales

    def _rod(self, canvas: Canvas, ends: Points, radius: float, colour: Colour) -> None:
        middle, offsets, scales = self._seen(ends)
        canvas.paint(shapes.rod(offsets[:, 1], radius * scales), middle.real, middle.imag, colour)

    def _block(self, canvas: Canvas, corners: Points, colour: Colour) -> None:
        middle, offsets, _ = self._seen(corners)
        canvas.paint(shapes.polygon(offsets), middle.real, middle.imag, colour)
