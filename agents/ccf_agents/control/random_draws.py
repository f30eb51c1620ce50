"""Random points and input sequences, among which the planner looks beyond a local minimum."""

import numpy as np

from ccf_agents.control.problem import Bounds, Problem
from ccf_agents.core.arrays import Array

_SWITCHES = 3


def switching_inputs(actions: Array, bounds: Bounds, count: int, rng: np.random.Generator) -> Array:
    """(count, horizon, inputs) alternatives to the (horizon, inputs) `actions`.

    Each is constant between a few random switching times. Half jump between the bounds, as
    optimal inputs do when they are weak; the rest put random levels into parts of `actions`.
    """
    horizon, inputs = actions.shape
    switches = rng.uniform(0, 1.5 * horizon, (_SWITCHES, count, 1, inputs))
    piece = (np.arange(horizon)[:, None] >= switches).sum(0)
    extreme = (piece + rng.integers(2, size=(count, 1, inputs))) % 2
    levels = np.take_along_axis(rng.uniform(-0.5, 1.5, (count, _SWITCHES + 1, inputs)), piece, 1)
    span = bounds.high - bounds.low
    edited = np.where(extreme, actions, bounds.low + span * np.clip(levels, 0, 1))
    return np.where(np.arange(count)[:, None, None] % 2, edited, bounds.low + span * extreme)


def typical_points(problem: Problem, count: int, rng: np.random.Generator) -> Array:
    """(count, size + inputs): normal latents, and uniform actions."""
    latents = rng.multivariate_normal(
        problem.mean, problem.covariance, count, method="eigh", check_valid="ignore"
    )
    return np.hstack([latents, rng.uniform(problem.low, problem.high, (count, len(problem.low)))])
