"""The agent about one operating point, as fixed matrices: what is exported, and has margins.

Everything is an affine function of one vector, s = [latent, disturbance, past inputs, goal, 1].
Its entries are deviations from the operating point in spreads, so that single precision will do.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ccf_agents.control.curvature import expand
from ccf_agents.control.estimator import Estimator
from ccf_agents.control.latency import Latency
from ccf_agents.control.objective import general_objective, quadratic_objective
from ccf_agents.control.planners.qp import QPPlanner
from ccf_agents.control.problem import Bounds, Problem
from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import CostFunction, QuadraticCost
from ccf_agents.core.dynamics import LinearDynamics, Sensor

_SCHEDULED = 16  # First frames with a filter gain of their own. Later ones take the settled gain.


@dataclass(frozen=True, eq=False)
class LinearController:
    predict: Array  # s to the [latent, disturbance] that the next frame should show
    expect: Array  # s to the outputs
    gains: Array  # (frames, size + inputs, outputs); the last is held
    prior: Array  # [latent, disturbance] before the first frame
    doubts: list[Array]  # for each first frame, the changes of the latent to average the plan over
    plan: Array  # s to each limited quantity, at the optimum without limits; the input comes first
    coupling: Array  # how the optimum moves those quantities when one is forced
    limits: Array  # (2, quantities) low and high
    goal: Array  # the first one; empty if the aim is a cost
    depth: int  # of past inputs, newest first
    outputs: tuple[Array, Array]  # origin and unit
    inputs: tuple[Array, Array]

    @property
    def past(self) -> slice:
        """Where s has the past inputs."""
        return slice(len(self.prior), len(self.prior) + self.depth * len(self.inputs[0]))


def linear_controller(
    problem: Problem,
    sensor: Sensor,
    spread: Array,
    cost: CostFunction,
    goal: Array | None,
    latency: Latency,
    *,
    disturbed: bool,
) -> LinearController:
    """`spread` is the outputs'. A `goal` is a point, and replaces a quadratic cost's minimiser."""
    problem, cost, point = _linearized(problem, cost, goal)
    size, unit = problem.size, problem.spread
    inputs, shown = len(unit) - size, sensor.observe(point[:size], point[size:])
    C = np.hstack([sensor.C, sensor.D])
    steady = np.empty((len(unit), 0)) if goal is None else _steady(problem, C / spread[:, None])
    planner = QPPlanner(problem, cost)
    edges = np.cumsum([size, inputs, latency.depth * inputs])

    def parts(s: Array) -> tuple[Array, Array, list[Array], Array]:
        latent, disturbance, sent, aim = np.split(s, edges)
        return (
            point[:size] + unit[:size] * latent,
            unit[size:] * disturbance,
            list(point[size:] + unit[size:] * sent.reshape(-1, inputs)),
            cost.centre if goal is None else point + steady @ aim,
        )

    def predict(s: Array) -> Array:
        latent, disturbance, sent, _ = parts(s)
        following = problem.dynamics.step(latent, latency.shown(sent) + disturbance)
        return np.concatenate([following - point[:size], disturbance]) / unit

    def expect(s: Array) -> Array:
        latent, disturbance, sent, _ = parts(s)
        return (sensor.observe(latent, latency.shown(sent) + disturbance) - shown) / spread

    def plan(s: Array) -> Array:
        latent, disturbance, sent, reference = parts(s)
        best = planner.unlimited(
            latency.present(problem, latent, disturbance, sent), reference[None]
        )
        best[:, size:] -= disturbance + point[size:]
        return planner.programme.limited(best, sent[0] - point[size:])

    estimator = Estimator(problem, sensor, disturbed=disturbed)
    first, settled = estimator.schedule(_SCHEDULED)
    doubts = [estimator.doubts(each.belief, 1 + k) / unit[:size] for k, each in enumerate(first)]
    width, rows = edges[-1] + steady.shape[1], planner.programme.constraints()[0]
    bounds = Bounds(*(each - point[size:] for each in problem.bounds))
    return LinearController(
        predict=_affine(predict, width),
        expect=_affine(expect, width),
        gains=np.array([each.gain.T * spread / unit[:, None] for each in (*first, settled)]),
        prior=np.append(sensor.prior_mean - point[:size], np.zeros(inputs)) / unit,
        doubts=[each for each in doubts if len(each)],
        plan=_affine(plan, width),
        coupling=rows @ rows.T,
        limits=problem.limits(bounds),
        goal=np.zeros(steady.shape[1]),
        depth=latency.depth,
        outputs=(shown, spread),
        inputs=(point[size:], unit[size:]),
    )


def _linearized(
    problem: Problem, cost: CostFunction, goal: Array | None
) -> tuple[Problem, QuadraticCost, Array]:
    """Linear dynamics and a quadratic cost about the point where the agent would come to rest."""
    size = problem.size
    if isinstance(cost, QuadraticCost):
        aim = cost.centre if goal is None else goal
        point = quadratic_objective(problem, cost, aim[None]).terminal.point
    else:
        point = general_objective(problem, cost, 0).terminal.point
        W = expand(problem, cost, point[None])[1][0]
        Q, R, N = W[:size, :size], W[size:, size:], W[:size, size:]
        cost = QuadraticCost(Q, R, N=N, latent=point[:size], action=point[size:])
    F = problem.jacobian(point)
    dynamics = LinearDynamics(F[:, :size], F[:, size:], problem.step(point) - F @ point)
    return replace(problem, dynamics=dynamics, angles=False), cost, point


def _steady(problem: Problem, C: Array) -> Array:
    """From a change of the goal's outputs to that of the equilibrium which shows it best."""
    unit, size = problem.spread, problem.size
    F = problem.jacobian(np.zeros(len(unit)))
    drift = (F - np.eye(*F.shape)) * unit / unit[:size, None]
    still = np.linalg.svd(drift)[2][size:].T * unit[:, None]
    return np.asarray(still @ np.linalg.pinv(C @ still, rtol=1e-6))


def _affine(function: Callable[[Array], Array], width: int) -> Array:
    """M such that function(s) = M [s, 1]."""
    constant = function(np.zeros(width))
    return np.column_stack([*(function(axis) - constant for axis in np.eye(width)), constant])
