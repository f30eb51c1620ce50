"""The frames of `pixel_env("Pendulum-v1")`, drawn several times faster.

Gymnasium reads an image file and copies a 500x500 picture four times for every frame, which would
be most of the cost of every agent. The plant is still Gymnasium's, and a test compares the frames.
"""

from functools import cache
from importlib.resources import as_file, files
from typing import Any

import gymnasium as gym
import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import gfxdraw

_SIDE, _SMALL = 500, 64
_CENTRE, _LENGTH = _SIDE // 2, _SIDE / 4.4
_RED = (204, 77, 77)
# All ink lies in this window of the large picture, which covers that window of the small one.
_LARGE_WINDOW, _SMALL_WINDOW = slice(117, 383), slice(15, 49)


class QuickPendulum(gym.ObservationWrapper[NDArray[np.uint8], Any, Any]):
    def __init__(self) -> None:
        super().__init__(gym.make("Pendulum-v1"))
        self.observation_space = gym.spaces.Box(0, 255, (_SMALL, _SMALL, 3), np.uint8)

    def observation(self, observation: Any) -> NDArray[np.uint8]:
        plant: Any = self.unwrapped
        return _shrunk(_drawn(plant.state[0], plant.last_u))


def _drawn(angle: float, torque: Any) -> pygame.Surface:
    """The large picture, upside down."""
    surface = pygame.Surface((_SIDE, _SIDE), depth=32, masks=(0xFF, 0xFF00, 0xFF0000, 0))
    surface.fill("white")

    def turned(along: float, across: float) -> pygame.Vector2:
        offset = pygame.Vector2(along, across).rotate_rad(angle + np.pi / 2)
        return offset + pygame.Vector2(_CENTRE)

    def disc(x: float, y: float, radius: float, colour: tuple[int, int, int]) -> None:
        for draw in (gfxdraw.aacircle, gfxdraw.filled_circle):
            draw(surface, int(x), int(y), int(radius), colour)

    half = _LENGTH / 10
    rod = [turned(0, -half), turned(0, half), turned(_LENGTH, half), turned(_LENGTH, -half)]
    gfxdraw.aapolygon(surface, rod, _RED)
    gfxdraw.filled_polygon(surface, rod, _RED)
    for end in (turned(0, 0), turned(_LENGTH, 0)):
        disc(end.x, end.y, half, _RED)
    if torque is not None:
        arrow = _arrow(int(_LENGTH * np.abs(torque) / 2), bool(torque > 0))
        surface.blit(arrow, arrow.get_rect(center=(_CENTRE, _CENTRE)))
    disc(_CENTRE, _CENTRE, half / 2, (0, 0, 0))
    return surface


@cache
def _arrow(side: int, mirrored: bool) -> pygame.Surface:
    with as_file(files("gymnasium.envs.classic_control") / "assets/clockwise.png") as path:
        arrow = pygame.transform.smoothscale(pygame.image.load(path), (side, side))
    return pygame.transform.flip(arrow, mirrored, True)


def _shrunk(surface: pygame.Surface) -> NDArray[np.uint8]:
    shares = _shares()
    large = np.frombuffer(surface.get_buffer(), np.uint8).reshape(_SIDE, _SIDE, 4)  # type: ignore[call-overload]
    window = large[::-1][_LARGE_WINDOW, _LARGE_WINDOW].astype(np.float32)
    shorter = (shares @ window.reshape(len(window), -1)).reshape(len(shares), -1, 4)
    frame = np.full((_SMALL, _SMALL, 3), 255, np.uint8)
    frame[_SMALL_WINDOW, _SMALL_WINDOW] = np.rint(shares @ shorter)[..., :3]
    return frame


@cache
def _shares() -> NDArray[np.float32]:
    """(small, large): the share of each small pixel that each large one covers."""
    edges = np.linspace(0, _SIDE, _SMALL + 1)[:, None]
    covered = np.diff(np.clip(edges - np.arange(_SIDE), 0, 1), axis=0) * _SMALL / _SIDE
    return np.array(covered[_SMALL_WINDOW, _LARGE_WINDOW], dtype=np.float32)
