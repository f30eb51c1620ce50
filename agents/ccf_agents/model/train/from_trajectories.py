"""Relearn the encoder from the trajectories that a linear model's inputs imply.

The one-step loss hardly sees an error that lasts for several frames, as errors at rarely seen
states do. Without noise in the plant, a window's inputs and one initial latent fix all of it.
"""

from dataclasses import replace

import numpy as np

from ccf_agents.core.regression import solve_ridge
from ccf_agents.model.calibrate import maximise_likelihood
from ccf_agents.model.encoders.front_end import feature_penalty
from ccf_agents.model.initialize.closed_form import RIDGES
from ccf_agents.model.job import Job
from ccf_agents.model.one_step import Learned
from ccf_agents.model.score import CLEARLY_LESS, free_run_error

ROUNDS = 4
PASSES = 3
# Errors of a free run, as shares of the variance.
LOST = 0.3  # Such runs can teach the encoder nothing.
QUIET_PLANT = 0.05  # It rules out much noise in the plant.
GOOD_ENOUGH = 1e-3


def relearned(candidate: Learned, job: Job) -> Learned:
    """If a linear plant has little noise of its own, its free runs can teach the encoder."""
    if not candidate.long_enough:
        return candidate
    share = free_run_error(unmixed(candidate))  # Else a lost direction could hide in the mix.
    for _ in range(ROUNDS if 1e-9 < share < LOST else 0):
        trial = maximise_likelihood(_on_trajectories(candidate), job)
        before, share = share, free_run_error(unmixed(trial))
        # A large error may be the plant's own noise. Only a large gain shows that it was not.
        if not share < (before if before < QUIET_PLANT else before / 2):
            break
        candidate = trial
        if share < GOOD_ENOUGH or share > CLEARLY_LESS * before:
            break
    return candidate


def unmixed(candidate: Learned) -> Learned:
    """Outputs that show the whole state are a mix of it, which the sensor has found: undo it."""
    sensor, outputs = candidate.plant.sensor, candidate.layout.outputs
    if outputs != candidate.layout.memory:
        return candidate
    inverse = np.asarray(np.linalg.pinv(sensor.C[:outputs]), float)
    direct = replace(
        sensor,
        C=np.eye(len(sensor.C), outputs),
        D=sensor.D @ inverse,
        offset=0 * sensor.offset,
        noise=sensor.noise @ inverse,
        floor=inverse.T @ sensor.floor @ inverse,
    )
    encoder = candidate.encoder.remixed(inverse, -sensor.offset @ inverse)
    return candidate.but(encoder=encoder, sensor=direct)


def _on_trajectories(candidate: Learned) -> Learned:
    """With the last layer regressed on the nearest trajectories of the candidate's own dynamics."""
    layout, plant, encoder = candidate.layout, candidate.plant, candidate.encoder
    windows = candidate.cover(candidate.data.training)
    outputs, inputs = candidate.at(windows)
    driven = plant.follow(outputs[:, : layout.delay], inputs).predicted
    driven = driven.swapaxes(0, 1).reshape(len(windows), -1)
    F, responses = plant.typical_transition()[0].T, [plant.sensor.C]
    for _ in range(windows.shape[1] - layout.delay - 1):
        responses.append(F @ responses[-1])
    free = np.hstack(responses)[: layout.memory]  # What each initial latent adds to the outputs.
    if not np.abs(driven).max() < 1e6 * candidate.spread().max():  # Too unstable to run free.
        return candidate
    frames = windows[:, layout.delay :].ravel()
    features = encoder.last_features(candidate.features[frames])
    features = np.column_stack([features, np.ones(len(frames))])
    gram, projection = features.T @ features / len(frames), np.linalg.pinv(free) @ free

    def at_ridge(ridge: float) -> Learned:
        penalty, values = feature_penalty(encoder.last_strength, ridge), candidate.outputs[frames]
        for _ in range(PASSES):
            nearest = driven + (values.reshape(driven.shape) - driven) @ projection
            moments = features.T @ nearest.reshape(values.shape) / len(frames)
            weights = solve_ridge(gram, moments, penalty)
            values = features @ weights
        return candidate.but(encoder=encoder.with_last_layer(weights))

    return min(map(at_ridge, RIDGES), key=free_run_error)
