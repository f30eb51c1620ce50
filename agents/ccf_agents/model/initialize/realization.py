"""From a regression on lagged outputs to a linear model in canonical form."""

from dataclasses import replace

import numpy as np

from ccf_agents.core.arrays import Array, thin
from ccf_agents.core.canonical import impulse_response, realize
from ccf_agents.model import one_step
from ccf_agents.model.calibrate import with_sensor
from ccf_agents.model.candidate import MOST_FRAMES
from ccf_agents.model.dynamics.layouts import Lags
from ccf_agents.model.one_step import C, Canonical
from ccf_agents.model.score import CLEARLY_LESS, clearer


def realized(candidate: C, layout: Lags) -> C:
    """Chains with the impulse response of the regression, so that the lags add no poles.

    More lags than the order absorb the encoder's errors, which would bias the response. But on
    nearly exact data they are collinear, and their own poles are arbitrary. One of those that is
    unstable outgrows the plant's in the response, and takes its place. So the fewest lags compete.
    """
    room = (candidate.data.typical_steps() - layout.delay) // 3
    long = replace(layout, lags=max(layout.lags, min(3 * layout.lags, room)))
    steps = 4 * sum(layout.orders) + 8
    many = _from_lags(candidate, long, steps)
    if many.window_steps >= 3 * steps:  # A finely sampled plant hardly moves in the first steps.
        many = clearer(many, _from_lags(candidate, long, many.window_steps), CLEARLY_LESS)
    if not many.long_enough and long == layout:
        return many
    return clearer(many, _from_lags(candidate, layout, 2 * sum(layout.orders) + 2), 0.1)


def with_direct_sensor(candidate: C) -> C:
    """For outputs that are the newest part of the memory: the noise is that of the one-step fit."""
    layout = candidate.dynamics.layout
    windows, weights = one_step.sample(candidate, candidate.data.training, MOST_FRAMES)
    errors = (one_step.residuals(candidate, windows) * weights).std(0)
    return with_sensor(
        candidate,
        one_step.transitions(candidate, windows)[0],
        process=errors[layout.rows],
        noise=0.3 * np.minimum(errors, np.median(errors)),
    )


def _from_lags(candidate: C, layout: Lags, steps: int) -> C:
    response = _response(one_step.with_layout(candidate, layout), layout.delay + steps)
    A, C = realize(response[layout.delay :], layout.orders)
    chains = layout.chains()
    candidate = one_step.with_layout(candidate, chains)
    dynamics = replace(candidate.dynamics, linear=A[chains.rows].T * candidate.dynamics.wiring.mask)
    outputs = candidate.outputs[thin(candidate.data.training.frames(), MOST_FRAMES)]
    size = np.sqrt(chains.size * outputs.var(0).sum() / np.square(C).sum())
    candidate = with_sensor(
        candidate.but(dynamics=dynamics),
        size * np.vstack([np.eye(chains.size), -np.eye(chains.size)]),
        process=np.full(layout.inputs, 0.1),
        noise=0.02 * outputs.std(0),
    )
    sensor = np.eye(chains.size, chains.memory) @ C.T
    return candidate.but(
        sensor=replace(candidate.plant.sensor, C=sensor, offset=outputs.mean(0)[None])
    )


def _response(candidate: Canonical, steps: int) -> Array:
    layout, matrix = candidate.layout, one_step.regressed(candidate).dynamics.matrix
    assert matrix is not None
    A, B = np.hsplit(matrix, [layout.size])
    return impulse_response(A, B, np.eye(layout.outputs, layout.size), steps)
