"""MPC for linear dynamics and a quadratic cost: one quadratic programme per step."""

import numpy as np

from ccf_agents.control.planners.condensed import CondensedQP, condense
from ccf_agents.control.planners.protocol import Plan, window
from ccf_agents.control.problem import Bounds, Problem
from ccf_agents.control.riccati import stationary_regulator, terminal_slope
from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import QuadraticCost


class QPPlanner:
    """Minimises Σ_k (w_k - r_k)'W(w_k - r_k) plus the Riccati cost-to-go of the last latent.

    While no limit is active that is the infinite-horizon optimum, also when r is no equilibrium.
    """

    def __init__(self, problem: Problem, cost: QuadraticCost) -> None:
        self._problem = problem
        self._W = problem.definite(cost.W)
        F = problem.jacobian(cost.centre)
        self._regulator = stationary_regulator(F, self._W, problem.spread)
        _, self._drift_slope = terminal_slope(F, self._regulator)
        steps = (
            np.broadcast_to(each, (problem.horizon, *each.shape))
            for each in (F, self._regulator.K, self._regulator.root)
        )
        self.programme = CondensedQP(problem, condense(*steps), problem.cost_scale(cost.W))
        self._nominal = self._any_trajectory(cost)
        self._default = self._best_from_nominal(cost.centre[None])

    def plan(
        self,
        latent: Array,
        bounds: Bounds,
        previous: Plan | None = None,
        reference: Array | None = None,
    ) -> Plan:
        size = self._problem.size
        trajectory, solved = self.programme.constrain(self.unlimited(latent, reference), bounds)
        action = bounds.clip(trajectory[0, size:], bounds.last, self._problem.rate)
        return Plan(trajectory, action, solved, 0 if previous is None else previous.age + 1)

    def unlimited(self, latent: Array, reference: Array | None) -> Array:
        """The best trajectory without limits."""
        best = self._default if reference is None else self._best_from_nominal(reference)
        return best + self.programme.response(latent - best[0, : self._problem.size])

    def _any_trajectory(self, cost: QuadraticCost) -> Array:
        """A bounded solution of the dynamics, of which every other is a linear change."""
        points, latent = [], cost.latent
        for _ in range(self._problem.horizon + 1):
            action = cost.action + self._regulator.K @ (latent - cost.latent)
            points.append(np.concatenate([latent, action]))
            latent = self._problem.step(points[-1])
        return np.array(points)

    def _best_from_nominal(self, reference: Array) -> Array:
        """The optimum without limits, from the nominal trajectory's first latent."""
        problem, size = self._problem, self._problem.size
        reference = window(reference, problem.horizon)
        errors = self._nominal - reference
        drift = problem.step(reference[-1]) - reference[-1, :size]
        gradient = errors @ self._W
        gradient[-1, :size] = self._regulator.P @ errors[-1, :size] + self._drift_slope @ drift
        return self._nominal + self.programme.descent(gradient)
