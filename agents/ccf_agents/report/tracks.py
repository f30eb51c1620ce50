"""Windows of rollouts as a model sees them: encoded, and followed by its Kalman filter."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ccf_agents.control.interface import output_spread
from ccf_agents.core.arrays import Array
from ccf_agents.core.spaces import wrap
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.model.linearization import latent_spread, linearize
from ccf_agents.model.windows import Index, Stretches, thin
from ccf_agents.model.world_model import WorldModel

MOST_FRAMES = 5000
WINDOW_STEPS = 20, 100  # Shortest and longest, where the episodes allow.
ENOUGH_WINDOWS = 15
VAGUE = 1e4  # A window's prior covariance, as a multiple of the latents' own.
_FLOOR = 1e-10  # Added to variances, as a share of the typical ones.
_FURTHEST = 1e6  # Spreads at which a diverging latent is stopped.


class Filtered(NamedTuple):
    """Each is (windows, time, ...)."""

    latents: Array
    """After the frame is seen."""
    surprises: Array
    """The frame's outputs minus their prediction: the innovations."""
    covariances: Array
    """That the filter expects of the surprises."""
    gains: Array
    transitions: Array
    """The Jacobians of the steps that follow."""


@dataclass(frozen=True, eq=False)
class Tracks:
    model: WorldModel
    frames: Index
    """(windows, time): their numbers in the rollouts."""
    outputs: Array
    """(windows, time, outputs): `encode` of the frames."""
    novelty: Array
    inputs: Array
    """(windows, time, inputs). At an episode's last frame, the last input is repeated."""
    filtered: Filtered
    known: int
    """The first time at which the filter has seen enough to know the latent."""

    @property
    def surprises(self) -> Array:
        """(windows, time, outputs) one-step errors from a known latent, in spreads."""
        return self.filtered.surprises[:, self.known + 1 :] / output_spread(self.model)


def follow(model: WorldModel, rollouts: Rollouts, stretches: Stretches) -> Tracks:
    """Cut `stretches` into windows of one length, and follow each."""
    memory, outputs = len(linearize(model).plant), len(model.sensor.C)
    known = model.delay + -(-memory // outputs) - 1
    return follow_windows(model, rollouts, cut(stretches, known), known)


def follow_windows(model: WorldModel, rollouts: Rollouts, windows: Index, known: int) -> Tracks:
    seen, novelty = model.inspect(rollouts.observations[windows.ravel()])
    seen, inputs = seen.reshape(*windows.shape, -1), inputs_at(rollouts, windows)
    with np.errstate(all="ignore"):
        filtered = _filter(model, seen, inputs)
    return Tracks(model, windows, seen, novelty.reshape(windows.shape), inputs, filtered, known)


def whole(rollouts: Rollouts) -> Stretches:
    steps = rollouts.lengths
    return Stretches(np.cumsum(steps + 1) - steps - 1, steps)


def cut(stretches: Stretches, known: int, most_frames: int = MOST_FRAMES) -> Index:
    """Frame numbers (windows, time), with at least one step after time `known`."""
    wanted = known + int(np.clip(stretches.steps.sum() // ENOUGH_WINDOWS, *WINDOW_STEPS))
    steps = max(min(wanted, stretches.typical_steps()), known + 1)
    used = Stretches(stretches.first, stretches.steps // steps * steps)  # So that none overlap.
    windows = thin(used.windows(steps, steps), max(most_frames // (steps + 1), ENOUGH_WINDOWS))
    if not len(windows):
        raise ValueError(
            f"the episodes are too short: judging this model takes {steps} steps in a row, and "
            f"the longest stretch that it has not seen has {stretches.steps.max()}"
        )
    return windows


def inputs_at(rollouts: Rollouts, frames: Index) -> Array:
    episode = np.searchsorted(whole(rollouts).first, frames, side="right") - 1
    last = np.cumsum(rollouts.lengths)[episode] - 1
    return np.asarray(rollouts.actions[np.minimum(frames - episode, last)], dtype=np.float64)


def difference(model: WorldModel, first: Array, second: Array) -> Array:
    """first - second for outputs: angles differ the short way round."""
    return wrap(first - second) if model.sensor.periodic else first - second


def observe(model: WorldModel, latents: Array, inputs: Array) -> Array:
    sensor = model.sensor
    return latents @ sensor.C.T + inputs @ sensor.D.T + sensor.offset


def advance(model: WorldModel, latents: Array, inputs: Array) -> Array:
    """One step, which stays finite however unstable the model is."""
    limit = _FURTHEST * latent_spread(model) + np.abs(model.sensor.prior_mean)
    return np.clip(np.nan_to_num(model.planning_dynamics.step(latents, inputs)), -limit, limit)


def _filter(model: WorldModel, outputs: Array, inputs: Array) -> Filtered:
    """An extended Kalman filter in Joseph's form. A window may start in mid-episode."""
    sensor, C, identity = model.sensor, model.sensor.C, np.eye(model.sensor.C.shape[1])
    floor = _FLOOR * np.diag(latent_spread(model) ** 2)
    noise = sensor.noise + _FLOOR * np.diag(output_spread(model) ** 2)
    latent = np.tile(sensor.prior_mean, (len(outputs), 1))
    P = np.tile(VAGUE * (model.latent_covariance + floor), (len(outputs), 1, 1))
    steps = []
    for seen, applied in zip(outputs.swapaxes(0, 1), inputs.swapaxes(0, 1), strict=True):
        surprise = difference(model, seen, observe(model, latent, applied))
        S = C @ P @ C.T + noise
        K = np.linalg.solve(S, C @ P).mT
        latent, kept = latent + np.einsum("wij,wj->wi", K, surprise), identity - K @ C
        F = np.nan_to_num(model.planning_dynamics.linearize(latent, applied)[0])
        steps.append((latent, surprise, S, K, F))
        P = F @ (kept @ P @ kept.mT + K @ noise @ K.mT) @ F.mT + sensor.process_noise + floor
        latent = advance(model, latent, applied)
    return Filtered(*(np.stack(values, axis=1) for values in zip(*steps, strict=True)))
