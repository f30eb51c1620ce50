"""What a planner is given, and what it returns.

A *point* is w = (latent, action). A *trajectory* is (horizon + 1, size + inputs) points; the
action of its last point is not used.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.core.dynamics import Dynamics
from ccf_agents.core.spaces import wrap

FURTHEST = 1e12  # in spreads; a latent beyond it has no digits left that matter
_REGULARISATION = 1e-10


@dataclass(frozen=True, eq=False)
class SoftLimits:
    """low ≤ rows @ latent ≤ high, at a cost of the squared excess.

    An excess of 1 costs as much as a typical step does, so the rows' size sets the firmness.
    """

    rows: Array  # (limits, size)
    low: Array
    high: Array

    def excess(self, latent: Array) -> Array:
        values = latent @ self.rows.T
        return np.asarray(values - np.clip(values, self.low, self.high))


class Bounds(NamedTuple):
    """The input bounds during one plan, and the input before it, where rate limits start."""

    low: Array
    high: Array
    last: Array

    def clip(self, action: Array, last: Array, rate: Array | None) -> Array:
        """The allowed action nearest to `action`, one step after `last`."""
        if rate is not None:
            action = np.minimum(np.maximum(action, last - rate), last + rate)
        return np.minimum(np.maximum(action, self.low), self.high)


@dataclass(frozen=True, eq=False)
class Problem:
    """A plant and its limits. True and learned plants are described alike."""

    dynamics: Dynamics
    low: Array  # (inputs,)
    high: Array  # (inputs,)
    mean: Array  # (size,) a typical latent
    covariance: Array  # (size, size) of typical latents; sets the scale of every tolerance
    horizon: int = 20
    angles: NDArray[np.bool_] | None = None  # (size,)
    rate: Array | None = None  # (inputs,) the largest change in one step
    soft: SoftLimits | None = None

    @cached_property
    def size(self) -> int:
        return len(self.mean)

    @cached_property
    def periodic(self) -> bool:
        return self.angles is not None and bool(self.angles.any())

    @cached_property
    def bounds(self) -> Bounds:
        """The bounds at the start of an episode, before which the input is as near 0 as it gets."""
        return Bounds(self.low, self.high, np.clip(0.0, self.low, self.high))

    @cached_property
    def spread(self) -> Array:
        """(size + inputs,) how far each coordinate of a point typically moves."""
        latent = np.sqrt(np.maximum(np.diag(self.covariance), 0.0))
        spread = np.concatenate([latent, (self.high - self.low) / 2])
        return np.where(np.isfinite(spread) & (spread > 0), spread, 1.0)

    def cost_scale(self, W: Array) -> float:
        """The cost of a typical step under the weights W."""
        return float(np.diag(W) @ self.spread**2) or 1.0

    def definite(self, W: Array) -> Array:
        """W made positive definite, so that no mode and no input is free of charge."""
        return W + np.diag(_REGULARISATION * self.cost_scale(W) / self.spread**2)

    def step(self, point: Array) -> Array:
        return self.dynamics.step(point[..., : self.size], point[..., self.size :])

    def drift(self, point: Array) -> Array:
        """step(z, u) - z: zero at an equilibrium."""
        return self.offset(self.step(point), point[..., : self.size])

    def jacobian(self, point: Array) -> Array:
        """[A B]: (..., size + inputs) -> (..., size, size + inputs)."""
        parts = self.dynamics.linearize(point[..., : self.size], point[..., self.size :])
        return np.concatenate(parts, axis=-1)

    def offset(self, point: Array, origin: Array) -> Array:
        """point - origin, for points or latents, with angles taken the short way round.

        An angle's lags turn with it; wrapped one by one, they would show a jump in speed.
        """
        offset = point - origin
        if self.periodic:
            angles, newest = self._lags
            leading = offset[..., newest]
            offset[..., angles] = wrap(leading) + wrap(offset[..., angles] - leading)
        return offset

    def split_angles(self, latent: Array) -> tuple[Array, Array]:
        """The newest value of each angle, and the latent with its angles measured from those."""
        if not self.periodic:
            return latent[..., :0], latent
        angles, newest = self._lags
        rest = latent.copy()
        rest[..., angles] = wrap(latent[..., angles] - latent[..., newest])
        return latent[..., angles[angles == newest]], rest

    @cached_property
    def _lags(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The angles' indices, and for each the angle that it is a lag of (or itself)."""
        assert self.angles is not None
        angles = np.flatnonzero(self.angles)
        rows = self.jacobian(np.concatenate([self.mean, self.bounds.last]))
        source = np.arange(self.size)
        for index in angles:
            copied = np.flatnonzero(np.abs(rows[index]) > 1e-6)
            if len(copied) == 1 and copied[0] in angles:
                source[index] = copied[0]
        newest = angles
        for _ in angles:
            newest = source[newest]
        return angles, newest


class Plan(NamedTuple):
    trajectory: Array
    action: Array  # the first, within the limits
    solved: bool
    age: int = 0  # how many plans of this episode came before


class Planner(Protocol):
    def plan(
        self,
        latent: Array,
        bounds: Bounds,
        previous: Plan | None = None,
        reference: Array | None = None,
    ) -> Plan:
        """The best trajectory from `latent`, given the last step's plan as a warm start.

        `reference` is (steps, size + inputs): the points that replace a quadratic cost's
        minimiser from now on. The last one is held.
        """


def window(reference: Array, horizon: int) -> Array:
    """The next horizon + 1 points of a reference whose last point is held."""
    return reference.take(np.arange(horizon + 1), axis=0, mode="clip")
