"""The shapes of a cart, and of the spring and dashpot that link it to its neighbour."""

from functools import partial

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.scenes.canvas import Shape
from ccf_gym.scenes.shapes import longest

HALF_HEIGHT = 0.21  # of a cart's body
WIRE = 0.016  # half the thickness of springs and rods
SPRING_Y, SWING = 0.09, 0.07  # the height of a spring's axis, and of its peaks above that
ROD_Y, POT = -0.11, 0.03  # the height of a dashpot's rod, and how much wider its cylinder is


def cart(half_width: float, wheel: float) -> Shape:
    """A box with round corners, on two wheels of radius `wheel`."""
    corner = 0.6 * wheel
    return Shape(
        partial(_cart_distance, half_width, wheel, corner),
        (half_width, HALF_HEIGHT + corner + wheel),
        partial(_cart_rows, corner),
    )


def _cart_rows(corner: float, dy: Array) -> tuple[Array, ...]:
    y = np.abs(dy) - (HALF_HEIGHT - corner)
    return np.maximum(y, 0) ** 2, np.minimum(y, 0) - corner, (dy + HALF_HEIGHT + corner) ** 2


def _cart_distance(
    half_width: float, wheel: float, corner: float, dx: Array, rows: tuple[Array, ...]
) -> Array:
    above_squared, depth, from_axle_squared = rows
    x = np.abs(dx)
    beside = np.maximum(x - (half_width - corner), 0.0)
    body = np.sqrt(beside * beside + above_squared) + np.maximum(x - beside - half_width, depth)
    from_hub = x - 0.52 * half_width
    return np.asarray(np.minimum(body, np.sqrt(from_hub * from_hub + from_axle_squared) - wheel))


def link(half_lengths: Array, coils: int, cylinder: float) -> Shape:
    """A zigzag spring above a dashpot, both stretched to (batch, links) lengths."""
    half = half_lengths[..., None, None]

    def distance(dx: Array, rows: tuple[Array, ...]) -> Array:
        above_troughs, past_peaks, rod, pot = rows
        x = np.abs(dx)
        phase = dx / half * (coils / 2) + (coils / 2 + 0.25)
        zigzag = (4 * SWING) * np.abs(phase - np.rint(phase))
        cosine = half / np.hypot(half, 2 * coils * SWING)
        # `past_peaks` stops a squeezed spring's steep strokes from running on past their corners.
        spring = np.maximum(np.abs(above_troughs - zigzag) * cosine, past_peaks)
        wire = np.minimum(np.minimum(spring, np.maximum(x - cylinder / 2, pot)), rod)
        return np.asarray(np.maximum(wire - WIRE, x - half))

    return Shape(distance, (longest(half_lengths), SPRING_Y + SWING + WIRE), _link_rows)


def _link_rows(dy: Array) -> tuple[Array, ...]:
    y, rod = dy - SPRING_Y, np.abs(dy - ROD_Y)
    return y + SWING, np.abs(y) - SWING, rod, rod - POT
