"""A plant with its task and its scene: all that distinguishes one env id from another."""

from dataclasses import dataclass

from ccf_gym.arrays import Array
from ccf_gym.scenes.base import Scene
from ccf_gym.systems import System
from ccf_gym.task import BoundedTask, Task


@dataclass(frozen=True, eq=False)
class World:
    system: System
    task: Task | BoundedTask
    scene: Scene
    dt: float | None = None  # seconds per step; None for an abstract plant
    to_physical: Array | None = None  # physical state = to_physical @ canonical state
    positions: int = 0  # how many leading physical coordinates `view="position"` shows
