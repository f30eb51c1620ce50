"""Pictures of machines, drawn with polygons that are no rounded boxes, over a mottled ground."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

FINE = 4
AROUND = np.exp(2j * np.pi * np.arange(24) / 24)
RED, GREEN, YELLOW = (230, 60, 50), (60, 220, 110), (250, 230, 80)


def blade(root, turn, length, width=0.06):
    """A tapered link from `root`, which points up at a turn of zero and left at a positive one."""
    outline = np.array([-1 - 0.5j, 1 - 0.5j, 0.5, -0.5]) * width + [0, 0, 1j * length, 1j * length]
    return root + np.exp(1j * turn) * outline


def oval(centre, width, height):
    return centre + width * AROUND.real + 1j * height * AROUND.imag


@dataclass(frozen=True)
class Camera:
    """Points are complex, in metres, with the imaginary axis upwards."""

    half_width: float = 1.5
    roll: float = 0.0
    tilt: float = 0.0
    """How much further away a point is for each metre to the right."""
    noise: float = 2.0
    size: int = 48

    def pixels(self, points):
        seen = np.exp(1j * self.roll) * points / (1 + self.tilt * np.real(points)) / self.half_width
        return (np.stack([seen.real, -seen.imag], -1) + 1) * self.size / 2 - 0.5

    def frame(self, shapes, rng):
        """`shapes` are pairs of an outline and a colour, from the back to the front."""
        mottle = np.random.default_rng(0).normal(size=(self.size, self.size, 3))
        ground = Image.fromarray(np.uint8(70 + 60 * gaussian_filter(mottle, (2, 2, 0))))
        picture = ground.resize((FINE * self.size,) * 2, Image.Resampling.NEAREST)
        for outline, colour in shapes:
            corners = (self.pixels(outline) + 0.5) * FINE - 0.5
            ImageDraw.Draw(picture).polygon(np.rint(corners).ravel().tolist(), colour)
        noise = self.noise * rng.standard_normal((self.size, self.size, 3))
        return np.clip(np.asarray(picture.reduce(FINE)) + noise, 0, 255).astype(np.uint8)

    def frames(self, draw, positions):
        rng, rows = np.random.default_rng(0), np.reshape(positions, (-1, np.shape(positions)[-1]))
        frames = np.array([self.frame(draw(q), rng) for q in rows])
        return frames.reshape(*np.shape(positions)[:-1], *frames.shape[1:])

    def filmed(self, draw, rollouts):
        """Rollouts that observe positions, as pictures."""
        return replace(rollouts, observations=self.frames(draw, rollouts.observations))
