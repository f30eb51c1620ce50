"""What a scene provides, and the colours that scenes share."""

from typing import Protocol

from ccf_gym.arrays import Array
from ccf_gym.scenes.canvas import Canvas, Colour

NIGHT = (13, 17, 30)
PANEL = (27, 34, 55)
RULE = (52, 63, 92)
STEEL = (104, 118, 150)
SILVER = (196, 205, 224)
# Coral, teal, amber, blue, violet, green.
_OBJECTS = (
    (255, 99, 88),
    (38, 218, 196),
    (255, 200, 60),
    (74, 140, 255),
    (186, 120, 255),
    (96, 214, 80),
)


def object_colours(count: int) -> tuple[Colour, ...]:
    """A colour for each part of a plant."""
    return tuple(_OBJECTS[i % len(_OBJECTS)] for i in range(count))


def faded(colour: Colour, share: float, ground: Colour = (0, 0, 0)) -> Colour:
    """`share` of a colour over a ground."""
    return tuple(share * c + (1 - share) * g for c, g in zip(colour, ground, strict=True))


class Scene(Protocol):
    """Draws a plant so that different states give different pictures."""

    def backdrop(self, canvas: Canvas) -> None:
        """Paint what never moves."""

    def draw(self, canvas: Canvas, states: Array) -> None:
        """Paint (batch, size) states on a batch of backdrops."""
