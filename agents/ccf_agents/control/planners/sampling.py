"""MPC that looks beyond a local minimum: random input sequences compete with the SQP's plan."""

from dataclasses import replace

import numpy as np

from ccf_agents.control.objective import Objective
from ccf_agents.control.planners.sqp import SQPPlanner
from ccf_agents.control.problem import Bounds
from ccf_agents.control.random_draws import switching_inputs
from ccf_agents.control.value_table import ValueTable
from ccf_agents.core.arrays import Array

_SETTLED = 0.5  # a plan cheaper than this many typical steps is not worth a search


class SamplingPlanner(SQPPlanner):
    """Tries `samples` input sequences at each step, and descends from `restarts` at the first.

    With samples, the terminal cost includes a `ValueTable`.
    """

    _table: ValueTable | None = None

    def _prepare(self, objective: Objective) -> Objective:
        if not self._settings.samples:
            return objective
        terminal = objective.terminal
        if self._table is None:
            self._table = ValueTable(self._problem, terminal.regulator.P, self._settings.seed)
        coarse = self._table.solve(objective.stage, terminal.point[: self._problem.size])
        return replace(objective, terminal=replace(terminal, coarse=coarse))

    def _improve(
        self, objective: Objective, trajectory: Array, latent: Array, bounds: Bounds, age: int
    ) -> tuple[Array, float]:
        found = [self._descend(objective, trajectory, latent, bounds)]
        (trajectory, cost), settings, size = found[0], self._settings, self._problem.size
        restarts = 0 if age else settings.restarts
        count = max(settings.samples, restarts)
        if count and _SETTLED * objective.scale < cost < np.inf:
            rng = np.random.default_rng([settings.seed, age])
            guides = np.zeros((count, *trajectory.shape))
            guides[:, :-1, size:] = switching_inputs(trajectory[:-1, size:], bounds, count, rng)
            trials = self._simulate(latent, guides, bounds)
            costs = objective(trials)
            found.append((trials[costs.argmin()], float(costs.min())))
            found += [self._descend(objective, each, latent, bounds) for each in trials[:restarts]]
        return min(found, key=lambda pair: pair[1])
