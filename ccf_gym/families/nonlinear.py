"""The paper's affine nonlinear plants, drawn until one makes a worthwhile control problem."""

from functools import lru_cache

import numpy as np

from ccf_gym import checks
from ccf_gym.arrays import Array
from ccf_gym.families.abstract import LEAST_PRINCIPAL_RATIO, disc_scene
from ccf_gym.options import Options
from ccf_gym.systems.linear import draw_linear, stationary_covariance, with_radius
from ccf_gym.systems.neural import NeuralSystem
from ccf_gym.systems.trials import excite, roll_out, second_moment, unexplained_share
from ccf_gym.task import Task, principal_ratio, regulation, spread_of
from ccf_gym.world import World

BASE_RADIUS = 0.9
LEAST_UNEXPLAINED = 0.13
LEAST_UNEXPLAINED_FIRST_ORDER = 0.05  # Theorem 3.4's bounds leave these plants less room
LEAST_IDLE_RATIO = 3.8
WIDEST = 5.5  # spreads from zero; much further out, the discs hardly move
TRIAL_EPISODES = 64


def nonlinear(options: Options, order: int, inputs: int) -> World:
    """The seed's first `NeuralSystem` that is clearly nonlinear, and needs and allows control."""
    checks.integer("order", order, 1, 4)
    checks.integer("inputs", inputs, 1, 3)
    attempt = _first_worthwhile(options.system_seed, order, inputs)
    rng = np.random.default_rng([options.system_seed, 3, attempt])
    system, task, _ = _draw(order, inputs, rng)
    return World(system, task, disc_scene(options, task.spread))


@lru_cache(maxsize=256)
def _first_worthwhile(seed: int, order: int, inputs: int) -> int:
    """Which of the seed's draws to use. Only the number is cached, so envs share no arrays."""
    least_unexplained = LEAST_UNEXPLAINED if order > 1 else LEAST_UNEXPLAINED_FIRST_ORDER
    attempt = 0
    while True:
        rng = np.random.default_rng([seed, 3, attempt])
        system, task, unexplained = _draw(order, inputs, rng)
        if (
            unexplained >= least_unexplained
            and principal_ratio(task.start @ task.start.T) >= LEAST_PRINCIPAL_RATIO
            and _stays_in_view(system, task, rng)
            and _control_pays(system, task, rng)
        ):
            return attempt
        attempt += 1


def _draw(order: int, inputs: int, rng: np.random.Generator) -> tuple[NeuralSystem, Task, float]:
    """A plant, its task, and the share of its input rows that a linear model leaves."""
    base = with_radius(draw_linear(order, inputs, rng), BASE_RADIUS)
    spread = spread_of(stationary_covariance(base))
    if order > 1:
        system = NeuralSystem(base, spread, 1.4 / np.sqrt(inputs * (order - 1)), 0.5, rng)
    else:
        # A lone a_1 has no neighbour to offset its swing, so the gain must bend more, and sooner.
        system = NeuralSystem(base, 0.4 * spread, 1.4, 0.85, rng)
    states, actions = excite(system, TRIAL_EPISODES, 40, rng)
    states, actions = states[:, 10:], actions[:, 10:]
    task = regulation(second_moment(states), inputs)
    return system, task, unexplained_share(system, states, actions)


def _starts(task: Task, rng: np.random.Generator) -> Array:
    return rng.uniform(-1, 1, (2 * TRIAL_EPISODES, len(task.start))) @ task.start.T


def _stays_in_view(system: NeuralSystem, task: Task, rng: np.random.Generator) -> bool:
    def random(states: Array) -> Array:
        return rng.uniform(-1, 1, (len(states), system.inputs))

    states, _ = roll_out(system, _starts(task, rng), random, task.steps)
    return bool(np.abs(states / task.spread).max() <= WIDEST)


def _control_pays(system: NeuralSystem, task: Task, rng: np.random.Generator) -> bool:
    """Whether cancelling the drift, as far as the bounds allow, stops it and beats idling."""

    def cancel(states: Array) -> Array:
        drift, gain = system.terms(states)
        return -drift / gain

    starts = _starts(task, rng)
    states, actions = roll_out(system, starts, cancel, task.steps)
    idle, no_actions = roll_out(system, starts, lambda _: 0 * actions[:, 0], task.steps)
    ratio = task.cost(idle[:, :-1], no_actions).sum() / task.cost(states[:, :-1], actions).sum()
    return bool(task.state_cost(states[:, -1]).max() < 1e-4 and ratio >= LEAST_IDLE_RATIO)
