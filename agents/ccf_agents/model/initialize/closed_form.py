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
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array, Index, thin
from ccf_agents.core.canonical import canonical_basis
from ccf_agents.core.regression import regress, robust_loss, robust_weights, solve_ridge
from ccf_agents.model import one_step
from ccf_agents.model.dynamics.layouts import Chains, Lags, WiredLayout
from ccf_agents.model.encoders.front_end import feature_penalty
from ccf_agents.model.one_step import Learned
from ccf_agents.model.settings import FitSettings

SHIFT_WEIGHT = 5.0
RIDGES: tuple[float, ...] = (1e-10, 1e-8, 1e-6, 1e-4)  # Shares of the largest variance.
GOOD_START = 0.02  # A held-out loss that makes slower front ends and a network needless.
CHUNK = 4000


@dataclass(frozen=True, eq=False)
class ClosedForm:
    """The problem for the last layer of a candidate's encoder."""

    coefficients_train: ClassVar[bool]
    """Whether gradient steps on the relaxed loss move the dynamics' coefficients too."""

    candidate: Learned
    settings: FitSettings

    def solved(self, reweightings: int = 2) -> tuple[Learned, float]:
        """The candidate with the best last layer, and its held-out loss: 1 if nothing is learned.

        Held-out data chooses the ridge, and reweighting tames outlying frames.
        """
        self.candidate.data.check_length(self.layout.history + 1)
        weights, ridges, results = np.ones((len(self.training), 1)), RIDGES, []
        for left in range(reweightings * self.settings.uses("unsquared"), -1, -1):
            gram = self.gram(weights)
            maps = [self.maps(gram, ridge) for ridge in ridges]
            losses = [robust_loss(self.squares(self.held_out, each)) for each in maps]
            chosen = int(np.argmin(losses))
            results.append((maps[chosen], losses[chosen]))
            if left:
                squares, ridges = self.squares(self.training, maps[chosen]), (ridges[chosen],)
                weights = robust_weights(squares, power=0.25)[:, None]
        best, loss = min(results, key=lambda pair: pair[1])
        mean = np.append(self.features[thin(self.training[:, -1], 5000)].mean(0), 1)
        encoder = self.candidate.encoder.with_last_layer(self._functions(best, mean))
        return self.candidate.but(encoder=encoder), loss

    def least_loss(self) -> float:
        """On the training transitions: how much of them these features can explain at all."""
        return robust_loss(self.squares(self.training, self.maps(self.gram(), RIDGES[0])))

    def gauged(self) -> Learned:
        """The encoder without its k(x), scaled so that its gain is b̂ again, and linear dynamics."""
        encoder = self.candidate.encoder
        mix = np.eye(encoder.weights.shape[1], self.layout.outputs)
        if self.settings.uses("calibration"):
            mix @= self._gauge()
        scaled = self.candidate.but(encoder=encoder.remixed(mix))
        return one_step.regressed(scaled, np.eye(self.layout.inputs))

    def relaxed(self) -> Learned:
        """With the dynamics that gradient steps on the relaxed loss train against."""
        raise NotImplementedError

    def maps(self, gram: Array, ridge: float) -> Array:
        """The matrix that takes `design` to the residuals, one column for each output."""
        raise NotImplementedError

    @property
    def layout(self) -> WiredLayout:
        return self.candidate.dynamics.layout

    @cached_property
    def row_weights(self) -> Array:
        """Shift rows count more, as noise in the plant does not reach them."""
        free = np.isin(np.arange(self.layout.outputs), self.layout.rows)
        return np.where(free, 1.0, self._shift_weight)

    @cached_property
    def features(self) -> NDArray[Any]:
        return np.asarray(self.candidate.encoder.last_features(self.candidate.features))

    @cached_property
    def training(self) -> Index:
        return self.candidate.data.training.windows(self.layout.history + 1)

    @cached_property
    def held_out(self) -> Index:
        return self.candidate.data.held_out.windows(self.layout.history + 1)

    def design(self, windows: Index) -> Iterator[Array]:
        """Weighted rows in chunks: φ of each frame, newest first, then inputs, the applied last."""
        layout, sizes = self.layout, self.candidate.weights(windows)
        for at in range(0, len(windows), CHUNK):
            part = windows[at : at + CHUNK]
            frames = part[:, ::-1][:, : layout.frames_needed + 1]
            seen = np.concatenate([self.features[frames], np.ones((*frames.shape, 1))], -1)
            inputs = self.candidate.data.inputs[part[:, : layout.history + 1 - layout.delay]]
            columns = np.hstack([seen.reshape(len(part), -1), inputs.reshape(len(part), -1)])
            yield columns * sizes[at : at + CHUNK]

    def gram(self, weights: Array | None = None) -> Array:
        weights = np.ones((len(self.training), 1)) if weights is None else weights
        total: Any = 0.0
        for number, rows in enumerate(self.design(self.training)):
            rows *= weights[number * CHUNK : (number + 1) * CHUNK]
            total = total + rows.T @ rows
        return np.asarray(total / np.square(weights).sum())

    def squares(self, windows: Index, maps: Array) -> Array:
        parts = [(rows @ maps) ** 2 @ self.row_weights for rows in self.design(windows)]
        return np.asarray(np.concatenate(parts) / self.layout.inputs)

    @property
    def _width(self) -> int:
        return int(self.features.shape[1]) + 1

    @property
    def _shift_weight(self) -> float:
        return SHIFT_WEIGHT if self.settings.uses("shift_weight") else 1.0

    def _penalty(self, ridge: float, functions: int) -> Array:
        return np.tile(feature_penalty(self.candidate.encoder.last_strength, ridge), functions)

    def _functions(self, maps: Array, mean: Array) -> Array:
        """(features + 1, outputs): the functions behind `maps`, centred at the `mean` features."""
        raise NotImplementedError

    def _gauge(self) -> Array:
        raise NotImplementedError


class ChainForm(ClosedForm):
    """Each chain's k(x) is a further output of the encoder."""

    coefficients_train = False

    def relaxed(self) -> Learned:
        return one_step.with_layout(self.candidate, self.layout)

    def maps(self, gram: Array, ridge: float) -> Array:
        chains = {order: self.chains(gram, ridge, order) for order in set(self.layout.orders)}
        return np.hstack([chains[n][..., i] for i, n in enumerate(self.layout.orders)])

    def chains(self, gram: Array, ridge: float, order: int) -> Array:
        """(columns, order, inputs): the residuals of every input's chain, were it this long."""
        p, inputs = self._width, self.layout.inputs
        normal = np.zeros(((order + 1) * p,) * 2)
        for row in range(order):  # Row j has fⱼ on the new frame and fⱼ₊₁ on the old.
            both, weight = slice(row * p, (row + 2) * p), self._shift_weight
            normal[both, both] += gram[: 2 * p, : 2 * p] * (weight if row < order - 1 else 1)
        target = np.zeros((len(normal), inputs))
        target[-2 * p :] = gram[: 2 * p, 2 * p :]
        signs = (-1.0) ** np.arange(order - 1, -2, -1)  # The rows were sums, not differences.
        f = solve_ridge(normal, target, self._penalty(ridge, order + 1))
        f = f.reshape(order + 1, p, inputs) * signs[:, None, None]
        maps = np.zeros((order, len(gram), inputs))
        maps[:, :p], maps[:, p : 2 * p], maps[-1, 2 * p :] = f[:-1], -f[1:], -np.eye(inputs)
        return maps.transpose(1, 0, 2)

    def _functions(self, maps: Array, mean: Array) -> Array:
        p, rows = self._width, self.layout.rows
        levels = mean @ maps[:p, rows]
        functions = np.hstack([maps[:p], -maps[p : 2 * p, rows]])
        functions[-1] -= np.append(np.repeat(levels, self.layout.orders), levels)
        return functions

    def _gauge(self) -> Array:
        """The mix of the outputs that makes their regression canonical.

        Noise shrinks each chain of the objective's minimiser by var(bu) / (var(bu) + σ²), and
        mixes a little. Neither changes the span of the outputs, so this undoes both.
        """
        candidate, size = self.candidate, self.layout.memory
        windows, weights = one_step.sample(candidate, candidate.data.training)
        latent, inputs, following = one_step.transitions(candidate, windows)
        applied = self.layout.queued(latent, inputs)[0]
        slopes = regress(np.hstack([latent[:, :size], applied]), following, weights)[0].T
        return canonical_basis(slopes[:, :size], slopes[:, size:], self.layout.orders).T


class LagForm(ClosedForm):
    """There is one output for each input, and coefficients take the place of k(x) in training."""

    coefficients_train = True

    def relaxed(self) -> Learned:
        return one_step.regressed(self.candidate, np.eye(self.layout.inputs))

    def maps(self, gram: Array, ridge: float) -> Array:
        free = len(gram) - self.layout.inputs
        penalty = self._penalty(ridge, self.layout.frames_needed + 1)
        penalty = np.pad(penalty, (0, free - len(penalty)))
        solution = solve_ridge(gram[:free, :free], gram[:free, free:], penalty)
        return np.vstack([solution, -np.eye(self.layout.inputs)])

    def _functions(self, maps: Array, mean: Array) -> Array:
        p = self._width
        return np.asarray(maps[:p] - np.outer(np.eye(p)[-1], mean @ maps[:p]))

    def _gauge(self) -> Array:
        return np.asarray(np.linalg.pinv(one_step.regressed(self.candidate).dynamics.gain), float)


_FORMS: dict[type, type[ClosedForm]] = {Chains: ChainForm, Lags: LagForm}


def closed_form(candidate: Learned, settings: FitSettings) -> ClosedForm:
    return _FORMS[type(candidate.layout)](candidate, settings)
