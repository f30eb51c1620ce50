"""Where a mechanism had best come to rest, and what it will cost to get there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ccf_agents.control.curvature import expand_paths
from ccf_agents.control.objective import checked_costs
from ccf_agents.control.problem import Problem
from ccf_agents.control.random_draws import typical_points
from ccf_agents.control.riccati import Regulator, stationary_regulator
from ccf_agents.core.arrays import Array, Mask

PointCost = Callable[[Array], Array]
"""(..., size + inputs) -> (...)"""

_TYPICAL, _POSES = 512, 1024
_REACH = 3.0  # In spreads: how far out rests are sought along a line.
_KEPT, _TRIED = 8, 24  # Rests that are refined, and the neighbours of each in a round.
_RADII = 0.1, 0.04, 0.015, 0.005  # Of those rounds, in spreads.
_ADRIFT = 1e-3  # Of a speed's spread, in a step.
_WORTHWHILE = 0.2  # Of the gain at the best of all points, which a rest must offer.
_KNOWN = 1.8  # In spreads: the ends of a range that was covered evenly.
_AS_GOOD = 0.05  # Of the gain. Of rests whose costs differ by less, the nearest is taken.
_FIRMNESS = 1.0  # The least weight of an error of one spread at the rest, in typical steps' costs.
_TRUSTED_STEPS = 3.0
# The charges for a step's worth of missing energy, and of missing potential energy. Without the
# second, an acrobot is more often content to hang and spin its elbow.
_CHARGES = np.array([2.0, 1.0])
_BLUNT = 3.0  # Steps of pumping, within which the charge for energy is rounded off.


def short_way(offset: Array, angles: Mask) -> Array:
    """`LatentSpace.wrap` for angles that are no lags, which is several times as fast."""
    return np.asarray(offset - np.rint(offset / (2 * np.pi)) * (2 * np.pi * angles))


@dataclass(frozen=True, eq=False)
class Destination:
    """A point, and the cost-to-go of a latent.

    Nearby that is the regulator's x'Px, which is compressed as in `TerminalCost`. Further off, it
    grows with the steps that the inputs need to make up the difference in energy.
    """

    problem: Problem
    point: Array
    floor: float  # the cost of a step there
    gain: float  # by how much a typical step costs more
    scale: float  # how much costs vary
    regulator: Regulator
    energy: float
    power: float

    def action(self, latent: Array) -> Array:
        """What the regulator would do, unbounded."""
        return self.point[self.problem.size :] + self.regulator.K @ self._offset(latent)

    def value(self, latent: Array) -> Array:
        mechanics = self.problem.mechanics
        assert mechanics is not None
        offset = self._offset(latent)
        near = np.arcsinh(np.vecdot(offset @ self.regulator.P, offset) / _TRUSTED_STEPS)
        both = np.stack([latent, latent])
        both[1, ..., mechanics.joints : 2 * mechanics.joints] = 0.0
        pumping = np.hypot((mechanics.energy(both) - self.energy) / self.power, _BLUNT) - _BLUNT
        steps = _TRUSTED_STEPS * near + np.tensordot(_CHARGES, pumping, 1)
        return np.asarray(self.gain * steps)

    def _offset(self, latent: Array) -> Array:
        return short_way(latent - self.point[: self.problem.size], self.problem.space.angles)


class Survey:
    """What is known of a mechanism without context before any cost is: its rests and its power."""

    def __init__(self, problem: Problem, seed: int) -> None:
        assert problem.mechanics is not None
        self._problem, self._mechanics, self._seed = problem, problem.mechanics, seed
        size, joints, rng = problem.size, self._mechanics.joints, np.random.default_rng(seed)
        box = np.outer([-np.inf, np.inf], np.ones(size))
        box = (box if problem.soft is None else problem.soft.box)[:, :joints]
        self._free = np.r_[:joints, size : len(problem.spread)]
        self._box = np.hstack([box, [problem.low, problem.high]])
        self._typical = typical_points(problem, _TYPICAL, rng)
        self._typical[:, :joints] = np.clip(self._typical[:, :joints], *box)
        reach = np.where(problem.space.angles, np.pi, _REACH * problem.spread[:size])[:joints]
        low, high = np.clip(problem.mean[:joints] + np.outer([-1, 1], reach), *box)
        poses = rng.uniform(low, high, (_POSES, joints))
        with np.errstate(all="ignore"):
            self._power = self._typical_power()
            rests, still = self._settled(
                np.hstack([poses, np.tile(problem.bounds.last, (_POSES, 1))]), 6
            )
        self._rests = rests[still] if still.any() else self._typical

    def best_point(self, cost: PointCost, latent: Array) -> Array:
        """The cheapest rest, unless the reward is for a motion or a pose that cannot be held."""
        rest, usual = self._cheapest_rest(cost, latent), cost(self._typical)
        rng, spread = np.random.default_rng(self._seed), self._problem.spread
        best, least = self._typical[usual.argmin()], usual.min()
        if (at_rest := cost(rest[None])[0]) <= least:
            return rest
        for radius in _RADII:
            points = best + 3 * radius * spread * rng.normal(size=(_KEPT * _TRIED, len(best)))
            points[:, self._free] = np.clip(points[:, self._free], *self._box)
            if (costs := np.nan_to_num(cost(points), nan=np.inf)).min() < least:
                best, least = points[costs.argmin()], costs.min()
        worthwhile = usual.mean() - at_rest >= _WORTHWHILE * (usual.mean() - least)
        return np.asarray(rest if worthwhile else best)

    def _cheapest_rest(self, cost: PointCost, latent: Array) -> Array:
        """The best few of all rests, each refined by a shrinking random search among its like."""
        problem, rng = self._problem, np.random.default_rng(self._seed)
        best = self._rests[np.argsort(cost(self._rests))[:_KEPT]]
        for radius in _RADII:
            moves = rng.normal(size=(_TRIED, len(best), len(self._free)))
            near = best[:, self._free] + radius * problem.spread[self._free] * moves
            points, still = self._settled(np.concatenate(near), 2)
            points, still = np.vstack([best, points]), np.append(np.ones(len(best), bool), still)
            costs = np.where(still, np.nan_to_num(cost(points), nan=np.inf), np.inf)
            costs = costs.reshape(-1, len(best))
            best = points[costs.argmin(axis=0) * len(best) + np.arange(len(best))]
        costs = costs.min(axis=0)
        good = costs <= costs.min() + _AS_GOOD * abs(cost(self._typical).mean() - costs.min())
        away = problem.space.difference(best[:, : problem.size], latent)
        distances = np.square(away / problem.spread[: problem.size]).sum(axis=1)
        lines = np.flatnonzero(~problem.space.angles[: self._mechanics.joints])
        known = (np.abs(best[:, lines] - problem.mean[lines]) < _KNOWN * problem.spread[lines]).all(
            1
        )
        if (good & known).any():  # A stop that was not found may bar the way to the others.
            good &= known
        return np.asarray(best[np.where(good, distances, np.inf).argmin()])

    def destination(self, cost: PointCost, point: Array) -> Destination:
        problem, size = self._problem, self._problem.size
        typical, floor = self.typical_costs(cost), float(cost(point[None])[0])
        scale = float(typical.mean() - min(typical.min(), floor)) or 1.0
        W = np.nan_to_num(expand_paths(problem, cost, point)[1]) / scale
        W += _FIRMNESS * np.diag(problem.spread**-2 / len(W))
        regulator = stationary_regulator(np.nan_to_num(problem.jacobian(point)), W, problem.spread)
        gain, energy = max(typical.mean() - floor, 0.0), self._mechanics.energy(point[:size])
        return Destination(
            problem, point, floor, gain, scale, regulator, float(energy), self._power
        )

    def typical_costs(self, cost: PointCost) -> Array:
        return checked_costs(cost(self._typical), len(self._typical))

    def _typical_power(self) -> float:
        """The energy that the inputs can add in a step, on average over typical latents."""
        problem, mechanics = self._problem, self._mechanics
        latents, middle = self._typical[:, : problem.size], (problem.low + problem.high) / 2
        energies = []
        for action in np.vstack([middle, middle + np.diag(problem.high - middle)]):
            actions = np.tile(action, (len(latents), 1))
            steady = self._queued(np.hstack([latents, actions]))[:, : problem.size]
            energies.append(mechanics.energy(mechanics.step(steady, actions)))
        added = np.abs(np.array(energies[1:]) - energies[0]).sum(axis=0)
        added = added[np.isfinite(added)]
        return float(np.minimum(added, 10 * np.median(added)).mean()) or np.inf

    def _settled(self, free: Array, iterations: int) -> tuple[Array, Mask]:
        """From (batch, joints + inputs), by the shortest Newton steps: points, and which rest."""
        problem, joints = self._problem, self._mechanics.joints
        speeds, spread = slice(joints, 2 * joints), problem.spread
        points = np.zeros((len(free), len(spread)))
        # A change of an input is one of its past values too.
        along = self._queued(np.eye(len(spread))[self._free]).T * spread[self._free]
        for iteration in range(iterations + 1):
            points[:, self._free] = free = np.clip(free, *self._box)
            points = self._queued(points)
            drift = problem.step(points)[:, speeds] / spread[speeds]
            if iteration < iterations:
                J = problem.jacobian(points)[:, speeds] @ along / spread[speeds, None]
                J = np.nan_to_num(J, posinf=0, neginf=0)
                normal = J @ J.mT
                normal += np.eye(joints) * (1e-9 * normal.max((1, 2), keepdims=True) + 1e-12)
                step = (J.mT @ np.linalg.solve(normal, drift[..., None]))[..., 0]
                free = free - spread[self._free] * np.clip(step, -1, 1)
        return points, np.asarray((np.abs(drift) < _ADRIFT).all(axis=1))

    def _queued(self, points: Array) -> Array:
        """With past inputs that are the present ones."""
        size, memory = self._problem.size, 2 * self._mechanics.joints
        actions = points[:, size:]
        return np.hstack(
            [points[:, :memory], np.tile(actions, 1 + (size - memory) // len(actions.T))]
        )
