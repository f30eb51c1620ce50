"""The optimal controller of Gymnasium's Pendulum-v1, by value iteration on its true model."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import PendulumEnv
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ccf_agents.core.arrays import Array
from ccf_agents.core.spaces import wrap
from ccf_benchmarks.trivial_agents import batch_shape

_SWEEPS = 120  # steps of look-ahead: twice what the longest swing-up takes
_SWEPT_TORQUES = 9
_TORQUES = 81


class PendulumOptimum:
    """Acts greedily on V(x) = min_u cost(x, u) + V(step(x, u)), interpolated on a grid.

    It reads the true state of the env that it is given, and ignores `obs`.
    """

    def __init__(self, env: gym.Env[Any, Any], resolution: int = 300) -> None:
        if not isinstance(env.unwrapped, PendulumEnv):
            raise TypeError(f"env must be Gymnasium's Pendulum-v1, not {env.unwrapped}")
        self._plant, self._observations = env.unwrapped, env.observation_space
        self._cells = resolution + resolution % 2  # even, which puts a node at upright rest
        self._values = self._iterate()

    def predict(
        self, obs: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[NDArray[np.float32], None]:
        torques = self._plant.max_torque * np.linspace(-1, 1, _TORQUES)
        angle, speed = self._plant.state
        costs, nodes, shares = self._transitions(angle, speed, torques)
        best = torques[(costs + (self._values[nodes] * shares).sum(-1)).argmin()]
        return np.full((*batch_shape(self._observations, obs), 1), best, dtype=np.float32), None

    def _iterate(self) -> Array:
        plant, cells = self._plant, self._cells
        torques, angles, speeds = np.meshgrid(
            plant.max_torque * np.linspace(-1, 1, _SWEPT_TORQUES),
            np.linspace(-np.pi, np.pi, cells + 1),
            plant.max_speed * np.linspace(-1, 1, cells + 1),
            indexing="ij",
        )
        costs, nodes, shares = self._transitions(angles.ravel(), speeds.ravel(), torques.ravel())
        starts = np.arange(0, nodes.size + 1, 4)
        moves = csr_array((shares.ravel(), nodes.ravel(), starts), (len(costs), (cells + 1) ** 2))
        values = np.zeros(moves.shape[1])
        for _ in range(_SWEEPS):
            values = (costs + moves @ values).reshape(_SWEPT_TORQUES, -1).min(axis=0)
        return values

    def _transitions(
        self, angle: Array, speed: Array, torque: Array
    ) -> tuple[Array, NDArray[np.intp], Array]:
        """Each step's cost, and the four nodes round its successor with their shares."""
        plant, cells = self._plant, self._cells
        costs = wrap(angle) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
        pull = 1.5 * plant.g / plant.l * np.sin(angle) + 3 * torque / (plant.m * plant.l**2)
        speed = np.clip(speed + pull * plant.dt, -plant.max_speed, plant.max_speed)
        angle = wrap(angle + speed * plant.dt)
        place = (np.stack([angle / np.pi, speed / plant.max_speed], axis=-1) + 1) * cells / 2
        corner = np.minimum(place.astype(np.intp), cells - 1)
        offsets = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
        shares = np.abs(1 - offsets - (place - corner)[:, None]).prod(axis=-1)
        return costs, (corner[:, None] + offsets) @ np.array([cells + 1, 1]), shares
