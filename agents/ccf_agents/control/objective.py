"""The cost of a whole trajectory, for the nonlinear planner."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ccf_agents.control.costs import CostFunction, QuadraticCost
from ccf_agents.control.curvature import expand
from ccf_agents.control.equilibrium import cheapest_equilibrium, drift
from ccf_agents.control.problem import Problem
from ccf_agents.control.riccati import Regulator, stationary_regulator, terminal_slope
from ccf_agents.statespace import Array

_SAMPLES = 512
_STARTS = 6
_ADRIFT = 1e-3  # a point that drifts more, in spreads per step, is no equilibrium
_TRUSTED_STEPS = 3.0  # how many typical steps' worth of quadratic cost-to-go is believed


@dataclass(frozen=True, eq=False)
class Terminal:
    """The cost-to-go q = x'Px + 2p'x of the linearisation at `point`, x being the offset from it.

    Far from `point` a quadratic says little about a cost that is not one. So with a finite
    `trust` s, the cost-to-go is s·asinh(q / s): q nearby, and slowly growing further out.
    """

    point: Array
    regulator: Regulator
    slope: Array
    trust: float

    @classmethod
    def at(cls, problem: Problem, point: Array, g: Array, W: Array, trust: float) -> "Terminal":
        F = problem.jacobian(point)
        regulator = stationary_regulator(F, problem.definite(W), problem.spread)
        by_gradient, by_drift = terminal_slope(F, regulator)
        moved = drift(problem, point) * problem.spread[: problem.size]
        return cls(point, regulator, by_gradient @ g + by_drift @ moved, trust)

    def value(self, offset: Array) -> Array:
        q = self._quadratic(offset)
        return q if np.isinf(self.trust) else self.trust * np.arcsinh(q / self.trust)

    def expansion(self, offset: Array) -> tuple[Array, Array]:
        """Half the gradient, and half the Gauss-Newton Hessian."""
        damping = 1 / np.hypot(1.0, self._quadratic(offset) / self.trust)
        return damping * (self.regulator.P @ offset + self.slope), damping * self.regulator.P

    def _quadratic(self, offset: Array) -> Array:
        return np.asarray(((offset @ self.regulator.P + 2 * self.slope) * offset).sum(-1))


@dataclass(frozen=True, eq=False)
class Objective:
    """Stage costs, the cost-to-go of the last latent, and the charge for passing soft limits."""

    problem: Problem
    stage: Callable[[Array], Array]  # (..., horizon, m) -> (..., horizon)
    stage_expansion: Callable[[Array], tuple[Array, Array]]  # (horizon, m) -> g, W
    terminal: Terminal
    scale: float  # the cost of a typical step
    floor: float  # the stage cost at the terminal's point

    def __call__(self, trajectory: Array) -> Array:
        """(..., horizon + 1, m) -> (...); infinite for a trajectory that is not finite."""
        problem = self.problem
        total = (self.stage(trajectory[..., :-1, :]) - self.floor).sum(-1)
        total += self.terminal.value(self.last_offset(trajectory))
        if problem.soft is not None:
            excess = problem.soft.excess(trajectory[..., 1:, : problem.size])
            total += self.scale * (excess**2).sum((-2, -1))
        return np.where(np.isfinite(total), total, np.inf)

    def expansion(self, trajectory: Array) -> tuple[Array, Array, Array]:
        """g for every point, W for every stage, and the last latent's P. Limits are left out."""
        gradient = np.zeros_like(trajectory)
        gradient[:-1], W = self.stage_expansion(trajectory[:-1])
        gradient[-1, : self.problem.size], P = self.terminal.expansion(self.last_offset(trajectory))
        return gradient, W, P

    def last_offset(self, trajectory: Array) -> Array:
        size = self.problem.size
        return self.problem.offset(trajectory[..., -1, :size], self.terminal.point[:size])


def quadratic_terminal(problem: Problem, cost: QuadraticCost, centre: Array) -> Terminal:
    """The cost-to-go at the cheapest equilibrium, when the cost's minimiser is `centre`."""

    def expansion(point: Array) -> tuple[Array, Array]:
        return cost.W @ problem.offset(point, centre), cost.W

    settled = np.abs(drift(problem, centre)).max() < _ADRIFT
    point = centre if settled else cheapest_equilibrium(problem, expansion, centre)
    trust = _TRUSTED_STEPS * problem.cost_scale(cost.W) if problem.periodic else np.inf
    return Terminal.at(problem, point, *expansion(point), trust)


def quadratic_objective(
    problem: Problem, cost: QuadraticCost, reference: Array, terminal: Terminal
) -> Objective:
    """Σ_k (w_k - r_k)'W(w_k - r_k), for the horizon's points r."""
    weights = np.broadcast_to(cost.W, (problem.horizon, *cost.W.shape))

    def stage(points: Array) -> Array:
        offset = problem.offset(points, reference)
        return np.asarray(np.einsum("...i,...i->...", offset @ cost.W, offset))

    def expansion(points: Array) -> tuple[Array, Array]:
        return problem.offset(points, reference) @ cost.W, weights

    return Objective(problem, stage, expansion, terminal, problem.cost_scale(cost.W), 0.0)


def general_objective(problem: Problem, cost: CostFunction, seed: int) -> Objective:
    """Any cost, with its cost-to-go taken at the cheapest equilibrium that a search finds."""

    def stage(points: Array) -> Array:
        return cost(points[..., : problem.size], points[..., problem.size :])

    def expansion(point: Array) -> tuple[Array, Array]:
        g, W = expand(problem, cost, point[None])
        return g[0], W[0] + 1e-6 * scale * np.diag(problem.spread**-2)

    samples = _typical_points(problem, seed)
    values = _checked(stage(samples), len(samples))
    scale = float(values.mean() - values.min()) or 1.0
    starts = samples[np.argsort(values)[:_STARTS]]
    found = np.array([cheapest_equilibrium(problem, expansion, start) for start in starts])
    adrift = np.abs(drift(problem, found)).max(-1) > _ADRIFT
    point = found[np.lexsort((stage(found), adrift))[0]]
    terminal = Terminal.at(problem, point, *expansion(point), _TRUSTED_STEPS * scale)
    floor = float(stage(point[None])[0])
    return Objective(problem, stage, lambda w: expand(problem, cost, w), terminal, scale, floor)


def _typical_points(problem: Problem, seed: int) -> Array:
    rng = np.random.default_rng(seed)
    latents = rng.multivariate_normal(
        problem.mean, problem.covariance, _SAMPLES, method="eigh", check_valid="ignore"
    )
    return np.hstack(
        [latents, rng.uniform(problem.low, problem.high, (_SAMPLES, len(problem.low)))]
    )


def _checked(values: Array, count: int) -> Array:
    if np.shape(values) != (count,):
        raise ValueError(
            f"cost(latent, action) returned shape {np.shape(values)} for a batch of {count}; it "
            "must return one value for each, so index and sum over the last axis: latent[..., 0]"
        )
    if not np.isfinite(values).all():
        raise ValueError("cost(latent, action) must be finite for typical latents, and is not")
    return values
