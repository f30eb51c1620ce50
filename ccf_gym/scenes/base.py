"""What a scene provides, and the colours that scenes share."""

from typing import Protocol

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.scenes.canvas import Canvas

NIGHT = (13, 17, 30)
PANEL = (27, 34, 55)
RULE = (52, 63, 92)
STEEL = (104, 118, 150)
SILVER = (196, 205, 224)
# Coral, teal, amber, blue, violet, green.
_OBJECTS = [(255, 99, 88), (38, 218, 196), (255, 200, 60), (74, 140, 255), (186, 120, 255)]
_OBJECTS += [(96, 214, 80)]


def object_colours(count: int) -> Array:
    """(count, 3) colours for the parts of a plant."""
    return np.resize(np.array(_OBJECTS, dtype=np.float64), (count, 3))


class Scene(Protocol):
    """Draws a plant so that different states give different pictures."""

    def backdrop(self, canvas: Canvas) -> None:
        """Paint what never moves."""

    def draw(self, canvas: Canvas, states: Array) -> None:
        """Paint (batch, size) states on a batch of backdrops."""
