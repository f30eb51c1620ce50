"""Convex quadratic approximations of any cost, by finite differences."""

from functools import cache

import numpy as np

from ccf_agents.control.problem import Problem
from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import CostFunction

_STEP = 1e-3  # of each coordinate's spread


def expand(problem: Problem, cost: CostFunction, points: Array) -> tuple[Array, Array]:
    """g and W ≥ 0 of cost(w + δ) ≈ cost(w) + 2g'δ + δ'Wδ, at (batch, m) points, in one call.

    The Hessian's negative eigenvalues are set to zero.
    """
    probes = points[:, None] + nudges(problem)
    return convex_fit(problem, cost(probes[..., : problem.size], probes[..., problem.size :]))


def nudges(problem: Problem) -> Array:
    """(probes, m) the offsets from a point at which its cost is needed."""
    return _stencil(len(problem.spread)) * (_STEP * problem.spread)


def convex_fit(problem: Problem, values: Array) -> tuple[Array, Array]:
    """g and W from the (batch, probes) costs at those offsets."""
    m, steps = len(problem.spread), _STEP * problem.spread
    centre, up, down, pairs = np.split(values, [1, m + 1, 2 * m + 1], axis=1)
    first, second = np.triu_indices(m, 1)
    hessian = np.zeros((len(values), m, m))
    hessian[:, second, first] = pairs - up[:, first] - up[:, second] + centre
    hessian[:, range(m), range(m)] = up + down - 2 * centre
    curvatures, axes = np.linalg.eigh(hessian)  # reads the lower triangle
    convex = (axes * np.maximum(curvatures, 0.0)[:, None]) @ axes.mT
    return (up - down) / (4 * steps), convex / (2 * np.outer(steps, steps))


@cache
def _stencil(m: int) -> Array:
    """0, each ±e_i, and each e_i + e_j."""
    axes = np.eye(m)
    first, second = np.triu_indices(m, 1)
    return np.vstack([np.zeros(m), axes, -axes, axes[first] + axes[second]])
