"""The objective, relaxed until it has a closed form.

Replace a·f(x) in each input row by a free function k(x) of the same features φ(x). For a chain
of order n the objective becomes linear least squares in f₁, ..., fₙ and k:

    Σⱼ w (fⱼ(x') - fⱼ₊₁(x))² + (fₙ(x') - k(x) - u)².

When frames show positions only, it is (f(x') - k₁(x) - k₂(the x before) - ... - c·past u - u)².
Both have the true solution among their zeros, and neither has local minima.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from ccf_agents.core.arrays import Array
from ccf_agents.model.draft import Draft
from ccf_agents.model.windows import Index, thin

SHIFT_WEIGHT = 5.0
RIDGES: tuple[float, ...] = (1e-10, 1e-8, 1e-6, 1e-4)  # Shares of the largest variance.
CHUNK = 4000


class Solution(NamedTuple):
    weights: Array
    """(features + 1, outputs): f, with the bias last. For chains, the k follow as more columns."""
    loss: float
    """On held-out transitions. It is about 1 if nothing was learned."""


@dataclass(frozen=True, eq=False)
class Relaxation:
    """The problem on any `features` of the draft's frames; `strength` is their natural variance."""

    draft: Draft
    features: NDArray[Any]
    strength: Array
    shift_weight: float = SHIFT_WEIGHT

    def best(self, reweightings: int = 0) -> Solution:
        """Solve at the ridge that held-out data prefers; reweighting tames outlying frames."""
        weights, ridges, results = np.ones((len(self.training), 1)), RIDGES, []
        for left in range(reweightings, -1, -1):
            gram = self.gram(weights)
            maps = [self.solve(gram, ridge) for ridge in ridges]
            losses = [robust_loss(self.squares(self.held_out, each)) for each in maps]
            chosen = int(np.argmin(losses))
            results.append(Solution(self._functions(maps[chosen]), losses[chosen]))
            if left:
                squares, ridges = self.squares(self.training, maps[chosen]), (ridges[chosen],)
                weights = (1 + squares[:, None] / (np.median(squares) + 1e-300)) ** -0.25
        return min(results, key=lambda solution: solution.loss)

    def least_loss(self) -> float:
        """On the training transitions: how much of them these features can explain at all."""
        maps = self.solve(self.gram(np.ones((len(self.training), 1))), RIDGES[0])
        return robust_loss(self.squares(self.training, maps))

    @cached_property
    def training(self) -> Index:
        return self.draft.data.training.windows(self.draft.layout.history + 1)

    @cached_property
    def held_out(self) -> Index:
        return self.draft.data.held_out.windows(self.draft.layout.history + 1)

    @property
    def _width(self) -> int:
        return int(self.features.shape[1]) + 1

    def design(self, windows: Index) -> Iterator[Array]:
        """Weighted rows in chunks: φ of each frame, newest first, then inputs, the applied last."""
        layout, sizes = self.draft.layout, self.draft.weights(windows)
        for at in range(0, len(windows), CHUNK):
            part = windows[at : at + CHUNK]
            frames = part[:, ::-1][:, : max(layout.lags, 1) + 1]
            seen = np.concatenate([self.features[frames], np.ones((*frames.shape, 1))], -1)
            inputs = self.draft.data.inputs[part[:, : layout.history + 1 - layout.delay]]
            columns = np.hstack([seen.reshape(len(part), -1), inputs.reshape(len(part), -1)])
            yield columns * sizes[at : at + CHUNK]

    def gram(self, weights: Array) -> Array:
        total: Any = 0.0
        for number, rows in enumerate(self.design(self.training)):
            rows *= weights[number * CHUNK : (number + 1) * CHUNK]
            total = total + rows.T @ rows
        return np.asarray(total / np.square(weights).sum())

    def solve(self, gram: Array, ridge: float) -> Array:
        """The matrix that takes `design` to the residuals, one column for each output."""
        layout = self.draft.layout
        if not layout.lags:
            chains = {order: self.chains(gram, ridge, order) for order in set(layout.orders)}
            return np.hstack([chains[n][..., i] for i, n in enumerate(layout.orders)])
        free = len(gram) - layout.inputs
        ridges = np.tile(self._penalty(gram, ridge), layout.lags + 1)
        normal = gram[:free, :free] + np.diag(np.pad(ridges, (0, free - len(ridges)), "edge"))
        return np.vstack([_solve(normal, gram[:free, free:]), -np.eye(layout.inputs)])

    def chains(self, gram: Array, ridge: float, order: int) -> Array:
        """(columns, order, inputs): the residuals of every input's chain, were it this long."""
        p, inputs = self._width, self.draft.layout.inputs
        normal = np.diag(np.tile(self._penalty(gram, ridge), order + 1))
        for row in range(order):  # Row j has fⱼ on the new frame and fⱼ₊₁ on the old.
            both = slice(row * p, (row + 2) * p)
            normal[both, both] += gram[: 2 * p, : 2 * p] * (
                self.shift_weight if row < order - 1 else 1
            )
        target = np.zeros((len(normal), inputs))
        target[-2 * p :] = gram[: 2 * p, 2 * p :]
        signs = (-1.0) ** np.arange(order - 1, -2, -1)  # The rows were sums, not differences.
        f = _solve(normal, target).reshape(order + 1, p, inputs) * signs[:, None, None]
        maps = np.zeros((order, len(gram), inputs))
        maps[:, :p], maps[:, p : 2 * p], maps[-1, 2 * p :] = f[:-1], -f[1:], -np.eye(inputs)
        return maps.transpose(1, 0, 2)

    def squares(self, windows: Index, maps: Array) -> Array:
        layout = self.draft.layout
        weights = np.full(maps.shape[1], 1.0 if layout.lags else self.shift_weight)
        weights[np.arange(layout.inputs) if layout.lags else layout.rows] = 1
        parts = [(rows @ maps) ** 2 @ weights for rows in self.design(windows)]
        return np.asarray(np.concatenate(parts) / layout.inputs)

    def _penalty(self, gram: Array, ridge: float) -> Array:
        return penalty(gram, self.strength, ridge)

    def _functions(self, maps: Array) -> Array:
        """The functions behind `maps`, each chain moved so that its input row is centred."""
        layout, p = self.draft.layout, self._width
        mean = np.append(self.features[thin(self.training[:, -1], 5000)].mean(0), 1)
        if layout.lags:
            return np.asarray(maps[:p] - np.outer(np.eye(p)[-1], mean @ maps[:p]))
        levels = mean @ maps[:p, layout.rows]
        functions = np.hstack([maps[:p], -maps[p : 2 * p, layout.rows]])
        functions[-1] -= np.append(levels[layout.chain_of], levels)
        return functions


def penalty(gram: Array, strength: Array, ridge: float) -> Array:
    """A ridge on features of these natural variances, then none on the bias."""
    rounding = 1e-12 * gram.diagonal()[: len(strength) + 1].max()
    return np.asarray(np.append(ridge / strength, 0) + rounding)


def robust_loss(squares: Array) -> float:
    """The squared mean of the residuals' sizes: a few wild frames move it little."""
    return float(np.sqrt(squares).mean() ** 2)


def _solve(normal: Array, target: Array) -> Array:
    factor = cho_factor(normal, overwrite_a=True, check_finite=False)
    return np.asarray(cho_solve(factor, target, check_finite=False))
