"""MPC for mechanisms: iterative LQR over a long horizon, now and then from other starts too."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ccf_agents.control.destination import Destination, PointCost, Survey, short_way
from ccf_agents.control.planners.ilqr import FIRST_DAMPING, Costs, Descent, Trials
from ccf_agents.control.planners.protocol import Plan, window
from ccf_agents.control.problem import Bounds, Problem, SoftLimits
from ccf_agents.control.random_draws import switching_inputs
from ccf_agents.control.settings import ControlSettings
from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import CostFunction, QuadraticCost

_MOVED = 0.1  # Of the context's spread: after a larger change the best rest is sought again.
_SETTLED = 2.0  # A plan cheaper than this many typical steps is not worth a search.
_SEARCH_EVERY = 8
_RIVALS = 4, 4, 2, 2, 1, 1, 1, 1  # How many other starts are left at each of their iterations.
# A plan that counts on the whole input has none left to correct errors with, and an acrobot's catch
# then fails. So later inputs are charged for: at a bound, so many typical steps, from this step on.
# The charge is quartic, as a quadratic one would slacken the hold on a goal.
_RESERVE, _RESERVED_FROM = 0.8, 15


class Notes(NamedTuple):
    trial: Trials  # the plan, without the context
    destination: Destination
    context: Array  # for which that was chosen
    goal: Array | None


class MechanismPlanner:
    """It plans on the latent without its context, which only the cost sees."""

    def __init__(self, problem: Problem, cost: CostFunction, settings: ControlSettings) -> None:
        # The short way round may lead through a stop, so an angle that has them counts as a line.
        self._whole = replace(problem, angles=problem.angles & ~problem.fenced)
        self._cost, self._settings, self._between_stops = cost, settings, problem.between_stops
        self._moving = np.delete(np.arange(len(problem.spread)), problem.context)
        self._problem = self._whole.without_context()
        self._reserve = _RESERVE * np.minimum(np.arange(1, problem.horizon + 2) / _RESERVED_FROM, 1)
        self._survey = Survey(self._problem, settings.seed)
        self._survey.typical_costs(self._given(self._whole.mean[self._whole.context], None))

    def plan(
        self,
        latent: Array,
        bounds: Bounds,
        previous: Plan | None = None,
        reference: Array | None = None,
    ) -> Plan:
        size, context = self._problem.size, latent[self._whole.context]
        latent, age = latent[self._moving[:size]], 0 if previous is None else previous.age + 1
        old = previous.notes if previous is not None and previous.solved else None
        old = old if isinstance(old, Notes) else None
        reference = None if reference is None else self._between_stops(reference)
        goal = None if reference is None else reference[-1]
        with np.errstate(all="ignore"):  # A trial that diverges costs infinity, and loses.
            if fresh := old is None or self._aim_has_moved(old, context, goal):
                destination, chosen_for = self._destination(latent, context, goal), context
            else:
                destination, chosen_for = old.destination, old.context
            costs = self._costs(destination, context, reference)
            descent = Descent(self._problem, costs, destination.scale, latent, bounds)
            trial = self._first_guess(descent, destination, latent, bounds, old)
            trial = self._descend(descent, trial, destination.scale)
            unsettled = trial.costs[0] > _SETTLED * destination.scale
            if unsettled and (age % _SEARCH_EVERY == 0 or (fresh and goal is None)):
                trial = self._search(descent, trial, bounds, age)
        trajectory = self._with_context(trial.trajectories[0], context)
        notes = Notes(trial, destination, chosen_for, goal)
        solved = bool(trial.costs[0] < np.inf)
        return Plan(trajectory, trial.trajectories[0, 0, size:], solved, age, notes)

    def _aim_has_moved(self, old: Notes, context: Array, goal: Array | None) -> bool:
        if goal is None or old.goal is None:
            moves = np.abs(context - old.context) / self._whole.spread[self._whole.context]
            return goal is not old.goal or bool((moves > _MOVED).any())
        return not np.array_equal(goal, old.goal)

    def _destination(self, latent: Array, context: Array, goal: Array | None) -> Destination:
        cost = self._given(context, goal)
        point = self._survey.best_point(cost, latent) if goal is None else goal[self._moving]
        return self._survey.destination(cost, point)

    def _given(self, context: Array, centres: Array | None) -> PointCost:
        """The cost of points without context. `centres` replace a quadratic cost's minimiser."""
        cost, whole = self._cost, self._whole
        if not isinstance(cost, QuadraticCost):
            if centres is not None:
                raise TypeError(f"following a reference needs a QuadraticCost, not {cost!r}")

            def general(points: Array) -> Array:
                flat = self._with_context(points.reshape(-1, points.shape[-1]), context)
                values = cost(flat[:, : whole.size], flat[:, whole.size :])
                return values if points.ndim == 2 else values.reshape(points.shape[:-1])

            return general

        aim = self._between_stops(cost.centre) if centres is None else centres
        angles = np.append(whole.space.angles, np.zeros(len(whole.low), bool))

        def quadratic(points: Array) -> Array:
            offset = short_way(self._with_context(points, context) - aim, angles)
            flat = offset.reshape(-1, len(angles))
            return np.asarray(np.einsum("ij,ij->i", flat @ cost.W, flat).reshape(offset.shape[:-1]))

        return quadratic

    def _costs(self, destination: Destination, context: Array, reference: Array | None) -> Costs:
        """Each step's excess over the destination's, with the charges for inputs and limits."""
        problem, size, soft = self._problem, self._problem.size, self._problem.soft
        if reference is not None:
            reference = window(reference, problem.horizon)
        stage, steady = self._given(context, reference), destination.point[size:]

        def costs(paths: Array) -> Array:
            values = stage(paths) - destination.floor
            pushes = np.square((paths[..., size:] - steady) / problem.spread[size:])
            values += destination.scale * self._reserve * np.vecdot(pushes, pushes)
            values[..., -1] = destination.value(paths[..., -1, :size])
            if soft is not None:
                values += destination.scale * _beyond(paths, soft)
            return values

        return costs

    def _first_guess(
        self,
        descent: Descent,
        destination: Destination,
        latent: Array,
        bounds: Bounds,
        old: Notes | None,
    ) -> Trials:
        """The best of the destination's regulator, the steady input, and the last plan."""
        problem, size, K = self._problem, self._problem.size, destination.regulator.K
        point = destination.point.copy()
        point[:size] = latent - problem.space.difference(latent, point[:size])
        guides = np.tile(point, (2 if old is None else 3, problem.horizon + 1, 1))
        gains = np.tile(K, (len(guides), problem.horizon, 1, 1))
        gains[1], damping = 0.0, np.full(len(guides), FIRST_DAMPING)
        if old is not None:
            path, damping[2] = old.trial.trajectories[0], old.trial.damping[0]
            guides[2, :-1], gains[2, :-1] = path[1:], old.trial.gains[0, 1:]
            guides[2, -2, size:] = destination.action(path[-1, :size])
            guides[1, :, size:] = guides[2, :, size:]
        return descent.follow(guides, gains, damping).best()

    def _descend(self, descent: Descent, trial: Trials, scale: float) -> Trials:
        for _ in range(self._settings.iterations):
            before, trial = trial.costs[0], descent.improve(trial)
            gain = (before - trial.costs[0]) / (abs(trial.costs[0]) + scale)
            if not gain > self._settings.tolerance:
                break
        return trial

    def _search(self, descent: Descent, trial: Trials, bounds: Bounds, age: int) -> Trials:
        """The best random input sequences descend too, and the worse ones drop out on the way."""
        settings, size, path = self._settings, self._problem.size, trial.trajectories[0]
        restarts = 0 if age else settings.restarts
        if not (count := max(settings.samples, restarts)):
            return trial
        rng = np.random.default_rng([settings.seed, age])
        guides = np.zeros((count, *path.shape))
        guides[:, :-1, size:] = switching_inputs(path[:-1, size:], bounds, count, rng)
        rivals = descent.follow(guides, np.zeros((count, *trial.gains.shape[1:])), FIRST_DAMPING)
        for left in _RIVALS:
            rivals = descent.improve(rivals.best(max(left, restarts)))
        return trial.beside(rivals).best()

    def _with_context(self, points: Array, context: Array) -> Array:
        if not len(context):
            return points
        whole = np.empty((*points.shape[:-1], len(self._whole.spread)))
        first, after = self._whole.context[0], self._whole.context[-1] + 1
        whole[..., :first], whole[..., after:] = points[..., :first], points[..., first:]
        whole[..., first:after] = context
        return whole


def _beyond(points: Array, soft: SoftLimits) -> Array | float:
    """The squared excess over the limits, each of which is on one entry."""
    total: Array | float = 0.0
    for row, low, high in zip(soft.rows, soft.low, soft.high, strict=True):
        entry = np.abs(row).argmax()
        values = row[entry] * points[..., entry]
        total += np.square(values - np.minimum(np.maximum(values, low), high))
    return total
