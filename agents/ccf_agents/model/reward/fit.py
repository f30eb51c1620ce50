"""The cost that explains the rollouts' rewards: quadratic, or else smooth or bounded."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import Cost
from ccf_agents.model.reward.bounded import fit_bounded
from ccf_agents.model.reward.quadratic import fit_quadratic
from ccf_agents.model.reward.samples import Samples
from ccf_agents.model.reward.smooth import fit_smooth

_MAX_SAMPLES = 20_000
_MIN_SIDE = 10  # the fewest samples on either side of the split
_EXPLAINED = 0.03  # a quadratic that leaves less of the held-out variance is taken at once
_MUCH_BETTER = 0.4  # else another form must cut the error to this share, for it plans slower
_BETTER = 0.7  # and a bounded cost a smooth one's to this
_EXACT = 1e-4  # below this share of the variance, no further form is tried


def fit_reward(
    latents: Array,
    actions: Array,
    rewards: Array,
    held_out: NDArray[np.bool_],
    angles: NDArray[np.bool_],
) -> Cost:
    """The cost(latent, action) ≈ -reward.

    Args:
        latents: (N, size) planning latents before each step.
        actions: (N, inputs).
        rewards: (N,).
        held_out: (N,) the samples that choose the terms. Their values are then fitted on all.
        angles: (size,) the latents that are angles; whole turns do not change the cost.
    """
    samples = _samples(latents, actions, rewards, held_out)
    quadratic = None if np.any(angles) else fit_quadratic(samples)
    variance = _trimmed_square(samples.costs - np.median(samples.costs))
    if quadratic is not None and _error(quadratic, samples) <= _EXPLAINED * variance:
        return quadratic
    smooth = fit_smooth(samples, np.asarray(angles, dtype=bool))
    best: Cost = smooth
    if quadratic is not None and _error(smooth, samples) >= _MUCH_BETTER * _error(
        quadratic, samples
    ):
        best = quadratic
    # A bounded cost has few terms, and is for the whole range: the held-out samples may all lie
    # near one place, such as where a controller kept the plant.
    everywhere = replace(samples, held_out=np.ones_like(samples.held_out))
    if _error(best, everywhere) <= _EXACT * variance:
        return best
    bounded, share = fit_bounded(samples, smooth), _BETTER if best is smooth else _MUCH_BETTER
    return bounded if _error(bounded, everywhere) < share * _error(best, everywhere) else best


def _samples(
    latents: Array, actions: Array, rewards: Array, held_out: NDArray[np.bool_]
) -> Samples:
    shapes = [np.shape(array) for array in (latents, actions, rewards, held_out)]
    if [len(shape) for shape in shapes] != [2, 2, 1, 1] or len({s[0] for s in shapes}) != 1:
        raise ValueError(
            "latents, actions, rewards and held_out must have shapes (N, size), (N, inputs), "
            f"(N,) and (N,), not {shapes}"
        )
    points = np.hstack([latents, actions]).astype(np.float64)
    usable = np.flatnonzero(np.isfinite(points).all(axis=1) & np.isfinite(rewards))
    if len(usable) < 2:
        raise ValueError(f"a reward needs at least 2 finite samples, not {len(usable)}")
    if len(usable) > _MAX_SAMPLES:
        usable = np.random.default_rng(0).choice(usable, _MAX_SAMPLES, replace=False)
    held = np.asarray(held_out, dtype=bool)[usable]
    if min(held.sum(), (~held).sum()) < _MIN_SIDE:
        held = np.arange(len(usable)) % 4 == 1
    costs = -np.asarray(rewards, dtype=np.float64)[usable]
    return Samples(points[usable], costs, held, np.shape(latents)[1])


def _error(cost: Cost, samples: Samples) -> float:
    return _trimmed_square((samples.evaluate(cost) - samples.costs)[samples.held_out])


def _trimmed_square(values: Array) -> float:
    """The mean square without the largest twentieth, which is where the encoder is poor."""
    squares = np.sort(values**2)
    return float(squares[: len(squares) - len(squares) // 20].mean())
