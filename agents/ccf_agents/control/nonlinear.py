"""MPC for any dynamics and cost: sequential quadratic programming from a warm start."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ccf_agents.control.condensed import CondensedQP
from ccf_agents.control.objective import (
    Objective,
    general_objective,
    quadratic_objective,
)
from ccf_agents.control.problem import Bounds, Plan, Problem, window
from ccf_agents.control.riccati import riccati_step
from ccf_agents.control.search import manoeuvres
from ccf_agents.control.settings import ControlSettings
from ccf_agents.control.value_table import ValueTable
from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import CostFunction, QuadraticCost

_STEP_SIZES = np.array([0.0, 1.0, 0.5, 0.2, 0.05, 0.01])
_DAMPING = 1e-5  # of a typical step's cost, per squared half range that an input moves
_REMEMBERED = 256  # set points whose objectives are kept, as each env of a batch has its own
_SETTLED = 0.5  # a plan cheaper than this many typical steps is not worth a search


class NonlinearPlanner:
    """Improves the last step's plan by up to `iterations` linearisations.

    Each linearises the whole trajectory in one call, solves the limited linear-quadratic problem,
    and simulates several step sizes at once under its Riccati gains. It stops when an iteration
    gains less than the share `tolerance` of the cost. With `samples`, it looks beyond the local
    minimum: that many quite different input sequences compete with the result, and the terminal
    cost includes a `ValueTable`.
    """

    def __init__(self, problem: Problem, cost: CostFunction, settings: ControlSettings) -> None:
        self._problem, self._cost, self._settings = problem, cost, settings
        samples, seed = settings.samples, settings.seed
        if isinstance(cost, QuadraticCost):
            local = quadratic_objective(problem, cost, cost.centre[None])
        else:
            local = general_objective(problem, cost, seed)
        self._table = ValueTable(problem, local.terminal.regulator.P, seed) if samples else None
        self._default = self._far_sighted(local)
        self._recent: dict[bytes, Objective] = {}
        moves = problem.spread**-2 * (np.arange(len(problem.spread)) >= problem.size)
        self._damping = problem.definite(_DAMPING * local.scale * np.diag(moves))

    def plan(
        self,
        latent: Array,
        bounds: Bounds,
        previous: Plan | None = None,
        reference: Array | None = None,
    ) -> Plan:
        objective = self._default if reference is None else self._following(reference)
        age = 0 if previous is None else previous.age + 1
        with np.errstate(all="ignore"):  # a trial that diverges costs infinity, and loses
            if previous is None or not previous.solved:
                trajectory = self._cold_start(objective, latent, bounds)
            else:
                trajectory = self._shifted(objective, previous.trajectory, bounds)
            trajectory, cost = self._descend(objective, trajectory, latent, bounds)
            solved = cost < np.inf
            if solved and cost > _SETTLED * objective.scale:
                rivals = self._rivals(objective, trajectory, bounds, age)
                trajectory, _ = min([(trajectory, cost), *rivals], key=lambda pair: pair[1])
        return Plan(trajectory, trajectory[0, self._problem.size :], bool(solved), age)

    def _following(self, reference: Array) -> Objective:
        cost, problem = self._cost, self._problem
        if not isinstance(cost, QuadraticCost):
            raise TypeError(f"following a reference needs a QuadraticCost, not {cost!r}")
        if (reference != reference[0]).any():
            return quadratic_objective(problem, cost, window(reference, problem.horizon))
        key = reference[0].tobytes()
        if key not in self._recent:
            if len(self._recent) == _REMEMBERED:
                del self._recent[next(iter(self._recent))]
            self._recent[key] = self._far_sighted(quadratic_objective(problem, cost, reference[:1]))
        return self._recent[key]

    def _far_sighted(self, objective: Objective) -> Objective:
        if self._table is None:
            return objective
        coarse = self._table.solve(objective.stage, objective.terminal.point[: self._problem.size])
        return replace(objective, terminal=replace(objective.terminal, coarse=coarse))

    def _cold_start(self, objective: Objective, latent: Array, bounds: Bounds) -> Array:
        """The best of the terminal regulator at full, reduced and no strength."""
        problem, terminal = self._problem, objective.terminal
        target = terminal.point.copy()
        target[: problem.size] = latent - terminal.offset(latent)
        guides = np.tile(target, (3, problem.horizon + 1, 1))
        gains = np.multiply.outer([1.0, 0.3, 0.0], terminal.regulator.K)
        trials = self._simulate(latent, guides, bounds, np.tile(gains, (problem.horizon, 1, 1, 1)))
        return np.asarray(trials[objective(trials).argmin()])

    def _shifted(self, objective: Objective, old: Array, bounds: Bounds) -> Array:
        """The old trajectory a step later, its end continued by the terminal regulator."""
        problem, size = self._problem, self._problem.size
        new = np.vstack([old[1:], old[-1]])
        action = objective.terminal.action(old[-1, :size])
        new[-2, size:] = bounds.clip(action, old[-2, size:], problem.rate)
        new[-1, :size] = problem.step(new[-2])
        return new

    def _rivals(
        self, objective: Objective, trajectory: Array, bounds: Bounds, age: int
    ) -> Iterator[tuple[Array, float]]:
        """The best sampled manoeuvre and, at first, descents from others; each with its cost."""
        settings, size = self._settings, self._problem.size
        restarts = 0 if age else settings.restarts
        count = max(settings.samples, restarts)
        if count == 0:
            return
        rng, latent = np.random.default_rng([settings.seed, age]), trajectory[0, :size]
        guides = np.zeros((count, *trajectory.shape))
        guides[:, :-1, size:] = manoeuvres(trajectory[:-1, size:], bounds, count, rng)
        trials = self._simulate(latent, guides, bounds)
        costs = objective(trials)
        yield trials[costs.argmin()], float(costs.min())
        for trial in trials[:restarts]:
            yield self._descend(objective, trial, latent, bounds)

    def _descend(
        self, objective: Objective, trajectory: Array, latent: Array, bounds: Bounds
    ) -> tuple[Array, float]:
        """A better trajectory from `latent`, and its cost: infinite if no programme solved."""
        cost = np.inf
        for iteration in range(self._settings.iterations):
            try:
                guides, gains, solved = self._propose(objective, trajectory, latent, bounds)
            except np.linalg.LinAlgError:
                solved = False
            if not solved:
                if iteration == 0:
                    return self._cold_start(objective, latent, bounds), np.inf
                break
            trials = self._simulate(latent, guides, bounds, gains)
            costs = objective(trials)
            trajectory, cost = trials[costs.argmin()], float(costs.min())
            gain = (costs[0] - cost) / (abs(cost) + 1e-2 * objective.scale)
            if not gain > self._settings.tolerance:
                break
        return trajectory, cost

    def _propose(
        self, objective: Objective, trajectory: Array, latent: Array, bounds: Bounds
    ) -> tuple[Array, Array, bool]:
        """Trajectories along the way to the linearised optimum, and the gains that hold them."""
        problem = self._problem
        F = problem.jacobian(trajectory[:-1])
        gradient, W, P = objective.expansion(trajectory)
        W = W + self._damping
        regulators = []
        for k in reversed(range(problem.horizon)):
            regulators.append(riccati_step(F[k], W[k], P))
            P = regulators[-1].P
        qp = CondensedQP(problem, F, regulators[::-1], objective.scale)
        start = trajectory + qp.response(latent - trajectory[0, : problem.size])
        best, solved = qp.constrain(start + qp.descent(gradient), bounds)
        return start + _STEP_SIZES[:, None, None] * (best - start), qp.gains, solved

    def _simulate(
        self, latent: Array, guides: Array, bounds: Bounds, gains: Array | None = None
    ) -> Array:
        """The dynamics under u_k = clip(ū_k + K_k (z_k - z̄_k)), for a batch of guides (z̄, ū)."""
        problem, size = self._problem, self._problem.size
        trials = np.zeros_like(guides)
        trials[:, 0, :size] = latent
        action = bounds.last
        for k in range(problem.horizon):
            latent, wanted = trials[:, k, :size], guides[:, k, size:]
            if gains is not None:
                wanted = wanted + (gains[k] @ (latent - guides[:, k, :size])[..., None])[..., 0]
            trials[:, k, size:] = action = bounds.clip(wanted, action, problem.rate)
            trials[:, k + 1, :size] = problem.dynamics.step(latent, action)
        return trials
