"""Whether one-step errors are noise, or something that a better model would have predicted."""

from dataclasses import dataclass

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.core.regression import standard
from ccf_agents.model.score import patterns, without_outliers
from ccf_agents.model.world_model import parts_of
from ccf_agents.report.tracks import Tracks

LAGS = 10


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
    errors, inputs = standard(without_outliers(unseen.surprises)), standard(unseen.inputs)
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
    model, before = tracks.model, np.s_[:, tracks.known : -1]
    latents = parts_of(model).plant.dynamics.layout.space.features(tracks.filtered.latents[before])
    return patterns(tracks.surprises, latents, tracks.inputs[before])
