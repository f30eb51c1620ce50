"""Discs that bounce around the whole frame, behind the plant and regardless of it."""

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.scenes import shapes
from ccf_gym.scenes.canvas import Canvas

RADIUS = 0.12
# Magenta, white, brown, olive: none is a colour of the plants.
COLOURS = ((232, 40, 200), (240, 240, 240), (150, 92, 44), (128, 140, 24))


def draw_paths(count: int, rng: np.random.Generator) -> Array:
    """(count, 2, 2): each distractor's phase and its change per step, in x and in y."""
    heading = rng.uniform(0, 2 * np.pi, count)
    direction = np.stack([np.cos(heading), np.sin(heading)], axis=1)
    velocity = rng.uniform(0.015, 0.04, (count, 1)) * direction
    return np.stack([rng.uniform(0, 1, (count, 2)), velocity], axis=1)


def positions(paths: Array, times: Array) -> Array:
    """(batch, count, 2) centres, from (batch, count, 2, 2) paths at (batch,) times."""
    phase = paths[:, :, 0] + times[:, None, None] * paths[:, :, 1]
    return np.asarray((1 - RADIUS) * (4 * np.abs(phase - np.rint(phase)) - 1))


def paint(canvas: Canvas, centres: Array) -> None:
    for i in range(centres.shape[1]):  # one at a time, because they may overlap
        x, y = centres[:, i, :1], centres[:, i, 1:]
        canvas.paint(shapes.disc(RADIUS), x, y, COLOURS[i % len(COLOURS)])
