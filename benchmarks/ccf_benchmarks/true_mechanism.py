"""A mechanism of the suite as planners take it: the learner's terms, with their true values."""

from dataclasses import replace
from itertools import combinations, combinations_with_replacement

import numpy as np

from ccf_agents.control.problem import Problem, SoftLimits
from ccf_agents.core.arrays import Array
from ccf_agents.model.dynamics.lagrangian import Function, Part, Shape, Term
from ccf_agents.model.dynamics.mechanism import MOST_SUBSTEPS, Mechanism, MechanismLayout
from ccf_agents.model.units import in_units
from ccf_gym.systems.linkage import Linkage

_BUMPER_MARGIN = 0.02  # Of a slide's travel. Passing it by this much costs a typical step.


def per_step(system: Linkage) -> Array:
    """(size,) the factors from the state to the latent, whose speeds are changes per step."""
    return np.where(np.arange(system.size) < system.positions, 1.0, system.dt)


def mechanism_problem(
    system: Linkage, low: Array, high: Array, spread: Array, horizon: int
) -> Problem:
    """Bumpers are soft limits, as a learned model's stops are."""
    width, travel = system.size + system.inputs, np.array([link.travel for link in system.links])
    dynamics = in_units(as_mechanism(system), np.zeros(width), np.ones(width))
    bounded, soft = np.flatnonzero(np.isfinite(travel)), None
    if len(bounded):
        rows = np.eye(system.size)[bounded] / (_BUMPER_MARGIN * travel[bounded, None])
        soft = SoftLimits(rows, *np.outer([-1, 1], np.full(len(bounded), 1 / _BUMPER_MARGIN)))
    angles = np.isin(np.arange(system.size), np.flatnonzero(system.hinges))
    covariance = np.diag((spread * per_step(system)) ** 2)
    return Problem(dynamics, low, high, 0 * spread, covariance, horizon, angles, soft=soft)


def as_mechanism(system: Linkage) -> Mechanism:
    """Exact for hinges on at most one level slide: M and V are then sums of sinusoids."""
    joints, dt = system.joints, system.dt
    poses = np.random.default_rng(0).uniform(-np.pi, np.pi, (100, joints))
    functions, basis = _sinusoids(system, poses)
    inertia, constant = system.inertia(poses), functions[0]
    samples = {
        (Part.INERTIA, i, j): inertia[:, i, j]
        for i, j in combinations_with_replacement(range(joints), 2)
    } | {(Part.POTENTIAL, 0, 0): dt**2 * system.potential(poses)}
    terms = {
        Term(part, row, column, function): float(value)
        for (part, row, column), values in samples.items()
        for function, value in zip(functions, np.linalg.lstsq(basis, values)[0], strict=True)
        if abs(value) > 1e-10 * np.abs(inertia).max()
    }
    driven = [i for i, link in enumerate(system.links) if link.drive]
    for i, link in enumerate(system.links):
        terms[Term(Part.DAMPING, i, i, constant)] = dt * link.damping
        if i in driven:
            terms[Term(Part.GAIN, i, driven.index(i), constant)] = dt**2 * link.drive
    layout = MechanismLayout(
        orders=(2 * joints // system.inputs,) * system.inputs,
        outputs=system.positions,
        angles=tuple(np.flatnonzero(system.hinges).tolist()),
        context=system.positions - joints,
    )
    free = Mechanism.free_masses(layout, np.zeros(system.inputs))
    return replace(free.with_terms(terms), substeps=min(2 * system.substeps, MOST_SUBSTEPS))


def _sinusoids(system: Linkage, poses: Array) -> tuple[list[Function], Array]:
    """1, and the cosine and sine of each run of hinges; and their values at the poses."""
    hinges = np.flatnonzero(system.hinges)
    runs = [hinges[i:j] for i, j in combinations(range(len(hinges) + 1), 2)]
    sums = np.array([np.isin(range(system.joints), run) for run in runs], dtype=int)
    functions = [Function(shape, tuple(k)) for shape in (Shape.COSINE, Shape.SINE) for k in sums]
    basis = np.hstack([np.ones((len(poses), 1)), np.cos(poses @ sums.T), np.sin(poses @ sums.T)])
    return [Function(Shape.POWER, (0,) * system.joints), *functions], basis
