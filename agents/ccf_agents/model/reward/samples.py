"""Weighted least squares for rewards, with terms that held-out samples must support."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import CostFunction
from ccf_agents.core.regression import ridge

LEAST_EFFORT = 1e-4  # an input of typical size costs at least this share of the costs' spread
_REWEIGHTINGS = 4
_OUTLIER = 2.5  # standard deviations


@dataclass(frozen=True, eq=False)
class Samples:
    points: Array  # (N, size + inputs)
    costs: Array  # (N,)
    held_out: NDArray[np.bool_]  # (N,)
    size: int

    def evaluate(self, cost: CostFunction) -> Array:
        return cost(self.points[:, : self.size], self.points[:, self.size :])


def noise_weights(features: Array, costs: Array) -> Array:
    """1 / each sample's error variance, by iterated reweighting.

    A latent error e changes a bowl-shaped cost c by about √c·e, and e itself grows in the tails.
    So the error's size is fitted as a + b√c + c·k. That gives most weight to the samples near
    the minimum, whose place is what matters for control. Outliers are weighted down further.
    """
    spread = float(costs.std()) or 1.0
    weights = np.ones(len(costs))
    for _ in range(_REWEIGHTINGS):
        predicted = features @ ridge(features, costs, 0.0, weights)
        errors = np.abs(predicted - costs) / spread
        height = (predicted - predicted.min()) / spread + 0.02
        shapes = height[:, None] ** np.array([0.0, 0.5, 1.0])
        roots = (height + 0.1) ** -0.5
        sizes = 1.25 * shapes @ nnls(shapes * roots[:, None], errors * roots)[0] + 1e-9
        weights = 1 / (sizes**2 + (errors / _OUTLIER) ** 2)
        weights /= weights.mean()
    return weights


def held_out_losses(features: Array, samples: Samples, weights: Array) -> Array:
    """The weighted squared error of each held-out sample, after fitting on the others."""
    held = samples.held_out
    x = ridge(features, samples.costs, 0.0, weights * ~held)
    return np.asarray(weights[held] * (features[held] @ x - samples.costs[held]) ** 2)


def whitening(values: Array) -> Array:
    """T such that (values - mean) @ T.T has unit covariance; flat directions are left out."""
    spread = values.std(axis=0)
    moving = spread > 1e-12 * np.abs(values).max(axis=0, initial=0.0)
    scale = moving / np.where(moving, spread, 1.0)
    standard = (values - values.mean(axis=0)) * scale
    variances, axes = np.linalg.eigh(standard.T @ standard / len(values))
    kept = variances > 1e-10
    return np.asarray((axes[:, kept] / np.sqrt(variances[kept])).T * scale)
