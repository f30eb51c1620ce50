"""Gymnasium's Pendulum-v1, learned and controlled from its own pictures."""

import warnings
from functools import cache

import gymnasium as gym

from ccf_agents import MPCAgent, collect, pixel_env
from ccf_benchmarks.ledger import Scores, timed_fit
from ccf_benchmarks.pendulum_optimum import PendulumOptimum
from ccf_benchmarks.scoring import episode_costs
from ccf_benchmarks.sweep.quick_pendulum import QuickPendulum


def swing_up(transitions: int, seed: int) -> Scores:
    rollouts = collect(pixel_env("Pendulum-v1"), transitions, seed)
    model, scores = timed_fit(
        rollouts, 2, dynamics="nonlinear", view="position", periodic=True, seed=seed
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        cost = float(episode_costs(QuickPendulum(), MPCAgent(model)).mean())
    return scores | {"cost": cost, "cost_ratio": cost / _optimal_cost()}


@cache
def _optimal_cost() -> float:
    env = gym.make("Pendulum-v1")
    return float(episode_costs(env, PendulumOptimum(env)).mean())
