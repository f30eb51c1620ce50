"""`learn` on other people's tasks, from positions alone, scored by their own returns."""

import warnings
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import RepeatAction, TransformObservation

from ccf_agents import MPCAgent, collect
from ccf_agents.core.spaces import wrap
from ccf_agents.data.pixels import make_or_explain
from ccf_agents.extras import import_extra
from ccf_benchmarks.learning.timing import learn_from_env, learn_from_rollouts
from ccf_benchmarks.ledger import Scores
from ccf_benchmarks.scoring import episode_costs

EPISODES = 5
BALANCING_TRANSITIONS = 2500
SWING_UP_SIMULATOR_STEPS = 5000
ACTION_REPEAT = 4


def balancing(seed: int) -> Scores:
    """InvertedPendulum-v5, from random transitions. The agent is told that the goal is zero."""
    env = inverted_pendulum_positions()
    rollouts = collect(env, BALANCING_TRANSITIONS, seed, episode_steps=None)
    learned, scores = learn_from_rollouts(replace(rollouts, states=None), seed)
    learned.agent.set_goal([0.0, 0.0])
    return scores | _mean_return(env, learned.agent)


def swinging_up(seed: int) -> Scores:
    """dm_control's cartpole swingup. Transitions are the simulator's, before action repeat."""
    env = cartpole_positions()
    learned, scores = learn_from_env(env, SWING_UP_SIMULATOR_STEPS // ACTION_REPEAT, seed=seed)
    scores["transitions"] *= ACTION_REPEAT
    return scores | _mean_return(env, learned.agent)


def inverted_pendulum_positions() -> gym.Env[Any, Any]:
    """It observes the cart's position and the pole's angle, without their speeds."""
    import_extra("mujoco", "mujoco")
    space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    return TransformObservation(gym.make("InvertedPendulum-v5"), lambda obs: obs[:2], space)


def cartpole_positions() -> gym.Env[Any, Any]:
    """It observes the cart's position and the pole's angle from upright, in [-π, π)."""
    env = make_or_explain("dm_control/cartpole-swingup")
    qpos, highest = env.get_wrapper_attr("physics").data.qpos, np.array([np.inf, np.pi])
    space = gym.spaces.Box(-highest, highest, dtype=np.float64)
    repeated = RepeatAction(env, ACTION_REPEAT)
    return TransformObservation(repeated, lambda _: np.array([qpos[0], wrap(qpos[1])]), space)


def _mean_return(env: gym.Env[Any, Any], agent: MPCAgent) -> Scores:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        returns = -episode_costs(env, agent, EPISODES)
    return {"return": float(returns.mean()), "worst_return": float(returns.min())}
