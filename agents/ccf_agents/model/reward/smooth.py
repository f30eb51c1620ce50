"""A smooth cost, fitted to rewards: a quadratic, and sinusoids for what it leaves unexplained."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import SmoothCost
from ccf_agents.core.regression import is_supported, ridge
from ccf_agents.core.spaces import wrap
from ccf_agents.model.reward.samples import (
    LEAST_EFFORT,
    Samples,
    held_out_losses,
    noise_weights,
)
from ccf_agents.model.reward.sinusoids import choose_frequencies, sinusoids

_CLOSE = 0.7  # two angles whose difference has a larger mean cosine are lags of one another

Pairs = list[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class _Coordinates:
    """s = mixing @ point - origin, wrapped where `wrapped`; `circular` ones go right round."""

    mixing: Array
    origin: Array
    wrapped: NDArray[np.bool_]
    circular: NDArray[np.bool_]

    def of(self, points: Array) -> Array:
        s = points @ self.mixing.T - self.origin
        return np.where(self.wrapped, wrap(s), s)


def fit_smooth(samples: Samples, angles: NDArray[np.bool_]) -> SmoothCost:
    """Each angle enters by its squared distance from a fitted centre, and by whole harmonics.

    A lag of an angle enters by the wrapped difference, which is then like any other latent.
    """
    coordinates = _best_coordinates(samples, np.flatnonzero(angles))
    s = coordinates.of(samples.points)
    spread = np.where(coordinates.circular | (s.std(axis=0) == 0), 1.0, s.std(axis=0))
    s = s / spread
    pairs, weights = _supported_pairs(s, coordinates.circular, samples)
    frequencies = choose_frequencies(s, coordinates.circular, _products(s, pairs), samples, weights)
    features = np.hstack([_products(s, pairs), sinusoids(s, frequencies)])
    x = ridge(features, samples.costs, 0.0, noise_weights(features, samples.costs))

    m = len(spread)
    form = np.zeros((m + 1, m + 1))
    form[tuple(np.transpose(pairs))] = x[: len(pairs)]
    inputs = np.arange(samples.size, m)
    form[inputs, inputs] = np.maximum(form[inputs, inputs], LEAST_EFFORT * samples.costs.std())
    cosines, sines = x[len(pairs) :].reshape(2, -1)
    return SmoothCost(
        coordinates.mixing,
        coordinates.origin,
        coordinates.wrapped,
        H=form[:m, :m] / np.outer(spread, spread),
        h=form[:m, m] / spread,
        frequencies=np.vstack([np.zeros(m), frequencies / spread]),
        amplitudes=np.append(form[m, m], np.hypot(cosines, sines)),
        phases=np.append(0.0, np.arctan2(-sines, cosines)),
    )


def _best_coordinates(samples: Samples, angles: NDArray[np.intp]) -> _Coordinates:
    """Lags may be listed oldest or newest first: take the reading that fits better."""
    readings = [_coordinates(samples, order) for order in (angles, angles[::-1])]
    centred = [_centre_angles(reading, samples) for reading in readings]
    even = np.ones(len(samples.costs))
    return min(centred, key=lambda reading: _misfit(reading, samples, even))


def _coordinates(samples: Samples, angles: NDArray[np.intp]) -> _Coordinates:
    points, size = samples.points, samples.size
    mixing = np.eye(points.shape[1])
    wrapped = np.isin(np.arange(len(mixing)), angles)
    circular = wrapped.copy()
    origin = points.mean(axis=0)
    origin[size:] = np.clip(0.0, points.min(axis=0), points.max(axis=0))[size:]
    origin[angles] = 0.0
    for position, angle in enumerate(angles[:-1]):
        later = angles[position + 1 :]
        closeness = np.cos(points[:, [angle]] - points[:, later]).mean(axis=0)
        if closeness.max() > _CLOSE:
            mixing[angle, later[closeness.argmax()]] = -1.0
            circular[angle] = False
    return _Coordinates(mixing, origin, wrapped, circular)


def _centre_angles(coordinates: _Coordinates, samples: Samples) -> _Coordinates:
    """Search each circular coordinate's origin on ever finer grids."""
    weights = np.ones(len(samples.costs))
    for reach in np.pi / 6.0 ** np.arange(4):
        for axis in np.eye(len(coordinates.origin))[coordinates.circular]:
            origins = coordinates.origin + np.outer(np.linspace(-reach, reach, 13), axis)
            trials = [replace(coordinates, origin=origin) for origin in origins]
            coordinates = min(trials, key=lambda trial: _misfit(trial, samples, weights))
        weights = noise_weights(_bowl(coordinates, samples), samples.costs)
    return coordinates


def _bowl(coordinates: _Coordinates, samples: Samples) -> Array:
    pairs, *_ = _pairs(coordinates.circular, samples.size)
    return _products(coordinates.of(samples.points), pairs)


def _misfit(coordinates: _Coordinates, samples: Samples, weights: Array) -> float:
    features = _bowl(coordinates, samples)
    return float(
        weights @ (features @ ridge(features, samples.costs, 0.0, weights) - samples.costs) ** 2
    )


def _pairs(circular: NDArray[np.bool_], size: int) -> list[Pairs]:
    """Products of (s, 1): those always fitted, then the kinds that need support.

    A circular coordinate has only its square, the one product that is continuous all round.
    """
    one = len(circular)
    flat = [i for i in range(size) if not circular[i]] + [one]
    inputs = range(size, one)
    squares = [(i, i) for i in range(one) if i not in flat]
    return [
        squares + [(i, j) for i in flat for j in flat if i <= j],
        [(i, one) for i in inputs],
        [(i, j) for i in [*flat[:-1], *inputs] for j in inputs if i < j],
    ]


def _supported_pairs(
    s: Array, circular: NDArray[np.bool_], samples: Samples
) -> tuple[Pairs, Array]:
    pairs, *optional = _pairs(circular, samples.size)
    weights = noise_weights(_products(s, pairs), samples.costs)
    for extra in optional:
        both = (_products(s, pairs + extra), _products(s, pairs))
        richer, plain = (held_out_losses(features, samples, weights) for features in both)
        if is_supported(richer, plain):
            pairs = pairs + extra
    return pairs, weights


def _products(s: Array, pairs: Pairs) -> Array:
    extended = np.column_stack([s, np.ones(len(s))])
    first, second = np.transpose(pairs)
    return np.asarray(extended[:, first] * extended[:, second])
