"""The quadratic programme behind every planner."""

from collections.abc import Sequence
from functools import cached_property

import daqp
import numpy as np

from ccf_agents.control.problem import Bounds, Problem
from ccf_agents.control.riccati import Regulator
from ccf_agents.core.arrays import Array

_UNBOUNDED = 1e30  # daqp's infinity


class CondensedQP:
    """A linear-quadratic problem, in the variables c of u_k = K_k x_k + H_k^(-1/2) c_k.

    Under the Riccati gains K the trajectory is `response` @ x_0 + `steering` @ c, and the
    quadratic part of its cost is |c|². So the Hessian is the identity, and no power of A is ever
    formed, however unstable the plant or flat the cost.
    """

    def __init__(
        self, problem: Problem, F: Array, regulators: Sequence[Regulator], cost_scale: float
    ) -> None:
        """F is (horizon, size, size + inputs), with one regulator per step."""
        self._problem, self._cost_scale = problem, cost_scale
        self.gains = np.array([regulator.K for regulator in regulators])
        horizon, inputs, size = self.gains.shape
        roots = np.linalg.inv(np.linalg.cholesky([regulator.H for regulator in regulators])).mT
        maps = np.zeros((horizon + 1, size + inputs, size + horizon * inputs))
        maps[0, :size, :size] = np.eye(size)
        for k in range(horizon):
            np.matmul(self.gains[k], maps[k, :size], out=maps[k, size:])
            maps[k, size:, size + k * inputs : size + (k + 1) * inputs] = roots[k]
            np.matmul(F[k], maps[k], out=maps[k + 1, :size])
        self._shape = maps.shape[:2]
        flat = maps.reshape(-1, maps.shape[-1])
        self._response, self._steering = flat[:, :size].copy(), flat[:, size:].copy()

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
        below, above = self._room(best, bounds)
        if below.max() <= 0 <= above.min():
            return best, True
        if not np.isfinite(best).all():  # daqp would report success
            return best, False
        rows, unit, hessian = self._programme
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

    def _room(self, trajectory: Array, bounds: Bounds) -> tuple[Array, Array]:
        """How far each limited quantity may move down and up: inputs, rates, then latents."""
        problem, size = self._problem, self._problem.size
        actions = trajectory[:-1, size:]
        below, above = [bounds.low - actions], [bounds.high - actions]
        if problem.rate is not None:
            changes = np.diff(actions, axis=0, prepend=bounds.last[None])
            below.append(-problem.rate - changes)
            above.append(problem.rate - changes)
        if problem.soft is not None:
            values = trajectory[1:, :size] @ problem.soft.rows.T
            below.append(problem.soft.low - values)
            above.append(problem.soft.high - values)
        units = self._row_units
        return np.concatenate(below, axis=None) / units, np.concatenate(above, axis=None) / units

    @cached_property
    def _row_units(self) -> Array:
        problem = self._problem
        blocks = 1 if problem.rate is None else 2
        inputs = np.tile(problem.spread[problem.size :], blocks * problem.horizon)
        soft = 0 if problem.soft is None else len(problem.soft.rows) * problem.horizon
        return np.concatenate([inputs, np.ones(soft)])

    @cached_property
    def _programme(self) -> tuple[Array, float, Array]:
        """The rows of `_room` as functions of (c / unit, slacks); the unit; and the Hessian.

        The unit gives the inputs' rows a length near 1, which the solver's tolerances assume.
        """
        problem, size = self._problem, self._problem.size
        steering = self._steering.reshape(*self._shape, -1)
        actions = steering[:-1, size:]
        unit = 1 / float(np.linalg.norm(actions / problem.spread[size:, None], axis=-1).max())
        blocks = [actions]
        if problem.rate is not None:
            blocks.append(np.diff(actions, axis=0, prepend=0.0))
        if problem.soft is not None:
            blocks.append(problem.soft.rows @ steering[1:, :size])
        rows = np.vstack([block.reshape(-1, steering.shape[-1]) for block in blocks])
        rows *= unit / self._row_units[:, None]
        if problem.soft is not None:
            slacks = np.eye(len(rows))[:, -problem.horizon * len(problem.soft.rows) :]
            rows = np.hstack([rows, slacks * unit / np.sqrt(self._cost_scale)])
        return rows, unit, np.eye(rows.shape[1])
