"""How noisy a mechanism's sensor and its motion are, for the filter."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from ccf_agents.core.arrays import Array
from ccf_agents.model.calibrate import maximise_likelihood, with_sensor
from ccf_agents.model.job import Job
from ccf_agents.model.joints.growing_windows import shooting
from ccf_agents.model.joints.readings import Machine
from ccf_agents.model.joints.shooting import Shooting

# The filter allows for these shares of a typical acceleration: where any terms may have been
# chosen, and where they are those of rigid links.
_DOUBT, _RIGID_DOUBT = 0.1, 0.02
_SHORT, _SHORT_STEPS = 5, 2500
_WANDER = 420  # Unit random accelerations leave n steps a mean square n³ / 420 off their best line.


def with_likeliest_noise(found: Machine, fit: Shooting, job: Job) -> Machine:
    """From the training data alone, which is clear of collisions."""
    found = found.but(data=replace(found.data, held_out=found.data.training))
    doubt = _DOUBT * _accelerations(fit)
    found = with_sensor(found, fit.points[0], doubt, fit.typical_error)
    sensor = maximise_likelihood(found, job, noise_only=True).plant.sensor
    process = np.linalg.qr(np.vstack([sensor.process, np.diag(doubt)])).R
    return found.but(sensor=replace(sensor, process=process))


def with_typical_noise(found: Machine, fit: Shooting) -> Machine:
    """From the median errors of short and long windows, which wild readings do not move."""
    steps = fit.inputs.shape[1]
    short = shooting(found, fit.mechanism, min(_SHORT, steps), _SHORT_STEPS)
    noise, total = _deviation(short), _deviation(fit)
    process = np.sqrt(np.maximum(total**2 - noise**2, 0) * _WANDER / max(steps, 2 * _SHORT) ** 3)
    process = np.hypot(process, _RIGID_DOUBT * _accelerations(fit))
    return with_sensor(found, fit.points[0], process, noise)


def _deviation(fit: Shooting) -> Array:
    """Each window's start takes two degrees of freedom from its errors."""
    frames = fit.positions.shape[1]
    return np.asarray(fit.typical_error * np.sqrt(frames / chdtri(frames - 2, 0.5)))


def _accelerations(fit: Shooting) -> Array:
    return np.asarray(np.diff(fit.states, axis=1)[..., len(fit.scale) :].std((0, 1)))
