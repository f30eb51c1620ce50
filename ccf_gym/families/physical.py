"""Mechanical plants, drawn as what they are. Their parameters are in SI units."""

from dataclasses import replace

import numpy as np

from ccf_gym import checks
from ccf_gym.arrays import Array
from ccf_gym.options import Options
from ccf_gym.scenes.carts import CartScene
from ccf_gym.scenes.orbit import OrbitScene
from ccf_gym.systems.affine import DuffingSystem
from ccf_gym.systems.canonical import canonical_matrices, to_canonical
from ccf_gym.systems.linear import LinearSystem, reached_covariance, sample_exactly
from ccf_gym.systems.mechanics import chain_equations, docking_equations
from ccf_gym.systems.trials import measured_covariance
from ccf_gym.task import EPISODE_STEPS, Task, regulation, spread_of
from ccf_gym.world import World

RANGE = 3.0  # the spreads at which a picture has used tanh(1) = 76% of its room
FLYBY_STEPS = 16
FLYBY_LEAD = 6  # steps that a coasting body takes to come near its target
FLYBY_MISS = 8.0  # how far from it that may be, in units of F dt² / m
FLYBY_SPEED = 3.0  # and how fast, in steps of full force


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


def duffing(
    options: Options,
    mass: float = 1.0,
    stiffness: float = 2.0,
    hardening: float = 2.0,
    damping: float = 0.1,
    force: float = 3.0,
    dt: float = 0.25,
) -> World:
    """m q'' = -k q - β q³ - c q' + F u by semi-implicit Euler, with z = (q - dt v, q)."""
    checks.positive(mass=mass, stiffness=stiffness, force=force, dt=dt)
    checks.number("hardening", hardening)
    checks.number("damping", damping)
    system = DuffingSystem(stiffness / mass, hardening / mass, damping / mass, force / mass, dt)
    to_physical = np.array([[0, 1], [-1 / dt, 1 / dt]])
    covariance = measured_covariance(system, EPISODE_STEPS, remedy="Lower dt or force")
    scene = CartScene(_readout(to_physical, covariance), 1, options.view == "state")
    task = regulation(covariance, system.inputs, measured=to_physical)
    return World(system, task, scene, dt, to_physical, positions=1)


def rigid_body(options: Options, mass: float = 1.0, force: float = 1.0, dt: float = 0.1) -> World:
    """q' = q + dt v, v' = v + dt F u / m: the paper's equation 4, with z = (q, q + dt v) / unit.

    The unit of length is F dt² / m, which makes the input's gain one.
    """
    checks.positive(mass=mass, force=force, dt=dt)
    system = LinearSystem(*canonical_matrices([[-1, 2]], [1], (2,)), (2,))
    unit = force * dt**2 / mass
    to_physical = unit * np.array([[1, 0], [-1 / dt, 1 / dt]])
    task, covariance = _flyby(system, to_physical, unit, dt)
    scene = CartScene(_readout(to_physical, covariance), 0, options.view == "state")
    return World(system, task, scene, dt, to_physical, positions=1)


def docking(
    options: Options,
    mass: float = 500.0,
    force: float = 0.5,
    mean_motion: float = 1.13e-3,
    dt: float = 60.0,
) -> World:
    """A chaser near a target in a circular orbit, with radial and along-track thrust."""
    checks.positive(mass=mass, force=force, mean_motion=mean_motion, dt=dt)
    system, to_physical = _sampled(*docking_equations(mean_motion, force / mass), dt)
    task, covariance = _flyby(system, to_physical, force * dt**2 / mass, dt)
    scene = OrbitScene(_readout(to_physical, covariance), options.view == "state")
    return World(system, task, scene, dt, to_physical, positions=2)


def _flyby(system: LinearSystem, to_physical: Array, unit: float, dt: float) -> tuple[Task, Array]:
    """The task of a body that would coast past its target, and its states' covariance.

    Nothing holds such a body back: the longer random inputs push it, the more its position
    dwarfs its velocity, and the closer to collinear its coordinates are. So episodes are short.
    """
    reach = np.repeat([FLYBY_MISS * unit, FLYBY_SPEED * unit / dt], system.size // 2)
    closest = np.linalg.solve(to_physical, np.diag(reach))
    start = np.linalg.matrix_power(system.A, -FLYBY_LEAD) @ closest
    task = regulation(closest @ closest.T / 3, system.inputs, measured=to_physical)
    coasting = [np.linalg.matrix_power(system.A, t) @ start for t in range(FLYBY_STEPS + 1)]
    covariances = [
        factor @ factor.T / 3 + reached_covariance(system.A, system.B, t)
        for t, factor in enumerate(coasting)
    ]
    covariance = np.mean(covariances, axis=0)
    return replace(task, start=start, spread=spread_of(covariance), steps=FLYBY_STEPS), covariance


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
