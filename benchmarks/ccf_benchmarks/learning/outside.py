"""`learn` on other people's tasks, from positions alone, scored by their own returns."""

import warnings
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import TransformObservation
from numpy.typing import NDArray

from ccf_agents import MPCAgent, collect
from ccf_agents.core.spaces import wrap
from ccf_agents.extras import import_extra
from ccf_benchmarks.learning.timing import learn_from_env, learn_from_rollouts
from ccf_benchmarks.ledger import Scores
from ccf_benchmarks.scoring import episode_costs

EPISODES = 5
BALANCING_TRANSITIONS = 2500
SWING_UP_SIMULATOR_STEPS = 5000
ACTION_REPEAT = 4

Vector = NDArray[np.float64]


def balancing(seed: int) -> Scores:
    """InvertedPendulum-v5, from random transitions. The agent is told that the goal is zero."""
    env = inverted_pendulum_positions()
    rollouts = collect(env, BALANCING_TRANSITIONS, seed, episode_steps=None)
    learned, scores = learn_from_rollouts(replace(rollouts, states=None), seed)
    learned.agent.set_goal([0.0, 0.0])
    return scores | _mean_return(env, learned.agent)


def swinging_up(seed: int) -> Scores:
    """dm_control's cartpole swingup. Transitions are the simulator's, before action repeat."""
    env = CartpoleSwingup()
    learned, scores = learn_from_env(env, SWING_UP_SIMULATOR_STEPS // ACTION_REPEAT, seed=seed)
    scores["transitions"] *= ACTION_REPEAT
    return scores | _mean_return(env, learned.agent)


def inverted_pendulum_positions() -> gym.Env[Any, Any]:
    """It observes the cart's position and the pole's angle, without their speeds."""
    import_extra("mujoco", "mujoco")
    space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    return TransformObservation(gym.make("InvertedPendulum-v5"), lambda obs: obs[:2], space)


class CartpoleSwingup(gym.Env[Vector, NDArray[np.float32]]):
    """It observes the cart's position and the pole's angle from upright, in [-π, π).

    Each action is held for `ACTION_REPEAT` of the task's steps, whose rewards are summed.
    """

    def __init__(self) -> None:
        with warnings.catch_warnings(action="ignore"):  # Of having no display, which is not used.
            self._env = import_extra("dm_control.suite", "mujoco").load("cartpole", "swingup")
        self.dt = ACTION_REPEAT * float(self._env.control_timestep())
        self.action_space = gym.spaces.Box(-1, 1, (1,), np.float32)
        highest = np.array([np.inf, np.pi])
        self.observation_space = gym.spaces.Box(-highest, highest, dtype=np.float64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self._env.task.random.seed(self.np_random.integers(2**32))
        self._env.reset()
        return self._positions(), {}

    def step(self, action: NDArray[np.float32]) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        reward = 0.0
        for _ in range(ACTION_REPEAT):
            outcome = self._env.step(action)
            reward += float(outcome.reward)
            if outcome.last():
                break
        return self._positions(), reward, False, bool(outcome.last()), {}

    def _positions(self) -> Vector:
        cart, angle = self._env.physics.data.qpos
        return np.array([cart, wrap(angle)])


def _mean_return(env: gym.Env[Any, Any], agent: MPCAgent) -> Scores:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        returns = -episode_costs(env, agent, EPISODES)
    return {"return": float(returns.mean()), "worst_return": float(returns.min())}
