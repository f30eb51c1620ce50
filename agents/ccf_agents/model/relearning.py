"""Relearn the encoder from the trajectories that a linear model's inputs imply.

The one-step loss hardly sees an error that lasts for several frames, as errors at rarely seen
states do. Without noise in the plant, a window's inputs and one initial latent fix all of it.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ccf_agents.model.calibration import cover, free_run_errors, held_out_error
from ccf_agents.model.draft import Draft
from ccf_agents.model.encoder import with_last_layer
from ccf_agents.model.filtering import run_filter, transition
from ccf_agents.model.start import RIDGES, penalty

PASSES = 3


def relearned(draft: Draft) -> Draft:
    """The draft whose last layer is regressed on the nearest trajectories of its own dynamics."""
    layout, windows = draft.layout, cover(draft, draft.data.training)
    outputs, inputs = draft.outputs[windows], draft.data.inputs[windows]
    driven = run_filter(layout, draft.dynamics, outputs[:, : layout.delay], inputs).predicted
    driven = driven.swapaxes(0, 1).reshape(len(windows), -1)
    F, responses = transition(layout, layout.wiring | draft.dynamics), [draft.dynamics["C"]]
    for _ in range(windows.shape[1] - layout.delay - 1):
        responses.append(F @ responses[-1])
    free = np.hstack(responses)[: layout.memory]  # What each initial latent adds to the outputs.
    if not np.abs(driven).max() < 1e6 * draft.spread().max():  # Too unstable to run free.
        return draft
    frames = windows[:, layout.delay :].ravel()
    features = np.column_stack([draft.last_features(frames), np.ones(len(frames))])
    gram, projection = features.T @ features / len(frames), np.linalg.pinv(free) @ free

    def at_ridge(ridge: float) -> Draft:
        normal = cho_factor(gram + np.diag(penalty(gram, draft.last_strength(), ridge)))
        values = draft.outputs[frames]
        for _ in range(PASSES):
            nearest = driven + (values.reshape(driven.shape) - driven) @ projection
            weights = cho_solve(normal, features.T @ nearest.reshape(values.shape) / len(frames))
            values = features @ weights
        return draft.but(encoder=with_last_layer(draft.encoder, weights))

    return min(map(at_ridge, RIDGES), key=lambda each: held_out_error(each, free_run_errors))
