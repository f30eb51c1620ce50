"""Front ends: fixed maps from one observation to whitened features, made from the data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from ccf_agents.core.arrays import Array
from ccf_agents.core.parameters import Parameters

CHUNK_VALUES = 2**20  # Observations are converted this many numbers at a time.
FEW_SIGNALS = 48
SUMMARY = 32
NOVELTY_FLOOR = 1e-3  # Of the largest variance: finer detail counts as if it were this large.

Description = Callable[[NDArray[Any]], NDArray[Any]]
"""(batch, ...) observations -> (batch, values): as they are, blurred, or by a user's network."""


@dataclass(frozen=True, eq=False)
class Vector(Parameters):
    def __call__(self, observations: NDArray[Any]) -> Array:
        return np.asarray(observations, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class FrontEnd(Parameters):
    """features = principal components of a description of the observation, at unit variance."""

    describe: Description
    mean: NDArray[Any]
    unit: NDArray[Any]
    basis: NDArray[Any]
    variance: Array
    strength: Array
    """Each component's natural variance, as a share of the largest: fine detail is faint."""

    @classmethod
    def of(cls, describe: Description, sample: NDArray[Any], most: int) -> Self:
        """With at most `most` components, whitened on the `sample`."""
        parts = [describe(chunk) for chunk in _chunks(sample)]
        values = np.concatenate(parts).astype(np.float64)
        mean, unit = values.mean(0), np.ones(values.shape[1])
        signals = sample.ndim == 2 and values.shape[1] <= FEW_SIGNALS
        if signals:  # Pixels and a network's many features share one unit; signals need not.
            unit = np.where(np.ptp(values, axis=0) > 0, values.std(0), np.inf)
        values = (values - mean) / unit
        if signals and np.all(np.abs(mean) < unit):
            # Zero lies among the data, and is a better guess of the origin than their mean.
            values, mean = values + mean / unit, np.zeros_like(mean)
            size = np.linalg.norm(values, axis=1, keepdims=True)
            values /= np.maximum(size / (3 * np.median(size) + 1e-300), 1)
        variance, basis = _components(values, most)
        if not len(variance):
            raise ValueError("the observations never change, so they show no dynamics")
        dtype = parts[0].dtype
        basis = np.ascontiguousarray(basis / np.sqrt(variance), dtype=dtype)
        strength = np.ones_like(variance) if signals else variance / variance[0]
        return cls(describe, mean.astype(dtype), unit.astype(dtype), basis, variance, strength)

    def __call__(self, observations: NDArray[Any]) -> NDArray[Any]:
        features, done = np.empty((len(observations), self.basis.shape[1]), self.basis.dtype), 0
        for chunk in _chunks(observations):
            features[done : done + len(chunk)] = self.centred(self.describe(chunk)) @ self.basis
            done += len(chunk)
        return features

    def inspect(self, observations: NDArray[Any]) -> tuple[NDArray[Any], Array]:
        """The features, and each observation's Mahalanobis distance from the sample."""
        if not len(observations):
            return self(observations), np.empty(0)
        if len(observations) > _chunk_length(observations):
            parts = [self.inspect(chunk) for chunk in _chunks(observations)]
            features, distances = zip(*parts, strict=True)
            return np.concatenate(features), np.concatenate(distances)
        centred = self.centred(self.describe(observations))
        whitened, (floor, weights) = centred @ self.basis, self._novelty_weights
        inside, distance = weights @ (whitened * whitened).T
        outside = np.maximum(np.vecdot(centred, centred) - inside, 0)
        return whitened, np.sqrt(distance + outside / floor)

    @cached_property
    def _novelty_weights(self) -> tuple[float, Array]:
        """The least variance; and what sums squared features to an energy, and to a distance."""
        floor = NOVELTY_FLOOR * self.variance[0]
        return floor, np.array([self.variance, self.variance / (self.variance + floor)])

    def strongest(self, features: NDArray[Any]) -> Array:
        """The first few features, each at its natural size: a summary of the observations."""
        return np.asarray((features * np.sqrt(self.strength))[..., :SUMMARY])

    def centred(self, described: Any) -> Any:
        return (described - self.mean) / self.unit


def feature_penalty(strength: Array, ridge: float) -> Array:
    """A ridge on features of these natural variances, then none on a bias."""
    return np.append(ridge / strength, 0)


def _components(values: Array, most: int) -> tuple[Array, Array]:
    """The largest variances about zero that are more than rounding, and their directions."""
    few = len(values) < values.shape[1]  # The samples' own products are then the smaller matrix.
    products = values @ values.T if few else values.T @ values
    variance, basis = eigh(products / len(values), driver="evd")
    variance, basis = variance[::-1][:most], basis[:, ::-1][:, :most]
    real = variance > 1e-11 * variance[0]
    variance, basis = variance[real], basis[:, real]
    return variance, values.T @ basis / np.sqrt(len(values) * variance) if few else basis


def _chunk_length(observations: NDArray[Any]) -> int:
    return max(1, CHUNK_VALUES * len(observations) // max(observations.size, 1))


def _chunks(observations: NDArray[Any]) -> Iterator[NDArray[Any]]:
    length = _chunk_length(observations)
    for start in range(0, len(observations), length):
        yield observations[start : start + length]
