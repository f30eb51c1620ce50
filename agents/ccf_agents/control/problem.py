"""What a planner is given: a plant and its limits.

A *point* is w = (latent, action). A *trajectory* is (horizon + 1, size + inputs) points; the
action of its last point is not used.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ccf_agents.core.arrays import Array, Index, Mask
from ccf_agents.core.dynamics import (
    CompilableDynamics,
    CompiledDynamics,
    Dynamics,
    Mechanics,
    latent_space,
)
from ccf_agents.core.equilibria import Equilibria
from ccf_agents.core.spaces import LatentSpace, wrap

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

    @cached_property
    def box(self) -> Array:
        """(2, size) the low and high of each entry, if each row limits one."""
        box = np.outer([-np.inf, np.inf], np.ones(self.rows.shape[1]))
        entries = np.abs(self.rows).argmax(axis=1)
        slopes = self.rows[np.arange(len(entries)), entries]
        box[:, entries] = np.sort(np.array([self.low, self.high]) / slopes, axis=0)
        return box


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
    angles: Mask | bool = False  # (size,)
    rate: Array | None = None  # (inputs,) the largest change in one step
    soft: SoftLimits | None = None

    @cached_property
    def size(self) -> int:
        return len(self.mean)

    @cached_property
    def space(self) -> LatentSpace:
        """Of latents. It serves points too, whose actions it leaves alone."""
        return latent_space(self.dynamics, self.angles, self.mean, self.bounds.last)

    @cached_property
    def equilibria(self) -> Equilibria:
        return Equilibria(self.dynamics, self.space, self.spread, self.low, self.high)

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

    @cached_property
    def compiled(self) -> CompiledDynamics | None:
        return self.dynamics.compiled() if isinstance(self.dynamics, CompilableDynamics) else None

    @cached_property
    def mechanics(self) -> Mechanics | None:
        found = self.compiled or self.dynamics
        return found if isinstance(found, Mechanics) else None

    @cached_property
    def context(self) -> Index:
        """The entries of the latent that are constant through an episode."""
        if (mechanics := self.mechanics) is None:
            return np.arange(0)
        return mechanics.joints + np.arange(mechanics.context)

    @cached_property
    def fenced(self) -> Mask:
        """A mechanism's angles whose limits are under a turn apart: they cannot go round."""
        if self.mechanics is None or self.soft is None:
            return np.zeros(self.size, bool)
        return np.asarray(self.angles & (np.ptp(self.soft.box, axis=0) < 2 * np.pi))

    def between_stops(self, points: Array) -> Array:
        """The same poses, with those angles in the turn that their limits are in."""
        if self.soft is None or not self.fenced.any():
            return points
        angles, points = np.flatnonzero(self.fenced), points.copy()
        middle = self.soft.box[:, angles].mean(axis=0)
        points[..., angles] = middle + wrap(points[..., angles] - middle)
        return points

    def without_context(self) -> "Problem":
        """A mechanism's problem on the other entries. Limits on the context alone are dropped."""
        assert self.mechanics is not None
        kept, soft = np.delete(np.arange(self.size), self.context), self.soft
        if soft is not None:
            moved = soft.rows[:, kept].any(axis=1)
            soft = SoftLimits(soft.rows[np.ix_(moved, kept)], soft.low[moved], soft.high[moved])
        return replace(
            self,
            dynamics=self.mechanics.without_context(),
            mean=self.mean[kept],
            covariance=self.covariance[np.ix_(kept, kept)],
            angles=np.broadcast_to(self.angles, self.size)[kept],
            soft=soft if soft is not None and len(soft.rows) else None,
        )

    @cached_property
    def quick(self) -> "Problem":
        """The same with compiled dynamics, where there are any: for what is done at every step."""
        return self if self.compiled is None else replace(self, dynamics=self.compiled)

    def limits(self, bounds: Bounds) -> Array:
        """(2, quantities): the low and high of all that a plan limits, each in its unit."""
        fixed, order = self._other_limits
        return np.concatenate([bounds.low, bounds.high, fixed])[order] / self.limit_units

    @cached_property
    def _other_limits(self) -> tuple[Array, Index]:
        """Those of rates and latents; and where each of `limits` is, among the bounds and these."""
        pairs = [(self.low, self.high)]
        if self.rate is not None:
            pairs.append((-self.rate, self.rate))
        if self.soft is not None:
            pairs.append((self.soft.low, self.soft.high))
        ends = np.cumsum([2 * len(low) for low, _ in pairs])
        blocks = np.split(np.arange(ends[-1]), ends[:-1])
        order = np.hstack([np.tile(block.reshape(2, -1), self.horizon) for block in blocks])
        return np.concatenate([np.ravel(pair) for pair in pairs])[ends[0] :], order

    @cached_property
    def limit_units(self) -> Array:
        """The scale of each quantity that a plan limits: inputs, their rates, then latents."""
        blocks = 1 if self.rate is None else 2
        inputs = np.tile(self.spread[self.size :], blocks * self.horizon)
        soft = 0 if self.soft is None else len(self.soft.rows) * self.horizon
        return np.concatenate([inputs, np.ones(soft)])

    def cost_scale(self, W: Array) -> float:
        """The cost of a typical step under the weights W."""
        return float(np.diag(W) @ self.spread**2) or 1.0

    def definite(self, W: Array) -> Array:
        """W made positive definite, so that no mode and no input is free of charge."""
        return W + np.diag(_REGULARISATION * self.cost_scale(W) / self.spread**2)

    def step(self, point: Array) -> Array:
        return self.dynamics.step(point[..., : self.size], point[..., self.size :])

    def jacobian(self, point: Array) -> Array:
        """[A B]: (..., size + inputs) -> (..., size, size + inputs)."""
        parts = self.dynamics.linearize(point[..., : self.size], point[..., self.size :])
        return np.concatenate(parts, axis=-1)
