"""What a nonlinear planner charges for where its horizon ends."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ccf_agents.control.problem import Problem
from ccf_agents.control.riccati import Regulator, stationary_regulator, terminal_slope
from ccf_agents.core.arrays import Array

_NUDGE = 3e-3  # of a spread, for the slope of the coarse value


@dataclass(frozen=True, eq=False)
class TerminalCost:
    """The cost-to-go q = x'Px + 2p'x of the linearisation at `point`, x being the offset from it.

    Far from `point` a quadratic says little about a cost that is not one. So with a finite
    `trust` s the charge is s·asinh(q / s), which is q nearby and grows slowly further out, where
    a `coarse` value of the latent takes over.
    """

    problem: Problem
    point: Array
    regulator: Regulator
    slope: Array
    trust: float
    coarse: Callable[[Array], Array] | None = None

    @classmethod
    def at(cls, problem: Problem, point: Array, g: Array, W: Array, trust: float) -> Self:
        """For a stage cost of 2g'δ + δ'Wδ around `point`."""
        F = problem.jacobian(point)
        regulator = stationary_regulator(F, problem.definite(W), problem.spread)
        by_gradient, by_drift = terminal_slope(F, regulator)
        slope = by_gradient @ g + by_drift @ problem.equilibria.drift(point)
        return cls(problem, point, regulator, slope, trust)

    def offset(self, latent: Array) -> Array:
        return self.problem.space.difference(latent, self.point[: self.problem.size])

    def action(self, latent: Array) -> Array:
        """What the regulator would do, unbounded."""
        return self.point[self.problem.size :] + self.regulator.K @ self.offset(latent)

    def value(self, latent: Array) -> Array:
        q = self._quadratic(self.offset(latent))
        near = q if np.isinf(self.trust) else self.trust * np.arcsinh(q / self.trust)
        return near if self.coarse is None else near + self.coarse(latent)

    def expansion(self, latent: Array) -> tuple[Array, Array]:
        """Half the gradient, and half the Gauss-Newton Hessian."""
        offset, P = self.offset(latent), self.regulator.P
        damping = 1 / np.hypot(1.0, self._quadratic(offset) / self.trust)
        gradient = damping * (P @ offset + self.slope)
        if self.coarse is not None:
            nudges = _NUDGE * self.problem.spread[: self.problem.size]
            up, down = self.coarse(latent + np.array([np.diag(nudges), -np.diag(nudges)]))
            gradient = gradient + (up - down) / (4 * nudges)
        return gradient, damping * P

    def _quadratic(self, offset: Array) -> Array:
        return np.asarray(np.vecdot(offset @ self.regulator.P + 2 * self.slope, offset))
