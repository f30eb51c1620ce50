"""Whether one-step errors are noise, or something that a better model would have predicted."""

from dataclasses import dataclass

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.report.regression import bends, explained, past, standard
from ccf_agents.report.tracks import Tracks

LAGS = 10
MEMORY = 4  # Earlier steps that are searched for an explanation.
WILDEST = 0.99  # Larger errors than this quantile are cut down to it.


@dataclass(frozen=True, eq=False)
class Residuals:
    autocorrelation: Array
    """(lags, outputs) with themselves, 1, 2, ... steps earlier."""
    input_correlation: Array
    """(lags, outputs, inputs) with the inputs 1, 2, ... steps earlier."""
    counts: Array
    """(lags,) the pairs behind each correlation."""
    linear: float
    """The share of them that is a linear function of the latent, past errors and past inputs."""
    nonlinear: float
    """The further share that is a nonlinear function of the latent and the input."""

    @property
    def systematic(self) -> float:
        return self.linear + self.nonlinear


def examine(unseen: Tracks, everything: Tracks) -> Residuals:
    """Correlations are of `unseen` errors. The shares need more data, and cross-validate."""
    errors, inputs = standard(_tamed(unseen.surprises)), standard(unseen.inputs)
    inputs, lags = inputs[:, unseen.known : -1], range(min(LAGS, errors.shape[1]))
    steps = errors.shape[1]
    counts = len(errors) * (steps - np.array(lags, dtype=float))
    own = [(errors[:, lag:] * errors[:, : steps - lag]).mean((0, 1)) for lag in lags[1:]]
    cross = [np.einsum("wto,wti->oi", errors[:, lag:], inputs[:, : steps - lag]) for lag in lags]
    return Residuals(
        np.reshape(own, (-1, errors.shape[-1])),
        np.array(cross) / counts[:, None, None],
        counts,
        *_shares(everything),
    )


def _shares(tracks: Tracks) -> tuple[float, float]:
    errors, before = _tamed(tracks.surprises), slice(tracks.known, -1)
    latents = tracks.filtered.latents[:, before]
    angles = latents[..., tracks.model.angles]
    if angles.size:  # Whole turns must not matter.
        rest = latents[..., ~tracks.model.angles]
        moves = np.diff(angles.reshape(*angles.shape[:2], -1, errors.shape[-1]), axis=2)
        newest = angles[..., : errors.shape[-1]]
        parts = np.cos(newest), np.sin(newest), moves.reshape(*angles.shape[:2], -1), rest
        latents = np.concatenate(parts, -1)
    inputs = past(standard(tracks.inputs), tracks.known + 1, range(1, MEMORY + 2))
    straight = latents, inputs, past(errors, 0, range(1, MEMORY + 1))
    curved = bends(np.concatenate([latents, tracks.inputs[:, before]], -1))
    linear = explained(errors, *straight)
    return linear, max(0.0, explained(errors, *straight, curved) - linear)


def _tamed(errors: Array) -> Array:
    sizes = np.linalg.norm(errors, axis=-1, keepdims=True) + 1e-300
    return np.asarray(errors * np.minimum(1, np.quantile(sizes, WILDEST) / sizes))
