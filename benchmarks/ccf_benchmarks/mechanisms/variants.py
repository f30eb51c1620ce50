"""dm_control's plants with other masses, colours and cameras. Each function changes `physics`."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ccf_agents.extras import import_extra

_COLOURS = {"self": (0.3, 0.8, 0.3), "effector": (0.9, 0.9, 0.2), "target": (0.7, 0.3, 0.9)}


def reweigh(physics: Any, factor: float) -> None:
    """Scale the mass of the last body that has a joint."""
    model, body = physics.model, physics.model.jnt_bodyid[-1]
    model.body_mass[body] *= factor
    model.body_inertia[body] *= factor
    import_extra("mujoco", "mujoco").mj_setConst(model.ptr, physics.data.ptr)


def recolour(physics: Any) -> None:
    """Green links, a yellow tip and a purple target."""
    for material, colour in _COLOURS.items():
        physics.named.model.mat_rgba[material, :3] = colour


def move_camera(physics: Any, turn: float = 0, roll: float = 0, distance: float = 1) -> None:
    """Swing camera 0 about the point on its axis nearest the first joint. Angles are in degrees."""
    model = physics.model
    facing = Rotation.from_quat(np.roll(model.cam_quat[0], -1))
    ahead = facing.apply([0, 0, -1])
    depth = ahead @ (model.body_pos[model.jnt_bodyid[0]] - model.cam_pos[0])
    facing *= Rotation.from_euler("YZ", [turn, roll], degrees=True)
    model.cam_pos[0] += depth * (ahead + facing.apply([0, 0, distance]))
    model.cam_quat[0] = np.roll(facing.as_quat(), 1)
