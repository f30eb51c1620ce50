"""Encoders of positions whose scale no input fixes: measured signals, and extra outputs."""

import numpy as np
from scipy.linalg import orth

from ccf_agents.model.draft import Draft
from ccf_agents.model.encoder import with_last_layer
from ccf_agents.model.layout import Layout
from ccf_agents.model.realization import regress
from ccf_agents.model.windows import thin


def measured_signals(draft: Draft) -> Draft | None:
    """The draft whose outputs are the observed signals, standardised, if there are just enough."""
    layout, signals = draft.layout, draft.data.observations
    plain = signals.shape[1:] == draft.features.shape[1:] == (layout.outputs,)
    if not (plain and layout.lags) or layout.periodic or draft.front_end.embedding is not None:
        return None
    frames = thin(draft.data.training.frames(), 5000)
    origin, unit = signals[frames].mean(0), signals[frames].std(0)
    read, bias = regress(draft.features[frames], (signals[frames] - origin) / unit)
    return draft.but(encoder={"read": read, "bias": bias, "signals": np.array([origin, unit])})


def more_outputs(draft: Draft, wanted: Layout) -> Draft:
    """From one output for each input to any other number of them.

    The state is linear in nearby outputs and inputs. So the positions are those functions of a
    frame that such a window predicts best: its leading canonical variates.
    """
    if draft.layout.outputs == wanted.outputs:
        return draft
    windows = thin(draft.data.training.windows(draft.layout.history + 1), 20_000)
    middle = windows[:, windows.shape[1] // 2]
    context = np.concatenate([draft.outputs[windows], draft.data.inputs[windows]], -1)
    features = draft.last_features(middle).astype(np.float64)
    own, other = (
        orth(values - values.mean(0), 1e-7)
        for values in (features, context.reshape(len(middle), -1))
    )
    if min(own.shape[1], other.shape[1]) < wanted.outputs:
        raise ValueError(
            f"outputs={wanted.outputs} is more than the observations show: they vary in "
            f"{min(own.shape[1], other.shape[1])} ways that the inputs reach"
        )
    variates = own @ np.linalg.svd(own.T @ other)[0][:, : wanted.outputs] * np.sqrt(len(own))
    weights = np.vstack(regress(features, variates))
    return draft.but(layout=wanted, encoder=with_last_layer(draft.encoder, weights), dynamics={})
