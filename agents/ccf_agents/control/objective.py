"""The cost of a whole trajectory, for the SQP and sampling planners."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ccf_agents.control.curvature import expand
from ccf_agents.control.problem import Problem
from ccf_agents.control.random_draws import typical_points
from ccf_agents.control.terminal_cost import TerminalCost
from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import CostFunction, QuadraticCost

_SAMPLES = 512
_STARTS = 6
_TRUSTED_STEPS = 3.0  # how many typical steps' worth of quadratic cost-to-go is believed


@dataclass(frozen=True, eq=False)
class Objective:
    """Stage costs, the cost-to-go of the last latent, and the charge for passing soft limits."""

    problem: Problem
    stage: Callable[[Array], Array]  # (..., horizon, m) -> (..., horizon)
    stage_expansion: Callable[[Array], tuple[Array, Array]]  # (horizon, m) -> g, W
    terminal: TerminalCost
    scale: float  # the cost of a typical step

    def __call__(self, trajectory: Array) -> Array:
        """(..., horizon + 1, m) -> (...); infinite for a trajectory that is not finite."""
        size, soft = self.problem.size, self.problem.soft
        total = self.stage(trajectory[..., :-1, :]).sum(-1)
        total += self.terminal.value(trajectory[..., -1, :size])
        if soft is not None:
            total += self.scale * (soft.excess(trajectory[..., 1:, :size]) ** 2).sum((-2, -1))
        return np.where(np.isfinite(total), total, np.inf)

    def expansion(self, trajectory: Array) -> tuple[Array, Array, Array]:
        """g for every point, W for every stage, and the last latent's P. Limits are left out."""
        size = self.problem.size
        gradient = np.zeros(trajectory.shape)
        gradient[:-1], W = self.stage_expansion(trajectory[:-1])
        gradient[-1, :size], P = self.terminal.expansion(trajectory[-1, :size])
        return gradient, W, P


def quadratic_objective(problem: Problem, cost: QuadraticCost, reference: Array) -> Objective:
    """Σ_k (w_k - r_k)'W(w_k - r_k), for one point r or one per step and one for the end."""
    end = reference[-1]
    along = reference[:-1] if len(reference) > 1 else end
    scale = problem.cost_scale(cost.W)
    weights = np.broadcast_to(cost.W, (problem.horizon, *cost.W.shape))

    def stage(points: Array) -> Array:
        offset = problem.space.difference(points, along)
        return np.asarray(np.vecdot(offset @ cost.W, offset))

    def stage_expansion(points: Array) -> tuple[Array, Array]:
        return problem.space.difference(points, along) @ cost.W, weights

    def expansion(point: Array) -> tuple[Array, Array]:
        return cost.W @ problem.space.difference(point, end), cost.W

    equilibria = problem.equilibria
    point = end if equilibria.contains(end) else equilibria.cheapest(expansion, end)
    trust = _TRUSTED_STEPS * scale if problem.space.periodic else np.inf
    terminal = TerminalCost.at(problem, point, *expansion(point), trust)
    return Objective(problem, stage, stage_expansion, terminal, scale)


def general_objective(problem: Problem, cost: CostFunction, seed: int) -> Objective:
    """Any cost, as its excess over that of the cheapest equilibrium that a search finds."""

    def evaluate(points: Array) -> Array:
        return cost(points[..., : problem.size], points[..., problem.size :])

    def expansion(point: Array) -> tuple[Array, Array]:
        g, W = expand(problem, cost, point[None])
        return g[0], W[0] + 1e-6 * scale * np.diag(problem.spread**-2)

    samples = typical_points(problem, _SAMPLES, np.random.default_rng(seed))
    values = checked_costs(evaluate(samples), len(samples))
    scale = float(values.mean() - values.min()) or 1.0
    starts = samples[np.argsort(values)[:_STARTS]]
    found = np.array([problem.equilibria.cheapest(expansion, start) for start in starts])
    point = found[np.lexsort((evaluate(found), ~problem.equilibria.contains(found)))[0]]
    floor = evaluate(point[None])[0]
    terminal = TerminalCost.at(problem, point, *expansion(point), _TRUSTED_STEPS * scale)
    return Objective(
        problem, lambda w: evaluate(w) - floor, partial(expand, problem, cost), terminal, scale
    )


def checked_costs(values: Array, count: int) -> Array:
    if np.shape(values) != (count,):
        raise ValueError(
            f"cost(latent, action) returned shape {np.shape(values)} for a batch of {count}; it "
            "must return one value for each, so index and sum over the last axis: latent[..., 0]"
        )
    if not np.isfinite(values).all():
        raise ValueError("cost(latent, action) must be finite for typical latents, and is not")
    return values
