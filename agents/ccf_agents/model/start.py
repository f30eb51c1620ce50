"""The closed-form start.

Replace a·f(x) in each input row by a free function k(x) of the same features φ(x). For a chain
of order n the objective becomes linear least squares in f₁, ..., fₙ and k:

    Σⱼ w (fⱼ(x') - fⱼ₊₁(x))² + (fₙ(x') - k(x) - u)².

When frames show positions only, it is (f(x') - k₁(x) - k₂(the x before) - ... - c·past u - u)².
Both have the true solution among their zeros, and neither has local minima.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from ccf_agents.model.layout import Layout, Parameters
from ccf_agents.model.windows import Experience, Index, thin
from ccf_agents.statespace import Array

SHIFT_WEIGHT = 3.0
RIDGES = (1e-10, 1e-8, 1e-6, 1e-4)  # As shares of the largest component's variance.
CHUNK = 4000


class Start(NamedTuple):
    encoder: Parameters
    loss: float
    """On held-out transitions. It is about 1 if nothing was learned."""
    ridge: float


@dataclass(frozen=True, eq=False)
class Relaxation:
    """The least-squares problem. Columns are φ of each frame, newest first, then past inputs."""

    data: Experience
    features: NDArray[Any]
    strength: Array
    layout: Layout

    def best(self, ridges: tuple[float, ...] = RIDGES, reweightings: int = 0) -> Start:
        """Solve at the ridge that held-out data prefers; reweighting tames outlying frames."""
        training = self.data.training.windows(self.layout.history + 1)
        held_out = self.data.held_out.windows(self.layout.history + 1)
        weights, results = np.ones(len(training)), []
        for left in range(reweightings, -1, -1):
            gram = self.gram(training, weights)
            maps = [self.solve(gram, ridge) for ridge in ridges]
            losses = [robust_loss(self._squares(held_out, each)) for each in maps]
            chosen = int(np.argmin(losses))
            results.append(Start(self._encoder(maps[chosen]), losses[chosen], ridges[chosen]))
            if left:
                squares = self._squares(training, maps[chosen])
                weights = 1 / np.sqrt(1 + squares / (np.median(squares) + 1e-300))
        return min(results, key=lambda start: start.loss)

    @property
    def _width(self) -> int:
        return int(self.features.shape[1]) + 1

    def design(self, windows: Index) -> Array:
        """The columns, with the applied input last."""
        layout, count = self.layout, len(windows)
        frames = windows[:, ::-1][:, : max(layout.lags, 1) + 1]
        seen = np.concatenate([self.features[frames], np.ones((*frames.shape, 1))], -1)
        inputs = self.data.inputs[windows[:, : layout.history + 1 - layout.delay]]
        return np.hstack([seen.reshape(count, -1), inputs.reshape(count, -1)])

    def gram(self, windows: Index, weights: Array) -> Array:
        total: Any = 0.0
        for at in range(0, len(windows), CHUNK):
            rows = self.design(windows[at : at + CHUNK]) * np.sqrt(weights[at : at + CHUNK, None])
            total = total + rows.T @ rows
        return total / weights.sum()  # type: ignore[no-any-return]

    def solve(self, gram: Array, ridge: float) -> Array:
        """The matrix that takes `design` to the residuals, one column for each output."""
        penalty = np.append(ridge / self.strength, 0) + 1e-10
        inputs = self.layout.inputs
        if not self.layout.lags:
            chains = {order: self._chains(gram, penalty, order) for order in {*self.layout.orders}}
            return np.hstack([chains[n][..., i] for i, n in enumerate(self.layout.orders)])
        free = len(gram) - inputs
        diagonal = np.full(free, 1e-10)
        diagonal[: (self.layout.lags + 1) * self._width] = np.tile(penalty, self.layout.lags + 1)
        solution = _solve(gram[:free, :free] + np.diag(diagonal), gram[:free, free:])
        return np.vstack([solution, -np.eye(inputs)])

    def _chains(self, gram: Array, penalty: Array, order: int) -> Array:
        """(columns, order, inputs): the residuals of every input's chain, were it this long."""
        p, inputs = self._width, self.layout.inputs
        normal = np.diag(np.tile(penalty, order + 1))
        for row in range(order):  # Row j has fⱼ on the new frame and -fⱼ₊₁ on the old.
            weight = SHIFT_WEIGHT if row < order - 1 else 1.0
            normal[row * p : (row + 2) * p, row * p : (row + 2) * p] += weight * gram[: 2 * p, : 2 * p]
        target = np.zeros((len(normal), inputs))
        target[-2 * p :] = gram[: 2 * p, 2 * p :]
        # Signs alternate along the chain in this solution, as every block was added with a plus.
        signs = (-1.0) ** np.arange(order - 1, -2, -1)
        f = _solve(normal, target).reshape(order + 1, p, inputs) * signs[:, None, None]
        maps = np.zeros((order, len(gram), inputs))
        maps[:, :p], maps[:, p : 2 * p], maps[-1, 2 * p :] = f[:-1], -f[1:], -np.eye(inputs)
        return maps.transpose(1, 0, 2)

    def residuals(self, windows: Index, maps: Array) -> Array:
        parts = range(0, len(windows), CHUNK)
        return np.vstack([self.design(windows[at : at + CHUNK]) @ maps for at in parts])

    def _squares(self, windows: Index, maps: Array) -> Array:
        weights = np.ones(maps.shape[1])
        if not self.layout.lags:
            weights *= SHIFT_WEIGHT
            weights[self.layout.rows] = 1
        return self.residuals(windows, maps) ** 2 @ weights / self.layout.inputs

    def _encoder(self, maps: Array) -> Parameters:
        read = maps[: self._width - 1]
        mean = self.features[thin(self.data.training.frames(), 20_000)].mean(0, keepdims=True)
        return {"read": read, "bias": -mean @ read}


def robust_loss(squares: Array) -> float:
    """The squared mean of the residuals' sizes: a few wild frames move it little."""
    return float(np.sqrt(squares).mean() ** 2)


def _solve(normal: Array, target: Array) -> Array:
    factor = cho_factor(normal, overwrite_a=True, check_finite=False)
    return cho_solve(factor, target, check_finite=False)  # type: ignore[no-any-return]
