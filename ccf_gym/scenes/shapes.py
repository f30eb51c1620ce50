"""Signed distance functions of the shapes that scenes are made of."""

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.scenes.canvas import Shape


def disc_distance(dx: Array, dy: Array, radius: float) -> Array:
    return np.sqrt(dx * dx + dy * dy) - radius


def box_distance(
    dx: Array, dy: Array, half_width: Array | float, half_height: float, corner: float
) -> Array:
    x, y = np.abs(dx) - (half_width - corner), np.abs(dy) - (half_height - corner)
    out_x, out_y = np.maximum(x, 0.0), np.maximum(y, 0.0)
    return disc_distance(out_x, out_y, corner) + np.maximum(x - out_x, y - out_y)


def disc(radius: float) -> Shape:
    return Shape(lambda dx, dy: disc_distance(dx, dy, radius), (radius, radius))


def ring(radius: float, thickness: float) -> Shape:
    reach = radius + thickness / 2
    return Shape(
        lambda dx, dy: np.abs(disc_distance(dx, dy, radius)) - thickness / 2, (reach, reach)
    )


def box(half_width: float, half_height: float, corner: float = 0.0) -> Shape:
    return Shape(
        lambda dx, dy: box_distance(dx, dy, half_width, half_height, corner),
        (half_width, half_height),
    )


def bar(half_lengths: Array, radius: float) -> Shape:
    """Level strokes with round ends, of (batch, copies) lengths."""
    half = half_lengths[..., None, None]

    def distance(dx: Array, dy_squared: Array) -> Array:
        beyond = np.maximum(np.abs(dx), half) - half
        return np.asarray(np.sqrt(beyond * beyond + dy_squared) - radius)

    return Shape(distance, (longest(half_lengths) + radius, radius), by_row=np.square)


def longest(lengths: Array) -> float:
    """`lengths.max()`, in a fifth of the time for a small array."""
    return float(lengths.item(lengths.argmax()))
