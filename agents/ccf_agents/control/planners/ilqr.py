"""Iterative LQR with limited inputs (Tassa et al., 2014), on a batch of trajectories at once.

Its work grows only in proportion to the horizon, so it affords long ones.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ccf_agents.control.curvature import expand_paths
from ccf_agents.control.problem import Bounds, Problem
from ccf_agents.core.arrays import Array, Index
from ccf_agents.core.compiling import compiled

Costs = Callable[[Array], Array]
"""(..., horizon + 1, size + inputs) -> (..., horizon + 1): each step's, then the cost-to-go."""

_STEP_SIZES = np.array([1.0, 0.5, 0.2, 0.05])
# What the damping is multiplied by after each of those steps, and after none of them gains.
_DAMPING_CHANGES = np.array([0.3, 1.0, 2.0, 5.0, 10.0])
_LEAST_DAMPING, FIRST_DAMPING, _MOST_DAMPING = 1e-3, 0.1, 3.0


class Trials(NamedTuple):
    """Each has the batch as its first axis."""

    trajectories: Array
    gains: Array  # (batch, horizon, inputs, size) the feedback that holds each
    costs: Array  # infinite if the trajectory is not finite
    damping: Array  # in typical steps' costs, per squared half range that an input moves

    def take(self, which: Index | list[int]) -> "Trials":
        return Trials(*(each[which] for each in self))

    def best(self, count: int = 1) -> "Trials":
        return self.take(np.argsort(self.costs, kind="stable")[:count])

    def beside(self, other: "Trials") -> "Trials":
        return Trials(*map(np.concatenate, zip(self, other, strict=True)))


class Descent:
    """Of trajectories from one latent. `scale` is the cost of a typical step."""

    def __init__(
        self, problem: Problem, costs: Costs, scale: float, latent: Array, bounds: Bounds
    ) -> None:
        assert problem.mechanics is not None
        self._problem, self._dynamics = problem, problem.mechanics
        self._costs, self._latent = costs, latent
        self._moves = scale / problem.spread[problem.size :] ** 2
        rate = np.full(len(bounds.low), np.inf) if problem.rate is None else problem.rate
        self._limits = np.array([bounds.low, bounds.high, rate, bounds.last])

    def follow(self, guides: Array, gains: Array, damping: Array | float) -> Trials:
        """Simulate u_k = clip(ū_k + K_k (z_k - z̄_k)), for a batch of guides (z̄, ū)."""
        paths = self._dynamics.simulate(self._latent, guides, gains.swapaxes(0, 1), self._limits)
        totals = self._costs(paths).sum(-1)
        totals[~np.isfinite(totals)] = np.inf
        return Trials(paths, gains, totals, damping + np.zeros(len(paths)))

    def improve(self, trials: Trials) -> Trials:
        """One iteration. A trajectory that no step improves stays, with more damping."""
        problem, size, paths = self._problem, self._problem.size, trials.trajectories
        changes, gains = compiled(backward_pass)(
            problem.jacobian(paths[:, :-1]),
            *expand_paths(problem, self._costs, paths),
            np.ascontiguousarray(paths[:, :-1, size:]),
            self._limits,
            np.outer(trials.damping, self._moves),
        )
        count, sizes = len(paths), len(_STEP_SIZES)
        guides = np.concatenate([paths] * sizes)
        guides[:, :-1, size:] += np.concatenate(np.multiply.outer(_STEP_SIZES, changes))
        tried = self.follow(guides, np.concatenate([gains] * sizes), 0.0)
        costs = np.vstack([tried.costs.reshape(sizes, count), trials.costs])
        chosen = costs.argmin(axis=0)
        paths = np.concatenate([tried.trajectories, paths])[chosen * count + np.arange(count)]
        damping = np.clip(trials.damping * _DAMPING_CHANGES[chosen], _LEAST_DAMPING, _MOST_DAMPING)
        return Trials(paths, gains, costs.min(axis=0), damping)


def backward_pass(
    F: Array, g: Array, W: Array, actions: Array, limits: Array, damping: Array
) -> tuple[Array, Array]:
    """The changes k and gains K of the inputs, δu = k + K δz, for costs 2g'δ + δ'Wδ.

    The cost-to-go is of y = (z, the input before), as an input at its rate limit follows that one.
    The rows of `limits` are low, high, the largest change, and the last input. numba compiles it.
    """
    batch, steps, size, width = F.shape
    inputs = width - size
    changes, gains = np.zeros((batch, steps, inputs)), np.zeros((batch, steps, inputs, size))
    P, p, H, h = (
        np.zeros((width, width)),
        np.zeros(width),
        np.zeros((width, width)),
        np.zeros(width),
    )
    move, product, policy = np.eye(width), np.zeros((width, width)), np.eye(width)
    box, clamped, tied = np.zeros((2, inputs)), np.zeros(inputs), np.zeros((steps, inputs))
    for b in range(batch):
        for i in range(width):
            p[i] = g[b, steps, i]
            for j in range(width):
                P[i, j] = W[b, steps, i, j]
        for t in range(steps - 1, -1, -1):
            k = changes[b, t]
            for i in range(size):
                for j in range(width):
                    move[i, j] = F[b, t, i, j]
            # The cost of δ = (δz, δu) from here on is 2h'δ + δ'Hδ.
            for i in range(width):
                h[i] = g[b, t, i]
                for j in range(width):
                    h[i] += move[j, i] * p[j]
                    total = 0.0
                    for m in range(width):
                        total += P[i, m] * move[m, j]
                    product[i, j] = total
            for i in range(width):
                for j in range(i + 1):
                    total = W[b, t, i, j]
                    for m in range(width):
                        total += move[m, i] * product[m, j]
                    H[i, j] = H[j, i] = total
            for i in range(inputs):
                H[size + i, size + i] += damping[b, i]
                before = actions[b, t - 1, i] if t else limits[3, i]
                box[0, i] = max(limits[0, i], before - limits[2, i]) - actions[b, t, i]
                box[1, i] = min(limits[1, i], before + limits[2, i]) - actions[b, t, i]
                for j in range(width):
                    policy[size + i, j] = 0.0
            # Projected Gauss-Seidel sweeps find k, and the rows of δ = policy δy + (0, k).
            for _ in range(1 if inputs == 1 else 12):
                for i in range(inputs):
                    u, slope = size + i, h[size + i]
                    for j in range(inputs):
                        slope += H[u, size + j] * k[j]
                    wanted = k[i] - slope / H[u, u]
                    k[i] = min(max(wanted, box[0, i]), box[1, i])
                    clamped[i] = k[i] != wanted
                    inside = (
                        limits[0, i] - actions[b, t, i] < k[i] < limits[1, i] - actions[b, t, i]
                    )
                    tied[t, i] = clamped[i] * inside
                    for j in range(width):
                        slope = 0.0
                        for m in range(width):
                            slope += H[u, m] * policy[m, j]
                        policy[u, j] = 0.0 if clamped[i] else policy[u, j] - slope / H[u, u]
                    policy[u, u] += tied[t, i]
            for i in range(width):
                for j in range(inputs):
                    h[i] += H[i, size + j] * k[j]
                for j in range(width):
                    total = 0.0
                    for m in range(width):
                        total += H[i, m] * policy[m, j]
                    product[i, j] = total
            for i in range(width):
                p[i] = 0.0
                for j in range(width):
                    p[i] += policy[j, i] * h[j]
                for j in range(i + 1):
                    total = 0.0
                    for m in range(width):
                        total += policy[m, i] * product[m, j]
                    P[i, j] = P[j, i] = total
            for i in range(inputs):
                for j in range(size):
                    gains[b, t, i, j] = policy[size + i, j]
        # A simulation has no gain on the input before. So one that is tied to it moves as it does.
        for t in range(1, steps):
            for i in range(inputs):
                changes[b, t, i] += tied[t, i] * changes[b, t - 1, i]
    return changes, gains
