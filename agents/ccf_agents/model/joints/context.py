"""Coordinates that change only between episodes, as a target's do. No force acts on them."""

from dataclasses import replace

import numpy as np

from ccf_agents.core.arrays import Array, Mask, thin
from ccf_agents.model.encoders.coordinates import CoordinateEncoder
from ccf_agents.model.experience import Experience
from ccf_agents.model.joints.readings import Machine

_STEPS, _WINDOWS = 24, 4000
_WANDER = 1.6  # White noise changes no more over many steps than over one.
_NEGLIGIBLE = 0.01  # Nor does a change count that is this share of those between episodes.
_DRIFT = 0.02  # Of the sensor's noise, in a step: the filter averages over some fifty frames.


def still(data: Experience, encoder: CoordinateEncoder, distinct: float = 0.0) -> Mask:
    """The outputs that keep their value through an episode, up to noise.

    Their spread over all episodes must be `distinct` times that noise.
    """
    values = _windows(data, encoder)
    short, long = (np.quantile(np.abs(values[:, k] - values[:, 0]), 0.75, axis=0) for k in (1, -1))
    spread = values[:, 0].std(0)
    steady = long <= _WANDER * short + _NEGLIGIBLE * spread
    return np.asarray(steady & (spread >= distinct * long))


def with_context(found: Machine, context: CoordinateEncoder) -> Machine:
    """With these outputs after the joints'. Nothing else is correlated with them."""
    layout, sensor, count = found.dynamics.layout, found.plant.sensor, len(context.signals)
    if not count:
        return found
    values = _windows(found.data, context)
    noise = np.quantile(np.abs(values[:, -1] - values[:, 0]), 0.9, axis=0) / 2.33 + 1e-5
    joints, outputs = layout.outputs, layout.outputs + count
    angles = layout.angles + tuple(joints + k for k in context.wrapped)
    layout = replace(layout, outputs=outputs, context=count, angles=angles)

    def widened(matrix: Array, diagonal: Array) -> Array:
        at = [joints] * count
        wide = np.insert(np.insert(matrix, at, 0.0, axis=0), at, 0.0, axis=1)
        wide[joints:outputs, joints:outputs] = np.diag(diagonal)
        return wide

    sensor = replace(
        sensor,
        C=np.eye(layout.size, outputs),
        D=np.zeros((layout.inputs, outputs)),
        offset=np.zeros((1, outputs)),
        noise=widened(sensor.noise, noise),
        floor=widened(sensor.floor, np.full(count, 1e-10)),
        process=widened(sensor.process, _DRIFT * noise),
        typical=np.insert(sensor.typical, [joints] * count, values[:, 0].mean(0), axis=1),
        scatter=widened(sensor.scatter, values[:, 0].var(0) + noise**2),
    )
    dynamics = replace(found.dynamics, layout=layout)
    return found.but(encoder=found.encoder.followed_by(context), dynamics=dynamics, sensor=sensor)


def _windows(data: Experience, encoder: CoordinateEncoder) -> Array:
    frames = thin(data.episodes.windows(min(_STEPS, data.typical_steps())), _WINDOWS)
    return encoder.space.unwrap(encoder.read(data.observations[frames]), axis=1)
