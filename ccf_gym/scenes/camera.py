"""Turns batches of states into frames of one size."""

import numpy as np

from ccf_gym.arrays import Array, Frames
from ccf_gym.scenes import distractors
from ccf_gym.scenes.base import NIGHT, Scene
from ccf_gym.scenes.canvas import Canvas

CHUNK_PIXELS = 32 * 64 * 64  # painted at a time, so that the working arrays stay in cache
GHOST_OPACITY = 0.3


class Camera:
    def __init__(self, scene: Scene, size: int) -> None:
        self._scene = scene
        self._backdrop = np.full((1, size, size, 3), NIGHT, dtype=np.uint8)
        self._chunk = max(1, CHUNK_PIXELS // size**2)
        scene.backdrop(Canvas(self._backdrop))

    def shoot(
        self, states: Array, clutter: Array | None = None, ghosts: Array | None = None
    ) -> Frames:
        """(batch, size, size, 3) frames of `states`.

        Behind the plant go distractors at the centres `clutter`, and faint `ghosts` of states.
        """
        frames = self._backdrop.repeat(len(states), axis=0)
        for first in range(0, len(states), self._chunk):
            part = slice(first, first + self._chunk)
            canvas = Canvas(frames[part])
            if clutter is not None:
                distractors.paint(canvas, clutter[part])
            if ghosts is not None:
                self._scene.draw(Canvas(frames[part], GHOST_OPACITY), ghosts[part])
            self._scene.draw(canvas, states[part])
        return frames


def degrade(frame: Frames, noise: float, flicker: float, rng: np.random.Generator) -> None:
    """In place: scale the brightness by U(1 ± flicker), and add noise of σ = 255 `noise`."""
    values = frame * np.float32(1 + flicker * rng.uniform(-1, 1))
    if noise:
        values += np.float32(255 * noise) * rng.standard_normal(frame.shape, dtype=np.float32)
    frame[...] = np.clip(values + np.float32(0.5), 0, 255)
