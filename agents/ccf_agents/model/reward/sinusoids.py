"""The few sinusoids cos(ω·s + φ) that best explain what a quadratic leaves of a cost."""

from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.core.regression import is_supported
from ccf_agents.model.reward.samples import Samples, held_out_losses

_MAX_SINUSOIDS = 40
_PATIENCE = 8  # sinusoids added in vain before the search stops
_HARMONICS = 6
_MIXED_CANDIDATES = 300
_SEARCH_SAMPLES = 2000
_NEGLIGIBLE = 1e-7  # of the costs' variance


def sinusoids(s: Array, frequencies: Array) -> Array:
    """(N, 2·sinusoids): all cosines, then all sines."""
    phases = s @ frequencies.T
    return np.hstack([np.cos(phases), np.sin(phases)])


def choose_frequencies(
    s: Array, circular: NDArray[np.bool_], base: Array, samples: Samples, weights: Array
) -> Array:
    """Add to the features `base` by orthogonal matching pursuit, while that is supported."""
    candidates = _candidates(circular)
    training = np.flatnonzero(~samples.held_out)
    rows = np.random.default_rng(0).permutation(training)[:_SEARCH_SAMPLES]
    roots = np.sqrt(weights[rows])[:, None]
    columns = roots * np.column_stack([sinusoids(s[rows], candidates), samples.costs[rows]])
    columns = _without(columns, roots * base[rows])
    chosen: list[int] = []
    kept, best = 0, held_out_losses(base, samples, weights)
    while len(chosen) < min(kept + _PATIENCE, _MAX_SINUSOIDS):
        if best.mean() < _NEGLIGIBLE * samples.costs.var():
            break
        chosen.append(_most_useful(columns))
        columns = _without(columns, columns[:, [chosen[-1], chosen[-1] + len(candidates)]])
        losses = held_out_losses(
            np.hstack([base, sinusoids(s, candidates[chosen])]), samples, weights
        )
        if is_supported(losses, best):
            kept, best = len(chosen), losses
    return candidates[chosen[:kept]]


def _candidates(circular: NDArray[np.bool_]) -> Array:
    """Harmonics along each coordinate, and random ones across two or three; whole on circles."""
    m, rng = len(circular), np.random.default_rng(0)
    along = np.kron(np.arange(1, _HARMONICS + 1)[:, None], np.diag(np.where(circular, 1.0, 0.6)))
    ranks = rng.random((_MIXED_CANDIDATES, m)).argsort(axis=1)
    across = rng.normal(0, 1.2, ranks.shape) * (ranks < rng.integers(2, 4, (len(ranks), 1)))
    across[:, circular] = np.round(across[:, circular])
    return np.vstack([along, across, _links(circular)])


def _links(circular: NDArray[np.bool_]) -> Array:
    """Sums and differences of two or three angles: the directions of a chain's links."""
    axes = np.eye(len(circular))[circular]
    sums = [
        np.array((1, *signs)) @ chosen
        for count in (2, 3)
        for chosen in combinations(axes, count)
        for signs in product((1, -1), repeat=count - 1)
    ]
    return np.reshape(sums, (-1, len(circular)))


def _most_useful(columns: Array) -> int:
    """The sinusoid whose cosine and sine explain most of the last column.

    The added norm passes over sinusoids that the chosen features nearly span already: those would
    need huge amplitudes, which cancel only where there are samples.
    """
    norms = np.einsum("ij,ij->j", columns, columns)[:-1] + 1e-3 * len(columns)
    gains = (columns[:, -1] @ columns)[:-1] ** 2 / norms
    return int(gains.reshape(2, -1).sum(axis=0).argmax())


def _without(columns: Array, spanned: Array) -> Array:
    basis, _ = np.linalg.qr(spanned)
    return np.asarray(columns - basis @ (basis.T @ columns))
