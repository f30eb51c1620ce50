"""Continuous-time equations of motion, dx/dt = A x + B u, with x = (positions, velocities)."""

from collections.abc import Sequence

import numpy as np

from ccf_gym.arrays import Array


def chain_equations(
    masses: int, driven: Sequence[int], mass: float, stiffness: float, damping: float, force: float
) -> tuple[Array, Array]:
    """Equal masses in a row, m q'' = -L (k q + c q') + F u, with a link between neighbours.

    A link is a spring beside a damper. Each end of the row is linked to a wall, except that a
    lone mass has one link.
    """
    L = (2 if masses > 1 else 1) * np.eye(masses) - np.eye(masses, k=1) - np.eye(masses, k=-1)
    pushes = force * np.eye(masses)[:, list(driven)]
    return _second_order(-stiffness / mass * L, -damping / mass * L, pushes / mass)


def docking_equations(mean_motion: float, acceleration: float) -> tuple[Array, Array]:
    """In-plane Clohessy-Wiltshire motion, with x radial (outwards) and y along the track.

    x'' = 3 n² x + 2 n y' + a u1,    y'' = -2 n x' + a u2
    """
    n = mean_motion
    coriolis = np.array([[0, 2 * n], [-2 * n, 0]])
    return _second_order(np.diag([3 * n**2, 0]), coriolis, acceleration * np.eye(2))


def _second_order(by_position: Array, by_velocity: Array, by_input: Array) -> tuple[Array, Array]:
    count = len(by_position)
    A = np.block([[np.zeros((count, count)), np.eye(count)], [by_position, by_velocity]])
    return A, np.vstack([np.zeros_like(by_input), by_input])
