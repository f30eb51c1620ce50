"""The colours of a mechanism, and the pinhole camera that sees its plane."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ccf_gym import checks
from ccf_gym.arrays import Array, Points
from ccf_gym.scenes.base import NIGHT, object_colours
from ccf_gym.scenes.canvas import Colour

FOCAL_LENGTH = 1 / np.tan(np.pi / 8)  # in half frames: a field of view of 45°
WIDEST_TURN = 1.1


@dataclass(frozen=True)
class Look:
    """Each field is a keyword of the envs that are mechanisms."""

    colours: Sequence[Sequence[float]] | Sequence[float] | None = None
    background: Sequence[float] = NIGHT
    camera_roll: float = 0.0
    camera_turn: float = 0.0
    camera_distance: float = 1.0

    def __post_init__(self) -> None:
        checks.number("camera_roll", self.camera_roll, -2 * np.pi, 2 * np.pi)
        checks.number("camera_turn", self.camera_turn, -WIDEST_TURN, WIDEST_TURN)
        checks.number("camera_distance", self.camera_distance, 0.6, 10)

    def palette(self, parts: int) -> tuple[Colour, ...]:
        """The background's colour, then one for each part."""
        own = object_colours(parts) if self.colours is None else self.colours
        colours = np.broadcast_to(_rgb("colours", own, (parts, 3), (3,)), (parts, 3))
        return tuple(map(tuple, np.vstack([_rgb("background", self.background, (3,)), colours])))

    def project(self, points: Points) -> tuple[Points, Array]:
        """Where points appear, and how magnified, in units that a plain view leaves as they are.

        The camera circles the plane's vertical axis, so that +x recedes with a positive turn.
        """
        depth = self.camera_distance + points.real * (np.sin(self.camera_turn) / FOCAL_LENGTH)
        scale = 1 / np.maximum(depth, 0.1)
        flat = points.real * np.cos(self.camera_turn) + 1j * points.imag
        return flat * scale * np.exp(1j * self.camera_roll), scale


def _rgb(name: str, value: object, *shapes: tuple[int, ...]) -> Array:
    levels = checks.finite_array(name, value, *shapes)
    if levels.min() < 0 or levels.max() > 255:
        raise ValueError(f"{name} must hold RGB levels from 0 to 255; got {value!r}")
    return levels
