"""The quadratic programme behind every planner."""

import daqp
import numpy as np

from ccf_agents.control.problem import Bounds, Problem
from ccf_agents.core.arrays import Array

_UNBOUNDED = 1e30  # daqp's infinity


def condense(F: Array, gains: Array, roots: Array) -> Array:
    """(horizon + 1, size + inputs, ...): each point as a linear map of (x_0, c).

    F is (horizon, size, size + inputs), with a regulator for each step. numba can compile it.
    """
    horizon, inputs, size = gains.shape
    maps = np.zeros((horizon + 1, size + inputs, size + horizon * inputs))
    for i in range(size):
        maps[0, i, i] = 1.0
    for k in range(horizon):
        np.dot(gains[k], maps[k, :size], maps[k, size:])
        for i in range(inputs):
            for j in range(inputs):
                maps[k, size + i, size + k * inputs + j] = roots[k, i, j]
        np.dot(F[k], maps[k], maps[k + 1, :size])
    return maps


class CondensedQP:
    """A linear-quadratic problem, in the variables c of u_k = K_k x_k + root_k c_k.

    Under the Riccati gains K the trajectory is `response` @ x_0 + `steering` @ c, and the
    quadratic part of its cost is |c|². So the Hessian is the identity, and no power of A is ever
    formed, however unstable the plant or flat the cost.
    """

    def __init__(self, problem: Problem, maps: Array, cost_scale: float) -> None:
        """`maps` come from `condense`."""
        self._problem, self._cost_scale = problem, cost_scale
        self._shape, size = maps.shape[:2], problem.size
        flat = maps.reshape(-1, maps.shape[-1])
        self._response, self._steering = flat[:, :size], flat[:, size:]
        self._programme: tuple[Array, float, Array] | None = None

    def response(self, latent: Array) -> Array:
        """The change of trajectory, under the gains alone, due to a change of the first latent."""
        return (self._response @ latent).reshape(self._shape)

    def descent(self, gradient: Array) -> Array:
        """The best change of trajectory, without limits, when the cost has the term 2 g·w."""
        return -(self._steering @ (gradient.ravel() @ self._steering)).reshape(self._shape)

    def constrain(self, best: Array, bounds: Bounds) -> tuple[Array, bool]:
        """The optimum within the limits, from the optimum without; and whether it was found.

        It is best + steering @ c for the least |c| that meets the limits.
        """
        below, above = self._problem.limits(bounds) - self.limited(best, bounds.last)
        if below.max() <= 0 <= above.min():
            return best, True
        if not np.isfinite(best).all():  # daqp would report success
            return best, False
        rows, unit, hessian = self._programme = self._programme or self.constraints()
        c, _, flag, _ = daqp.solve(
            hessian,
            np.zeros(len(hessian)),
            rows,
            np.minimum(above, _UNBOUNDED),
            np.maximum(below, -_UNBOUNDED),
        )
        if flag < 1 or not np.isfinite(c).all():
            return best, False
        change = self._steering @ c[: self._steering.shape[1]]
        return best + unit * change.reshape(self._shape), True

    def limited(self, trajectory: Array, last: Array) -> Array:
        """The quantities that have limits, each in its unit: inputs, their rates, then latents."""
        problem, size = self._problem, self._problem.size
        values = [trajectory[:-1, size:]]
        if problem.rate is not None:
            values.append(np.diff(values[0], axis=0, prepend=last[None]))
        if problem.soft is not None:
            values.append(trajectory[1:, :size] @ problem.soft.rows.T)
        return np.concatenate(values, axis=None) / problem.limit_units

    def constraints(self) -> tuple[Array, float, Array]:
        """Those quantities as functions of (c / unit, slacks); the unit; and the Hessian.

        The unit gives the inputs' rows a length near 1, which the solver's tolerances assume.
        """
        problem, size = self._problem, self._problem.size
        steering = self._steering.reshape(*self._shape, -1)
        actions = steering[:-1, size:]
        unit = float((np.vecdot(actions, actions) / problem.spread[size:] ** 2).max()) ** -0.5
        blocks = [actions]
        if problem.rate is not None:
            blocks.append(np.diff(actions, axis=0, prepend=0.0))
        if problem.soft is not None:
            blocks.append(problem.soft.rows @ steering[1:, :size])
        rows = np.concatenate([block.reshape(-1, steering.shape[-1]) for block in blocks])
        rows *= unit / problem.limit_units[:, None]
        if problem.soft is not None:
            slacks = np.eye(len(rows))[:, -problem.horizon * len(problem.soft.rows) :]
            rows = np.hstack([rows, slacks * unit / np.sqrt(self._cost_scale)])
        return rows, unit, np.eye(rows.shape[1])
