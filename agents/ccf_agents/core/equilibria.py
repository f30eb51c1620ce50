"""Where a plant can be held still: step(z, u) = z. A *point* is w = (latent, action)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from ccf_agents.core.arrays import Array, Mask
from ccf_agents.core.dynamics import Dynamics
from ccf_agents.core.spaces import LatentSpace

Expansion = Callable[[Array], tuple[Array, Array]]
"""At a point w, the g and W of cost(w + δ) ≈ cost(w) + 2g'δ + δ'Wδ."""

_FIRMNESS = 1e6  # weight of the drift's residual against the cost's
_DAMPING = 1e-8
_ITERATIONS = 40
_REACH = 2.0  # the longest step, in spreads; it shrinks, so that the iteration cannot cycle
_TOLERANCE = 1e-5
_ADRIFT = 1e-3  # a point that drifts more, in spreads per step, is no equilibrium
# A direction that returns by less than this share a step, towards a rest more than this many
# spreads away, is an integrator that was not estimated exactly.
_SLOW, _FAR = 1e-2, 5.0


@dataclass(frozen=True, eq=False)
class Equilibria:
    """The equilibria of a plant with low ≤ action ≤ high. Equal bounds fix an input."""

    dynamics: Dynamics
    space: LatentSpace
    spread: Array  # (size + inputs,) the unit of each coordinate of a point
    low: Array
    high: Array

    def drift(self, point: Array) -> Array:
        """step(z, u) - z: zero at an equilibrium."""
        latent, action = self._split(point)
        return self.space.difference(self.dynamics.step(latent, action), latent)

    def contains(self, point: Array) -> Mask:
        return np.asarray((np.abs(self._scaled_drift(point)) < _ADRIFT).all(axis=-1))

    def cheapest(self, expansion: Expansion, start: Array, *, exact: bool = False) -> Array:
        """A local minimiser of a cost among them; if there are none, the point that drifts least.

        `exact` promises linear dynamics and a quadratic cost, for which one full step is enough.
        """
        return self._iterate(
            lambda point: self._gauss_newton(point, *expansion(point), *self._constraint(point)),
            start,
            exact,
        )

    def nearest(self, start: Array) -> Array:
        """The one that the shortest Newton steps lead to. Integrators stay where they start."""
        distance = np.zeros_like(start), np.diag(self.spread**-2)

        def step(point: Array) -> Array:
            drift, J = self._constraint(point)
            left, slopes, _ = np.linalg.svd(J[:, self._free], full_matrices=False)
            kept = left[:, (slopes > _SLOW) | (np.abs(drift @ left) < _FAR * slopes)]
            return self._gauss_newton(point, *distance, drift @ kept, kept.T @ J)

        # The rest of a linear plant may be any way off, and one full step reaches it.
        leap = start + step(start)
        return self._iterate(step, leap if self._is_straight(start, leap) else start, False)

    def _iterate(self, step: Callable[[Array], Array], start: Array, exact: bool) -> Array:
        latent, action = self._split(start)
        point = np.concatenate([latent, np.clip(action, self.low, self.high)])
        for iteration in range(_ITERATIONS):
            change = step(point)
            length = float(np.abs(change / self.spread).max())
            reach = _REACH * 0.9**iteration
            point = point + change * (reach / max(length, reach))
            if length < (reach if exact else _TOLERANCE):
                break
        return point

    def _gauss_newton(self, point: Array, g: Array, W: Array, drift: Array, J: Array) -> Array:
        """Minimise |W^½ δ + W^-½ g|² + firmness² |drift + Jδ|², in units of the spread."""
        spread, free = self.spread, self._free
        scale = float(np.diag(W) @ spread**2) or 1.0
        curvatures, axes = np.linalg.eigh(W * np.outer(spread, spread) / scale)
        roots = np.sqrt(np.maximum(curvatures, _DAMPING))
        rows = np.vstack([roots[:, None] * axes.T, _FIRMNESS * J])[:, free]
        values = np.concatenate([(g * spread / scale) @ axes / roots, _FIRMNESS * drift])
        unbounded = np.full(len(point) - len(self.low), np.inf)
        low = ((np.concatenate([-unbounded, self.low]) - point) / spread)[free]
        high = ((np.concatenate([unbounded, self.high]) - point) / spread)[free]
        change = np.zeros_like(point)
        change[free] = np.linalg.lstsq(rows, -values, rcond=-1)[0]
        if (change[free] < low).any() or (change[free] > high).any():
            change[free] = lsq_linear(rows, -values, (low, high), method="bvls").x
        return change * spread

    def _constraint(self, point: Array) -> tuple[Array, Array]:
        """The drift and its Jacobian, in spreads. Where they are not finite, they ask nothing."""
        F = np.hstack(self.dynamics.linearize(*self._split(point)))
        J = (F - np.eye(*F.shape)) * self.spread / self.spread[: len(F), None]
        drift = self._scaled_drift(point)
        usable = np.isfinite(drift) & np.isfinite(J).all(axis=1)
        return np.where(usable, drift, 0.0), np.where(usable[:, None], J, 0.0)

    def _is_straight(self, first: Array, second: Array) -> bool:
        return np.allclose(self._constraint(first)[1], self._constraint(second)[1], atol=_ADRIFT)

    def _scaled_drift(self, point: Array) -> Array:
        drift = self.drift(point)
        return drift / self.spread[: drift.shape[-1]]

    def _split(self, point: Array) -> tuple[Array, Array]:
        size = len(self.spread) - len(self.low)
        return point[..., :size], point[..., size:]

    @property
    def _free(self) -> Mask:
        return np.append(np.ones(len(self.spread) - len(self.low), bool), self.low < self.high)


def settle(
    dynamics: Dynamics, space: LatentSpace, start: Array, action: Array, spread: Array
) -> Array:
    """The latent near `start` that stays put under `action`, in every direction that has a rest.

    Along a direction in which the plant rests anywhere (the paper's Remark 1) or nowhere, it stays
    at `start`. `spread` is the latent's.
    """
    return _under(dynamics, space, action, spread).nearest(np.append(start, action))[: len(start)]


def rest(
    dynamics: Dynamics, space: LatentSpace, start: Array, action: Array, spread: Array
) -> Array | None:
    """What `settle` finds, or None if the plant drifts from there."""
    latent = settle(dynamics, space, start, action, spread)
    still = _under(dynamics, space, action, spread).contains(np.append(latent, action))
    return latent if still else None


def _under(dynamics: Dynamics, space: LatentSpace, action: Array, spread: Array) -> Equilibria:
    return Equilibria(dynamics, space, np.append(spread, np.ones(len(action))), action, action)
