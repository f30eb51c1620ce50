"""A convex quadratic cost, fitted to rewards."""

import numpy as np
from scipy.linalg import block_diag

from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import QuadraticCost
from ccf_agents.core.regression import is_supported, ridge
from ccf_agents.model.reward.samples import (
    LEAST_EFFORT,
    Samples,
    held_out_losses,
    noise_weights,
    whitening,
)

_FLAT = 1e-4  # a direction with less than this share of the top curvature has no minimiser


def fit_quadratic(samples: Samples) -> QuadraticCost:
    """Fit s'Hs + h's + c, where s is the whitened latent and the scaled action.

    The latent's terms and one weight for all inputs are always fitted. Other terms in the
    action are tiny beside the latents' errors, so each kind is kept only if supported.
    """
    latents, actions = np.hsplit(samples.points, [samples.size])
    action_spread = np.where(actions.std(axis=0) > 0, actions.std(axis=0), 1.0)
    T = block_diag(whitening(latents), np.diag(1 / action_spread))
    rest = np.clip(0.0, actions.min(axis=0), actions.max(axis=0))
    origin = np.concatenate([latents.mean(axis=0), rest])
    s = np.column_stack([(samples.points - origin) @ T.T, np.ones(len(latents))])
    size = len(T) - len(rest)

    terms, *optional = _terms(size, action_spread)
    weights = noise_weights(_features(s, np.concatenate([terms, *optional])), samples.costs)
    for extra in optional:
        richer = np.concatenate([terms, extra])
        losses = [held_out_losses(_features(s, each), samples, weights) for each in (richer, terms)]
        if is_supported(losses[0], losses[1]):
            terms = richer
    fitted = np.tensordot(ridge(_features(s, terms), samples.costs, 0.0, weights), terms, 1)

    H = _convex(fitted[:-1, :-1])
    centre = _minimiser(H, s[:, :-1], fitted, weights)
    floor = LEAST_EFFORT * (float(samples.costs.std()) or 1.0)
    H[size:, size:] += max(floor - np.linalg.eigvalsh(H[size:, size:])[0], 0) * np.eye(len(rest))
    offsets = s[:, :-1] - centre
    constant = np.average(samples.costs - ((offsets @ H) * offsets).sum(1), weights=weights)
    return _in_own_units(T.T @ H @ T, origin + np.linalg.pinv(T) @ centre, constant, samples.size)


def _terms(size: int, action_spread: Array) -> list[Array]:
    """Stacks of symmetric matrices M, each standing for the term (s, 1)'M(s, 1).

    First those always fitted; then the inputs' own weights, linear terms, and latent products.
    """
    one = size + len(action_spread)
    latent, action = [*range(size), one], range(size, one)

    def products(pairs: list[tuple[int, int]]) -> Array:
        stack = np.zeros((len(pairs), one + 1, one + 1))
        for matrix, (i, j) in zip(stack, pairs, strict=True):
            matrix[i, j] = matrix[j, i] = 1.0
        return stack

    effort = np.diag(
        np.concatenate([np.zeros(size), action_spread / action_spread.max(), [0]]) ** 2
    )
    kinds = [
        np.concatenate([products([(i, j) for i in latent for j in latent if i <= j]), [effort]]),
        products([(i, j) for i in action for j in action if i <= j and len(action) > 1]),
        products([(i, one) for i in action]),
        products([(i, j) for i in range(size) for j in action]),
    ]
    return [kind for kind in kinds if len(kind)]


def _features(s: Array, terms: Array) -> Array:
    columns = []
    for matrix in terms:
        i, j = np.nonzero(matrix)
        columns.append((s[:, i] * s[:, j]) @ matrix[i, j])
    return np.array(columns).T


def _convex(H: Array) -> Array:
    """The nearest positive semi-definite matrix."""
    curvatures, axes = np.linalg.eigh(H)
    return np.asarray(axes * np.maximum(curvatures, 0.0) @ axes.T)


def _minimiser(H: Array, s: Array, fitted: Array, weights: Array) -> Array:
    """The centre of the bowl H that is nearest the fitted function; 0 along flat directions."""
    curvatures, axes = np.linalg.eigh(H)
    curved = curvatures > _FLAT * curvatures.max()
    rest = ((s @ (fitted[:-1, :-1] - H)) * s).sum(1) + 2 * s @ fitted[:-1, -1]
    features = np.column_stack([s @ axes[:, curved], np.ones(len(s))])
    slopes = ridge(features, rest, 0.0, weights)[:-1]
    return np.asarray(-axes[:, curved] @ (slopes / (2 * curvatures[curved])))


def _in_own_units(W: Array, centre: Array, constant: float, size: int) -> QuadraticCost:
    return QuadraticCost(
        W[:size, :size],
        W[size:, size:],
        N=W[:size, size:],
        latent=centre[:size],
        action=centre[size:],
        constant=constant,
    )
