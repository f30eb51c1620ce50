"""Worlds around a user's own plant, shown as discs."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ccf_gym import checks
from ccf_gym.arrays import Array
from ccf_gym.families.abstract import disc_scene
from ccf_gym.options import Options
from ccf_gym.systems import LinearSystem, System
from ccf_gym.systems.affine import FunctionSystem
from ccf_gym.systems.canonical import checked_pair, is_coupled, to_canonical
from ccf_gym.systems.linear import reached_covariance, sample_exactly, spectral_radius
from ccf_gym.systems.trials import measured_covariance
from ccf_gym.task import INPUT_WEIGHT, Task, regulation, spread_of
from ccf_gym.world import World

REACH_STEPS = 15  # default starts are as wide as this many random inputs take the plant


def matrices(
    options: Options,
    A: ArrayLike,
    B: ArrayLike,
    dt: float | None = None,
    continuous: bool = False,
    Q: ArrayLike | None = None,
    R: ArrayLike | None = None,
    start: ArrayLike | None = None,
) -> World:
    """See `ccf_gym.from_matrices`."""
    a, b = checked_pair(A, B)
    if dt is not None:
        checks.positive(dt=dt)
    if continuous:
        if dt is None:
            raise ValueError("continuous=True needs dt, the seconds per step; got dt=None")
        a, b = sample_exactly(a, b, dt)
    form = to_canonical(a, b)
    system, to_own = LinearSystem(form.A, form.B, form.orders), np.linalg.inv(form.T).astype(float)
    _warn_if_outside_theorems(system, np.zeros((1, system.size)))
    if start is None:
        task = _reachable_starts(a, b, form.T)
    else:
        task = _box_starts(start, system.inputs, form.T)
    task = _with_costs(task, Q, R, to_own)
    return World(system, task, disc_scene(options, task.spread), dt, to_own)


def functions(
    options: Options,
    drift: Callable[[Array], ArrayLike],
    gain: Callable[[Array], ArrayLike],
    orders: Sequence[int],
    dt: float | None = None,
    Q: ArrayLike | None = None,
    R: ArrayLike | None = None,
    start: ArrayLike | None = None,
) -> World:
    """See `ccf_gym.from_functions`."""
    if dt is not None:
        checks.positive(dt=dt)
    system = _checked_functions(drift, gain, orders)
    identity = np.eye(system.size)
    if start is None:
        steps = max(REACH_STEPS, 2 * system.size)
        covariance = measured_covariance(system, steps, remedy="Pass start= to set its scale")
        task = regulation(covariance, system.inputs)
    else:
        task = _box_starts(start, system.inputs, identity)
    task = _with_costs(task, Q, R, identity)
    probes = np.random.default_rng(0).uniform(-1, 1, (8, system.size)) @ task.start.T
    _warn_if_outside_theorems(system, probes)
    return World(system, task, disc_scene(options, task.spread), dt)


def _checked_functions(
    drift: Callable[[Array], ArrayLike], gain: Callable[[Array], ArrayLike], orders: Sequence[int]
) -> FunctionSystem:
    if np.ndim(orders) != 1 or len(orders) == 0:
        raise TypeError(f"orders must be one chain length per input, as in (2,); got {orders!r}")
    for order in orders:
        checks.integer("each of orders", order, 1)
    for name, function in (("drift", drift), ("gain", gain)):
        if not callable(function):
            raise TypeError(f"{name} must be a function of the state; got {function!r}")
    system = FunctionSystem(drift, gain, orders)
    drift_at_zero, gain_at_zero = system.terms(np.zeros(system.size))
    checks.finite_array("drift at the zero state", drift_at_zero)
    if not checks.finite_array("gain at the zero state", gain_at_zero).all():
        raise ValueError(f"gain must not be zero; got {gain_at_zero} at the zero state")
    return system


def _reachable_starts(A: Array, B: Array, T: Array) -> Task:
    calmed = A / max(1.0, spectral_radius(A))  # so that an unstable plant's growth is left out
    covariance = reached_covariance(calmed, B, max(REACH_STEPS, 2 * len(A)))
    # Not Cholesky's factor: a finely sampled plant's covariance is singular to rounding.
    variances, axes = np.linalg.eigh(covariance)
    start = axes * np.sqrt(3 * np.maximum(variances, 0)) @ axes.T
    return _task_in_own_coordinates(start, B.shape[1], T)


def _box_starts(start: ArrayLike, inputs: int, T: Array) -> Task:
    half_widths = checks.finite_array("start", start, (), (len(T),))
    if (half_widths <= 0).any():
        raise ValueError(f"start must hold half-widths greater than 0; got {start!r}")
    return _task_in_own_coordinates(half_widths * np.eye(len(T)), inputs, T)


def _task_in_own_coordinates(start: Array, inputs: int, T: Array) -> Task:
    """Starts at x = start @ ξ, and the mean square of x over its spread, where z = T x."""
    scaled = np.linalg.inv(T) / spread_of(start @ start.T / 3)[:, None]
    return Task(
        Q=scaled.T @ scaled / len(T),
        R=INPUT_WEIGHT * np.eye(inputs),
        start=T @ start,
        spread=spread_of(T @ start @ start.T @ T.T / 3),
    )


def _with_costs(task: Task, Q: ArrayLike | None, R: ArrayLike | None, to_own: Array) -> Task:
    if Q is not None:
        own = to_own.T @ _weight("Q", Q, len(task.Q)) @ to_own
        # Keep the limit as far out as it is under the default cost, whose mean at the start is 1.
        mean_cost = float(np.trace(task.start.T @ own @ task.start)) / 3
        task = replace(task, Q=own, limit=task.limit * max(mean_cost, 1.0))
    return task if R is None else replace(task, R=_weight("R", R, len(task.R)))


def _weight(name: str, value: ArrayLike, size: int) -> Array:
    """A positive semidefinite matrix, from itself, its diagonal or a number."""
    weight = checks.finite_array(name, value, (size, size), (size,), ())
    weight = (weight + weight.T) / 2 if weight.ndim == 2 else weight * np.eye(size)
    if np.linalg.eigvalsh(weight)[0] < -1e-12 * np.abs(weight).max():
        raise ValueError(f"{name} must be positive semidefinite; got {value!r}")
    return weight


def _warn_if_outside_theorems(system: System, probes: Array) -> None:
    if len(set(system.orders)) == 1:
        return
    jacobians = system.linearize(probes, np.ones((len(probes), system.inputs)))
    if any(is_coupled(A, B, system.orders) for A, B in zip(*jacobians, strict=True)):
        warnings.warn(
            f"This plant has coupled chains of unequal lengths {system.orders}. It runs, but it is "
            "outside the identifiability theorems: a learned model may not recover its state.",
            stacklevel=2,
        )
