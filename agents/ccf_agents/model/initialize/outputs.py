"""Encoders of positions whose scale no input fixes: measured signals, and extra outputs."""

import numpy as np
from scipy.linalg import orth

from ccf_agents.core.arrays import Array, Index, thin
from ccf_agents.core.regression import regress
from ccf_agents.model.dynamics.layouts import Lags
from ccf_agents.model.encoders import SignalEncoder
from ccf_agents.model.one_step import Canonical, Learned, with_layout


def as_signals(candidate: Learned, layout: Lags) -> Canonical:
    """The candidate whose outputs are the observed signals, standardised."""
    signals = candidate.data.observations
    sample = signals[thin(candidate.data.training.frames(), 5000)]
    unit = np.where(np.ptp(sample, axis=0) > 0, sample.std(0), 1.0)
    encoder = SignalEncoder(candidate.encoder.front_end, sample.mean(0), unit)
    return with_layout(candidate.but(encoder=encoder, features=signals), layout)


def with_outputs(candidate: Learned, wanted: Lags) -> Learned:
    """From one output for each input to any other number of them."""
    if candidate.layout.outputs == wanted.outputs:
        return candidate
    frames, variates, correlations = _variates(candidate)
    if len(correlations) < wanted.outputs:
        raise ValueError(
            f"outputs={wanted.outputs} is more than the observations show: they vary in "
            f"{len(correlations)} ways that the inputs reach"
        )
    features = candidate.encoder.last_features(candidate.features[frames]).astype(np.float64)
    weights = np.vstack(regress(features, variates[:, : wanted.outputs]))
    return with_layout(candidate.but(encoder=candidate.encoder.with_last_layer(weights)), wanted)


def _variates(candidate: Learned) -> tuple[Index, Array, Array]:
    """Frames, their canonical variates, and each variate's correlation.

    The state is linear in nearby outputs and inputs. So the positions are those functions of a
    frame that such a window predicts best.
    """
    windows = thin(candidate.data.training.windows(candidate.layout.history + 1), 20_000)
    middle = windows[:, windows.shape[1] // 2]
    context = np.concatenate(candidate.at(windows), -1).reshape(len(middle), -1)
    features = candidate.encoder.last_features(candidate.features[middle]).astype(np.float64)
    own, other = (orth(values - values.mean(0), 1e-7) for values in (features, context))
    directions, correlations, _ = np.linalg.svd(own.T @ other, full_matrices=False)
    return middle, own @ directions * np.sqrt(len(own)), correlations
