"""How much of some values others explain, measured on windows that the regression did not see.

Arrays are (windows, time, columns).
"""

import numpy as np

from ccf_agents.core.arrays import Array

FOLDS = 5
RIDGES = 1e-8, 1e-5, 1e-3, 1e-1, 1e3
MOST_BENDS = 200


def unexplained(targets: Array, *columns: Array) -> Array:
    """The errors of ridge regression on `columns`, each fold predicted from the others."""
    y = targets.reshape(-1, targets.shape[-1])
    x = np.concatenate([np.zeros_like(targets[..., :1]), *columns], -1).reshape(len(y), -1)
    x, y = standard(x), y - y.mean(0)
    gram, moments = x.T @ x, x.T @ y
    errors = np.empty((len(RIDGES), *y.shape))
    for fold in np.array_split(np.arange(len(y)), FOLDS):
        values, vectors = np.linalg.eigh(gram - x[fold].T @ x[fold])
        slopes = vectors.T @ (moments - x[fold].T @ y[fold])
        for index, ridge in enumerate(RIDGES):
            solution = vectors @ (slopes / (np.abs(values) + ridge * len(y))[:, None])
            errors[index, fold] = y[fold] - x[fold] @ solution
    best = np.square(errors).sum(1).argmin(0)
    return errors[best, :, np.arange(y.shape[1])].T.reshape(targets.shape)


def explained(targets: Array, *columns: Array) -> float:
    """The share of the targets' mean square that `columns` and a constant explain."""
    left = np.square(unexplained(targets, *columns)).sum()
    return float(max(0.0, 1 - left / (np.square(targets).sum() + 1e-300)))


def bends(values: Array) -> Array:
    """Random smooth features, whose sums can follow a nonlinear function of `values`."""
    flat = standard(values.reshape(-1, values.shape[-1]))
    count = int(np.clip(len(flat) // 8, 1, min(MOST_BENDS, 30 * flat.shape[1])))
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(flat.shape[1], count)) / np.sqrt(flat.shape[1])
    features: Array = np.tanh(flat @ weights + rng.normal(size=count))
    return features.reshape(*values.shape[:-1], count)


def past(values: Array, first: int, ages: range) -> Array:
    """For each time from `first` on, the values of these `ages`. Before a window they are 0."""
    padded = np.pad(values, ((0, 0), (ages.stop, 0), (0, 0)))
    times = np.arange(first, values.shape[1])[:, None] + ages.stop - np.array(ages, dtype=int)
    return padded[:, times].reshape(len(values), len(times), -1)


def standard(values: Array) -> Array:
    """Columns of zero mean and unit variance; constant ones become zero."""
    flat = values.reshape(-1, values.shape[-1])
    return np.asarray((values - flat.mean(0)) / np.where(np.ptp(flat, 0) > 0, flat.std(0), np.inf))
