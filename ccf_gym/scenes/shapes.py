"""Signed distance functions of the shapes that scenes are made of."""

import numpy as np

from ccf_gym.arrays import Array, Points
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


def rod(half: Points, radii: Array) -> Shape:
    """Strokes with round ends from -half to half, (batch,), whose (batch, 2) radii may differ."""
    x, y, first, last = (each[:, None, None, None] for each in (half.real, half.imag, *radii.T))
    squared = np.maximum(x * x + y * y, 1e-12)

    def distance(dx: Array, dy: Array) -> Array:
        t = np.minimum(np.maximum(dx * (x / squared) + dy * (y / squared), -1.0), 1.0)
        radius = (first + last) / 2 + (last - first) / 2 * t
        return np.asarray(np.sqrt((dx - t * x) ** 2 + (dy - t * y) ** 2) - radius)

    widest = longest(radii)
    return Shape(distance, (longest(np.abs(x)) + widest, longest(np.abs(y)) + widest))


def polygon(corners: Points) -> Shape:
    """Convex polygons, whose (batch, corners) run anticlockwise."""
    sides = np.roll(corners, -1, axis=1) - corners
    normals = (-1j * sides / np.abs(sides))[..., None, None]
    offsets = (corners[..., None, None] * normals.conj()).real

    def distance(dx: Array, dy: Array) -> Array:
        beyond = (dx * normals.real - offsets) + dy * normals.imag
        return np.asarray(beyond.max(axis=1, keepdims=True))

    return Shape(distance, (longest(np.abs(corners.real)), longest(np.abs(corners.imag))))


def longest(lengths: Array) -> float:
    """`lengths.max()`, in a fifth of the time for a small array."""
    return float(lengths.item(lengths.argmax()))
