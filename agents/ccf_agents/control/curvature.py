"""Convex quadratic approximations of any cost, by finite differences."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ccf_agents.control.problem import Problem
from ccf_agents.core.arrays import Array
from ccf_agents.core.compiling import compiled
from ccf_agents.core.costs import CostFunction

_STEP = 1e-3  # of each coordinate's spread
_SWEEPS, _NEGLIGIBLE = 5, 1e-7


def expand(problem: Problem, cost: CostFunction, points: Array) -> tuple[Array, Array]:
    """g and W ≥ 0 of cost(w + δ) ≈ cost(w) + 2g'δ + δ'Wδ, at (batch, m) points, in one call.

    The Hessian's negative eigenvalues are set to zero.
    """
    m = points.shape[-1]
    steps = _STEP * problem.spread
    probes = points[:, None] + _stencil(m) * steps
    values = cost(probes[..., : problem.size], probes[..., problem.size :])
    centre, up, down, pairs = np.split(values, [1, m + 1, 2 * m + 1], axis=1)
    first, second = np.triu_indices(m, 1)
    hessian = np.zeros((len(points), m, m))
    hessian[:, second, first] = pairs - up[:, first] - up[:, second] + centre
    hessian[:, range(m), range(m)] = up + down - 2 * centre
    curvatures, axes = np.linalg.eigh(hessian)  # reads the lower triangle
    convex = (axes * np.maximum(curvatures, 0.0)[:, None]) @ axes.mT
    return (up - down) / (4 * steps), convex / (2 * np.outer(steps, steps))


def expand_paths(problem: Problem, cost: Callable[[Array], Array], w: Array) -> tuple[Array, Array]:
    """The same at (..., m) points, for a cost that takes them with a further leading axis.

    Negative eigenvalues change sign. On the concave flank of a narrow valley, a step then ends
    near its floor, as in reweighted least squares.
    """
    m, steps = w.shape[-1], _STEP * problem.spread
    values = cost((_stencil(m) * steps).reshape(-1, *[1] * (w.ndim - 1), m) + w)
    g, W = compiled(_convex)(np.ascontiguousarray(values.reshape(len(values), -1)), steps)
    return g.reshape(w.shape), W.reshape(*w.shape, m)


def _convex(values: Array, steps: Array) -> tuple[Array, Array]:
    """From (stencil, batch) costs, by Jacobi's rotations: they take a tenth of `eigh`'s time."""
    m, batch = len(steps), values.shape[1]
    g, W = np.zeros((batch, m)), np.zeros((batch, m, m))
    H, axes = np.zeros((m, m)), np.zeros((m, m))
    for b in range(batch):
        centre, pair, trace = values[0, b], 2 * m + 1, 0.0
        for i in range(m):
            up, down = values[1 + i, b], values[1 + m + i, b]
            g[b, i], H[i, i], axes[i, i] = (up - down) / (4 * steps[i]), up + down - 2 * centre, 1.0
            trace += abs(H[i, i])
            for j in range(i + 1, m):
                H[i, j] = H[j, i] = values[pair, b] - up - values[1 + j, b] + centre
                axes[i, j] = axes[j, i] = 0.0
                pair += 1
        for _ in range(_SWEEPS):
            for i in range(m):
                for j in range(i):
                    if not abs(H[i, j]) > _NEGLIGIBLE * trace:
                        continue
                    ratio = (H[j, j] - H[i, i]) / (2 * H[i, j])
                    tan = np.copysign(1.0, ratio) / (abs(ratio) + np.sqrt(1 + ratio * ratio))
                    cos = 1 / np.sqrt(1 + tan * tan)
                    sin = tan * cos
                    for k in range(m):
                        H[k, i], H[k, j] = (
                            cos * H[k, i] - sin * H[k, j],
                            sin * H[k, i] + cos * H[k, j],
                        )
                        x, y = axes[k, i], axes[k, j]
                        axes[k, i], axes[k, j] = cos * x - sin * y, sin * x + cos * y
                    for k in range(m):
                        H[i, k], H[j, k] = (
                            cos * H[i, k] - sin * H[j, k],
                            sin * H[i, k] + cos * H[j, k],
                        )
        for k in range(m):
            curvature = abs(H[k, k])
            for i in range(m if curvature > 0 else 0):
                for j in range(m):
                    W[b, i, j] += curvature * axes[i, k] * axes[j, k] / (2 * steps[i] * steps[j])
    return g, W


@cache
def _stencil(m: int) -> Array:
    """0, each ±e_i, and each e_i + e_j."""
    axes = np.eye(m)
    first, second = np.triu_indices(m, 1)
    return np.vstack([np.zeros(m), axes, -axes, axes[first] + axes[second]])
