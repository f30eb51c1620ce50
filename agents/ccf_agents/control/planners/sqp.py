"""MPC for any dynamics and cost: sequential quadratic programming from a warm start."""

import numpy as np

from ccf_agents.control.objective import Objective, general_objective, quadratic_objective
from ccf_agents.control.planners.condensed import CondensedQP, condense
from ccf_agents.control.planners.protocol import Plan, window
from ccf_agents.control.problem import Bounds, Problem
from ccf_agents.control.riccati import riccati_sweep
from ccf_agents.control.settings import ControlSettings
from ccf_agents.core.arrays import Array
from ccf_agents.core.compiling import compiled
from ccf_agents.core.costs import CostFunction, QuadraticCost

_STEP_SIZES = np.array([0.0, 1.0, 0.5, 0.2, 0.05, 0.01])[:, None, None]
_DAMPING = 1e-5  # of a typical step's cost, per squared half range that an input moves
_REMEMBERED = 256  # set points whose objectives are kept, as each env of a batch has its own


class SQPPlanner:
    """Improves the last step's plan by up to `iterations` linearisations.

    Each linearises the whole trajectory in one call, solves the limited linear-quadratic problem,
    and simulates several step sizes at once under its Riccati gains. It stops when an iteration
    gains less than the share `tolerance` of the cost.
    """

    def __init__(self, problem: Problem, cost: CostFunction, settings: ControlSettings) -> None:
        self._problem, self._cost, self._settings = problem, cost, settings
        if isinstance(cost, QuadraticCost):
            local = quadratic_objective(problem, cost, cost.centre[None])
        else:
            local = general_objective(problem, cost, settings.seed)
        self._default = self._prepare(local)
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
            trajectory, cost = self._improve(objective, trajectory, latent, bounds, age)
        return Plan(trajectory, trajectory[0, self._problem.size :], bool(cost < np.inf), age)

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
            self._recent[key] = self._prepare(quadratic_objective(problem, cost, reference[:1]))
        return self._recent[key]

    def _prepare(self, objective: Objective) -> Objective:
        """An objective that will serve many steps, with whatever is worth computing once."""
        return objective

    def _improve(
        self, objective: Objective, trajectory: Array, latent: Array, bounds: Bounds, age: int
    ) -> tuple[Array, float]:
        """The best trajectory that this planner finds from a first guess, and its cost."""
        return self._descend(objective, trajectory, latent, bounds)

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
        new[-1, :size] = problem.quick.step(new[-2])
        return new

    def _descend(
        self, objective: Objective, trajectory: Array, latent: Array, bounds: Bounds
    ) -> tuple[Array, float]:
        """A better trajectory from `latent`, and its cost: infinite if no programme solved."""
        cost = np.inf
        for iteration in range(self._settings.iterations):
            try:
                start, best, gains, solved = self._propose(objective, trajectory, latent, bounds)
            except np.linalg.LinAlgError:
                solved = False
            if not solved:
                if iteration == 0:
                    return self._cold_start(objective, latent, bounds), np.inf
                break
            before = cost
            for sizes in self._step_sizes(iteration):
                trials = self._simulate(latent, start + sizes * (best - start), bounds, gains)
                costs = objective(trials)
                before = before if sizes[0, 0, 0] else costs[0]
                if costs[winner := costs.argmin()] < cost:
                    trajectory, cost = trials[winner], float(costs[winner])
                if cost < before:
                    break
            gain = (before - cost) / (abs(cost) + 1e-2 * objective.scale)
            if not gain > self._settings.tolerance:
                break
        return trajectory, cost

    def _step_sizes(self, iteration: int) -> list[Array]:
        """Groups to try until one gains. The step 0 gives the cost of the first guess.

        In numpy a batch costs no more than one trial. Compiled, each one counts, and a plain SQP
        seldom needs the short steps.
        """
        sizes = _STEP_SIZES[bool(iteration) :]
        lazy = self._problem.compiled is not None and not self._settings.samples
        return [sizes[:-3], sizes[-3:]] if lazy else [sizes]

    def _propose(
        self, objective: Objective, trajectory: Array, latent: Array, bounds: Bounds
    ) -> tuple[Array, Array, Array, bool]:
        """The trajectory moved to `latent`, the linearised optimum, and gains that hold either."""
        problem = self._problem
        F = np.ascontiguousarray(problem.quick.jacobian(trajectory[:-1]))
        gradient, W, P = objective.expansion(trajectory)
        W, P = np.add(W, self._damping, order="C"), np.ascontiguousarray(P)
        gains, _, roots = compiled(riccati_sweep)(F, W, P)
        qp = CondensedQP(problem, compiled(condense)(F, gains, roots), objective.scale)
        start = trajectory + qp.response(latent - trajectory[0, : problem.size])
        best, solved = qp.constrain(start + qp.descent(gradient), bounds)
        return start, best, gains[:, None], solved

    def _simulate(
        self, latent: Array, guides: Array, bounds: Bounds, gains: Array | None = None
    ) -> Array:
        """The dynamics under u_k = clip(ū_k + K_k (z_k - z̄_k)), for a batch of guides (z̄, ū).

        `gains` are (horizon, batch or 1, inputs, size).
        """
        problem, size = self._problem, self._problem.size
        if problem.compiled is not None:
            inputs = len(bounds.low)
            rate = np.full(inputs, np.inf) if problem.rate is None else problem.rate
            gains = np.zeros((problem.horizon, 1, inputs, size)) if gains is None else gains
            limits = np.array([bounds.low, bounds.high, rate, bounds.last])
            return problem.compiled.simulate(latent, guides, gains, limits)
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
