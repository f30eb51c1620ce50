"""The cheapest point at which a plant can be held within its input bounds."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import lsq_linear

from ccf_agents.control.problem import Problem
from ccf_agents.core.arrays import Array

_FIRMNESS = 1e6  # weight of the drift's residual against the cost's
_DAMPING = 1e-8
_ITERATIONS = 40
_REACH = 2.0  # the longest step, in spreads; it shrinks, so that the iteration cannot cycle
_TOLERANCE = 1e-5
_ADRIFT = 1e-3  # a point that drifts more, in spreads per step, is no equilibrium


def cheapest_equilibrium(
    problem: Problem,
    expansion: Callable[[Array], tuple[Array, Array]],
    start: Array,
    *,
    exact: bool = False,
) -> Array:
    """A local minimiser of a cost subject to step(z, u) = z and the bounds on u.

    `expansion(w)` gives g and W of cost(w + δ) ≈ cost(w) + 2g'δ + δ'Wδ. If the plant has no
    equilibrium within bounds, the point that drifts least is returned. `exact` promises linear
    dynamics and a quadratic cost, for which one full step is enough.
    """
    point = start.copy()
    point[problem.size :] = np.clip(start[problem.size :], problem.low, problem.high)
    for iteration in range(_ITERATIONS):
        change = _gauss_newton(problem, point, *expansion(point))
        length = float(np.abs(change / problem.spread).max())
        reach = _REACH * 0.9**iteration
        point = point + change * (reach / max(length, reach))
        if length < (reach if exact else _TOLERANCE):
            break
    return point


def is_equilibrium(problem: Problem, point: Array) -> NDArray[np.bool_]:
    return np.asarray((np.abs(_drift(problem, point)) < _ADRIFT).all(axis=-1))


def _drift(problem: Problem, point: Array) -> Array:
    return problem.drift(point) / problem.spread[: problem.size]


def _gauss_newton(problem: Problem, point: Array, g: Array, W: Array) -> Array:
    """Minimise |W^½ δ + W^-½ g|² + firmness² |drift + Jδ|², in units of the spread."""
    size, spread = problem.size, problem.spread
    scale = problem.cost_scale(W)
    curvatures, axes = np.linalg.eigh(W * np.outer(spread, spread) / scale)
    roots = np.sqrt(np.maximum(curvatures, _DAMPING))
    J = (problem.jacobian(point) - np.eye(size, len(point))) * spread / spread[:size, None]
    rows = np.vstack([roots[:, None] * axes.T, _FIRMNESS * J])
    values = np.concatenate(
        [(g * spread / scale) @ axes / roots, _FIRMNESS * _drift(problem, point)]
    )
    free = np.full(size, np.inf)
    low = (np.concatenate([-free, problem.low]) - point) / spread
    high = (np.concatenate([free, problem.high]) - point) / spread
    change = np.linalg.lstsq(rows, -values, rcond=-1)[0]
    if (change < low).any() or (change > high).any():
        change = lsq_linear(rows, -values, (low, high), method="bvls").x
    return np.asarray(change * spread)
