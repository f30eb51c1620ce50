"""The paper's random linear plants, stable and unstable, shown as discs."""

from dataclasses import replace
from itertools import product

import numpy as np

from ccf_gym import checks
from ccf_gym.arrays import Array
from ccf_gym.options import Options
from ccf_gym.scenes.discs import DiscScene
from ccf_gym.systems.linear import (
    LinearSystem,
    draw_linear,
    lqr_gain,
    stationary_covariance,
    with_radius,
)
from ccf_gym.task import Task, principal_ratio, regulation
from ccf_gym.world import World

STABLE_RADIUS = 0.99
LEAST_PRINCIPAL_RATIO = 0.06
UNSTABLE_LIMIT = 16.0  # the state's cost at 4 spreads from the goal


def linear(options: Options, order: int, inputs: int) -> World:
    """Coefficients as the paper draws them, with the poles scaled to a radius of 0.99."""
    system, covariance = _draw_stable(options.system_seed, order, inputs, LEAST_PRINCIPAL_RATIO)
    task = regulation(covariance, inputs)
    return World(system, task, disc_scene(options, task.spread))


def unstable(options: Options, radius: float = 1.05) -> World:
    """A linear n3d2 plant with its poles scaled to `radius`; spreads are those at radius 0.99."""
    checks.number("radius", radius, 1, 1.5)
    # Growth along one mode halves the ratio and widens the states, so both get more room.
    stable, covariance = _draw_stable(options.system_seed, 3, 2, least_ratio=0.14)
    system = with_radius(stable, radius)
    task = replace(regulation(covariance, system.inputs), limit=UNSTABLE_LIMIT)
    return World(system, _with_safe_starts(system, task), disc_scene(options, 1.5 * task.spread))


def disc_scene(options: Options, spread: Array) -> DiscScene:
    return DiscScene(spread, np.random.default_rng([options.system_seed, 1]))


def _with_safe_starts(system: LinearSystem, task: Task) -> Task:
    """The task with its starts shrunk until bounded inputs recover from each, with room to spare.

    The states from which a linear plant can be saved form a convex set, so it is enough that
    clipped LQR saves it from the corners of the starts, moved out by half.
    """
    gain = lqr_gain(system.A, system.B, task.Q, task.R)
    corners = 1.5 * np.array(list(product([-1, 1], repeat=system.size))) @ task.start.T
    scale = 1.0
    while not _recovers(system, task, gain, scale * corners):
        scale *= 0.9
    return replace(task, start=scale * task.start)


def _recovers(system: LinearSystem, task: Task, gain: Array, states: Array) -> bool:
    for _ in range(2 * task.steps):
        states = system.step(states, np.clip(-states @ gain.T, -1, 1))
        if task.state_cost(states).max() > task.limit:
            return False
    return bool(task.state_cost(states).max() < 1e-4)


def _draw_stable(
    seed: int, order: int, inputs: int, least_ratio: float
) -> tuple[LinearSystem, Array]:
    """The seed's first plant whose coordinates are not nearly collinear, and their covariance."""
    checks.integer("order", order, 1, 4)
    checks.integer("inputs", inputs, 1, 3)
    rng = np.random.default_rng(seed)
    while True:
        system = with_radius(draw_linear(order, inputs, rng), STABLE_RADIUS)
        covariance = stationary_covariance(system)
        if principal_ratio(covariance) >= least_ratio:
            return system, covariance
