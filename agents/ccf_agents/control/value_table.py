"""A coarse cost-to-go over all latents that a plant reaches, by fitted value iteration.

A horizon of 20 steps cannot see that climbing away from the target may pay later. This can.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ccf_agents.control.problem import Problem
from ccf_agents.control.random_draws import switching_inputs, typical_points
from ccf_agents.core.arrays import Array

_STARTS = 3000
_ROOMY = 12, 3  # latents and inputs; beyond them there are fewer starts, or neighbours take minutes
_SNAPSHOTS = 5  # nodes per start, one move apart
_MOVE = 4  # steps for which an input is held; long moves are blurred less by interpolation
_SWEEPS = 30
_NEIGHBOURS = 6
_REACH = 8.0  # in spreads; the model is not believed further out


class ValueTable:
    """Nodes sampled from the model's own motion, and where a few held inputs take each.

    Values are averages over the nearest nodes, so the iteration cannot diverge.
    """

    def __init__(self, problem: Problem, P: Array, seed: int) -> None:
        """Directions are told apart as much as the cost-to-go x'Px depends on them."""
        self._problem = problem
        with np.errstate(all="ignore"):
            nodes = self._sample_nodes(np.random.default_rng(seed))
            self._root = _metric_root(P, problem.space.split(nodes)[1])
            self._tree = KDTree(self._embed(nodes))
            levels = _input_levels(problem)
            self._paths = self._hold(np.tile(nodes, (len(levels), 1, 1)), levels[:, None])
            nearest, shares = self._neighbours(self._paths[-1, ..., : problem.size])
        starts = np.arange(0, shares.size + 1, _NEIGHBOURS)
        self._moves = csr_array(
            (shares.ravel(), nearest.ravel(), starts), (len(starts) - 1, len(nodes))
        )

    def solve(self, stage: Callable[[Array], Array], target: Array) -> Callable[[Array], Array]:
        """V(z) = min_u Σ stage + V(z after the move), as the excess over V(target)."""
        with np.errstate(all="ignore"):
            costs = stage(self._paths[:-1]).sum(axis=0)
        costs = np.where(np.isfinite(costs), costs, costs[np.isfinite(costs)].max(initial=0.0))
        values = np.zeros(costs.shape[1])
        for _ in range(_SWEEPS):
            values = (costs + (self._moves @ values).reshape(costs.shape)).min(axis=0)
        values = np.maximum(values - values[self._neighbours(target)[0]].max(), 0.0)

        def value(latent: Array) -> Array:
            nearest, shares = self._neighbours(latent)
            return np.asarray(np.vecdot(values[nearest], shares))

        return value

    def _sample_nodes(self, rng: np.random.Generator) -> Array:
        problem = self._problem
        share = np.minimum(np.divide(_ROOMY, (problem.size, len(problem.bounds.last))), 1).prod()
        count = max(round(_STARTS * share**2), 100)
        latents = [typical_points(problem, count, rng)[:, : problem.size]]
        idle = np.tile(problem.bounds.last, (_SNAPSHOTS - 1, 1))
        for actions in switching_inputs(idle, problem.bounds, count, rng).swapaxes(0, 1):
            latents.append(self._hold(latents[-1], actions)[-1, :, : problem.size])
        nodes = np.concatenate(latents)
        distance = problem.space.difference(nodes, problem.mean) / problem.spread[: problem.size]
        near = np.abs(distance).max(axis=1) < _REACH
        near[:count] = True
        return np.asarray(nodes[near])

    def _hold(self, latents: Array, actions: Array) -> Array:
        """(move + 1, ..., size + inputs): the points passed while the actions are held."""
        size = self._problem.size
        path = np.empty((_MOVE + 1, *latents.shape[:-1], size + actions.shape[-1]))
        path[0, ..., :size], path[..., size:] = latents, actions
        for k in range(_MOVE):
            path[k + 1, ..., :size] = self._problem.step(path[k])
        return path

    def _embed(self, latent: Array) -> Array:
        angles, rest = self._problem.space.split(latent)
        parts = [np.sqrt(2) * np.cos(angles), np.sqrt(2) * np.sin(angles), rest @ self._root]
        embedded = np.concatenate(parts, axis=-1)
        return np.where(np.abs(embedded) < 1e9, embedded, 1e9)

    def _neighbours(self, latent: Array) -> tuple[NDArray[np.intp], Array]:
        """The nearest nodes and their shares, which fall to zero as a node stops being one."""
        distances, nearest = self._tree.query(self._embed(latent), _NEIGHBOURS + 1)
        shares = (1 - distances[..., :-1] / (distances[..., -1:] + 1e-12)) ** 2 + 1e-12
        return nearest[..., :-1], shares / shares.sum(axis=-1, keepdims=True)


def _metric_root(P: Array, samples: Array) -> Array:
    """A square root of P, scaled so that the samples' widest spread under it is 1."""
    curvatures, axes = np.linalg.eigh(P)
    root = axes * np.sqrt(np.maximum(curvatures, 0.0))
    widest = np.linalg.norm((samples - samples.mean(axis=0)) @ root, 2) / np.sqrt(len(samples))
    return np.asarray(root / (widest or 1.0))


def _input_levels(problem: Problem) -> Array:
    """The neutral input, and each input alone at either bound."""
    low, high, neutral = problem.bounds
    return np.vstack([neutral, neutral + np.diag(low - neutral), neutral + np.diag(high - neutral)])
