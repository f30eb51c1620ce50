"""A start without integration: the coefficients that best balance the forces on measured paths.

The equations are linear in their coefficients θ: R(q, v, a, u) θ = 0. Speeds and accelerations are
differences, and R is averaged over a few frames, which removes most of their noise. For left-over
forces of covariance Σ, the likelihood asks for the least

    ½ mean |R θ|²_Σ + ½ log det Σ - mean log det M(q)

That is convex in θ, so it needs no first guess, and it keeps every mass positive.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ccf_agents.core.arrays import Array, Index, thin
from ccf_agents.core.regression import robust_weights, solve_ridge
from ccf_agents.model.dynamics.lagrangian import Equations
from ccf_agents.model.joints.elements import Element, Group, tied
from ccf_agents.model.joints.shooting import anywhere

_POSES = 40
_UNSEEN = 0.02  # The weight of poses at which M need only stay positive.
_ROUNDS, _NEWTON_STEPS = 10, 12
_SETTLED = 2e-3


class Balance(NamedTuple):
    cost: float
    """The logarithm of the left-over accelerations' volume."""
    values: dict[Element, float]


@dataclass(frozen=True, eq=False)
class Paths:
    positions: Array
    """(frames, joints), with angles unwrapped."""
    inputs: Array
    """(frames, inputs), from the one that exerts no force."""
    frames: Index
    """(windows, width): those that are averaged. Each has both its neighbours."""
    angles: tuple[int, ...]
    lag: float = 0.0
    """Steps by which inputs act later than if they were held through their own step."""

    def balanced(self, groups: Sequence[Group]) -> Balance:
        """The first elements must be masses, one for each joint."""
        elements, size = [each for group in groups for each in group], self.positions.shape[1]
        terms, ties = tied(elements)
        equations, (averaging, motion) = Equations(terms, self.inputs.shape[1]), self._motion
        forces = averaging @ equations.regressors(*motion).reshape(len(motion[0]), -1)
        forces = forces.reshape(-1, size, len(terms)) @ ties.T
        seen = motion[0][thin(np.arange(len(motion[0])), _POSES)]
        poses = np.vstack([seen, anywhere(seen, self.angles)])
        masses = equations.matrices(equations.tables(ties), poses)[..., :size]
        shares = np.repeat([1.0, _UNSEEN], len(seen)) / (len(seen) * (1 + _UNSEEN))
        cost, values = _likeliest(forces, masses, shares)
        return Balance(cost, dict(zip(elements, (values / values[0]).tolist(), strict=True)))

    @cached_property
    def _motion(self) -> tuple[csr_array, tuple[Array, Array, Array, Array]]:
        """The matrix that averages frames, and their q, v, a and u."""
        (count, width), (at, which) = self.frames.shape, np.unique(self.frames, return_inverse=True)
        rows = np.repeat(np.arange(count), width)
        averaging = csr_array((np.tile(kernel(width), count), (rows, which.ravel())))
        before, q, after = (self.positions[at + k] for k in (-1, 0, 1))
        age, older = divmod(self.lag + 0.5, 1)
        u = (1 - older) * self.inputs[at - int(age)] + older * self.inputs[at - int(age) - 1]
        return averaging, (q, (after - before) / 2, after - 2 * q + before, u)


def kernel(width: int) -> Array:
    return np.hanning(width + 2)[1:-1] * 2 / (width + 1)


def _likeliest(forces: Array, masses: Array, shares: Array) -> tuple[float, Array]:
    """By turns θ, and then Σ and weights under which collisions count for little.

    `forces` are (windows, joints, elements), and `masses` (elements, poses, joints, joints).
    """
    count, size, unknowns = forces.shape
    values, weights, cost = 1.0 * (np.arange(unknowns) < size), np.ones(count), np.inf
    for _ in range(_ROUNDS):
        left = forces @ values
        spread = (left.T * weights) @ left / weights.sum()
        root = np.linalg.cholesky(spread + np.diag(1e-6 * spread.diagonal() + 1e-30))
        white = np.linalg.inv(root) @ forces
        squares = np.square(white @ values).sum(1)
        weights = robust_weights(squares, 3, power=1)
        volume = np.log(root.diagonal()).sum() - shares @ _log_determinants(values, masses)
        before, cost = cost, float(volume + size / 2 * np.log(squares + np.median(squares)).mean())
        if abs(before - cost) < _SETTLED:
            break
        rows = (white * np.sqrt(weights / (weights @ squares) * size)[:, None, None]).reshape(
            -1, unknowns
        )
        values = _newton(rows.T @ rows, masses, shares, values)
    return cost, values


def _newton(gram: Array, masses: Array, shares: Array, values: Array) -> Array:
    """Minimise ½ θ' gram θ - Σ shares log det M."""

    def objective(trial: Array) -> float:
        return float(trial @ gram @ trial / 2 - shares @ _log_determinants(trial, masses))

    for _ in range(_NEWTON_STEPS):
        ratios = np.linalg.inv(np.tensordot(values, masses, 1)) @ masses
        slopes = gram @ values - np.trace(ratios, axis1=-2, axis2=-1) @ shares
        curvature = (ratios * shares[:, None, None]).reshape(len(values), -1)
        curvature = gram + curvature @ ratios.mT.reshape(len(values), -1).T
        step, now = solve_ridge(curvature, slopes, 1e-8 * curvature.diagonal()), objective(values)
        trials = (values - step / 2**halvings for halvings in range(12))
        values = next((trial for trial in trials if objective(trial) < now), values)
        if step @ slopes < _SETTLED:
            break
    return values


def _log_determinants(values: Array, masses: Array) -> Array:
    """Of M at each pose; -∞ if one is not positive definite."""
    try:
        roots = np.linalg.cholesky(np.tensordot(values, masses, 1))
    except np.linalg.LinAlgError:
        return np.full(masses.shape[1], -np.inf)
    return np.asarray(2 * np.log(roots.diagonal(axis1=-2, axis2=-1)).sum(1))
