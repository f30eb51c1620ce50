"""Mechanical plants, drawn as what they are. Their parameters are in SI units."""

import numpy as np

from ccf_gym import checks
from ccf_gym.arrays import Array
from ccf_gym.options import Options
from ccf_gym.scenes.carts import CartScene
from ccf_gym.systems.canonical import to_canonical
from ccf_gym.systems.linear import LinearSystem, reached_covariance, sample_exactly
from ccf_gym.systems.mechanics import chain_equations
from ccf_gym.task import EPISODE_STEPS, regulation, spread_of
from ccf_gym.world import World

RANGE = 3.0  # the spreads at which a picture has used tanh(1) = 76% of its room


def mass_spring(
    options: Options,
    mass: float = 1.0,
    stiffness: float = 16.0,
    damping: float = 0.2,
    force: float = 4.0,
    dt: float = 0.1,
) -> World:
    """m q'' = -k q - c q' + F u, sampled exactly."""
    return chain(options, 1, 1, mass, stiffness, damping, force, dt)


def chain(
    options: Options,
    masses: int,
    inputs: int,
    mass: float = 1.0,
    stiffness: float = 16.0,
    damping: float = 0.1,
    force: float = 4.0,
    dt: float = 0.25,
) -> World:
    """Masses between two walls, sampled exactly. Inputs drive all, the first, or both ends."""
    checks.positive(mass=mass, stiffness=stiffness, force=force, dt=dt)
    checks.number("damping", damping)
    driven = _driven_masses(masses, inputs)
    equations = chain_equations(masses, driven, mass, stiffness, damping, force)
    system, to_physical = _sampled(*equations, dt)
    covariance = reached_covariance(system.A, system.B, EPISODE_STEPS)
    links = masses + 1 if masses > 1 else 1
    scene = CartScene(_readout(to_physical, covariance), links, options.view == "state")
    task = regulation(covariance, inputs, measured=to_physical)
    return World(system, task, scene, dt, to_physical, positions=masses)


def _driven_masses(masses: int, inputs: int) -> list[int]:
    checks.integer("masses", masses, 1, 4)
    layouts = {1: [0], 2: [0, masses - 1]} if masses % 2 == 0 else {1: [0]}
    layouts[masses] = list(range(masses))
    checks.one_of(f"inputs, for {masses} masses,", inputs, layouts)
    return layouts[inputs]


def _sampled(A: Array, B: Array, dt: float) -> tuple[LinearSystem, Array]:
    """A continuous plant in canonical form, and the matrix that leads back to its own state."""
    form = to_canonical(*sample_exactly(A, B, dt))
    return LinearSystem(form.A, form.B, form.orders), np.asarray(np.linalg.inv(form.T), np.float64)


def _readout(to_physical: Array, covariance: Array) -> Array:
    """The physical state over its range, with one range for positions and one for velocities."""
    spreads = spread_of(to_physical @ covariance @ to_physical.T).reshape(2, -1)
    return np.asarray(
        to_physical / np.repeat(RANGE * spreads.max(axis=1), spreads.shape[1])[:, None]
    )
