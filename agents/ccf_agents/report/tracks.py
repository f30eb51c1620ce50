"""Windows of rollouts as a model sees them: encoded, and followed by its Kalman filter."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ccf_agents.control.interface import output_spread
from ccf_agents.core.arrays import Array, Index, thin
from ccf_agents.core.kalman import VAGUE, Belief, System, run_filter
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.model.experience import Stretches
from ccf_agents.model.linearization import latent_spread, linearize
from ccf_agents.model.world_model import WorldModel

MOST_FRAMES = 5000
WINDOW_STEPS = 20, 100  # Shortest and longest, where the episodes allow.
ENOUGH_WINDOWS = 15
_FLOOR = 1e-10  # Added to variances, as a share of the typical ones.
_FURTHEST = 1e6  # Spreads at which a diverging latent is stopped.


class Followed(NamedTuple):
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
    filtered: Followed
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
    clear = _between_stops(model, rollouts, stretches)
    enough = len(clear.windows(known + WINDOW_STEPS[0] // 2)) > 0
    return follow_windows(model, rollouts, cut(clear if enough else stretches, known), known)


def _between_stops(model: WorldModel, rollouts: Rollouts, stretches: Stretches) -> Stretches:
    """A model that knows where its joints stop claims nothing beyond there."""
    limits = model.sensor.limits
    if limits is None or np.isinf(limits).all():
        return stretches
    outputs = model.encode(rollouts.observations)
    return stretches.within(((outputs >= limits[0]) & (outputs <= limits[1])).all(1))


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


def advance(model: WorldModel, latents: Array, inputs: Array) -> Array:
    """One step, which stays finite however unstable the model is."""
    limit = _FURTHEST * latent_spread(model) + np.abs(model.sensor.prior_mean)
    return np.clip(np.nan_to_num(model.planning_dynamics.step(latents, inputs)), -limit, limit)


def _filter(model: WorldModel, outputs: Array, inputs: Array) -> Followed:
    """Each window has a covariance of its own, and may start in mid-episode."""
    sensor, dynamics = model.sensor, model.planning_dynamics
    floor = _FLOOR * np.diag(latent_spread(model) ** 2)
    system = System(
        step=partial(advance, model),
        transition=lambda z, u: np.nan_to_num(dynamics.linearize(z[:, 0], u[:, 0])[0]),
        observe=sensor.observe,
        C=sensor.C,
        noise=sensor.noise + _FLOOR * np.diag(output_spread(model) ** 2),
        process_noise=sensor.process_noise + floor,
        space=sensor.space,
    )
    each = len(outputs), 1, 1
    prior = Belief(
        np.tile(sensor.prior_mean, each), np.tile(VAGUE * (model.latent_covariance + floor), each)
    )
    run = run_filter(system, prior, *(v.swapaxes(0, 1)[:, :, None] for v in (outputs, inputs)))
    latents, predicted = (v[:, :, 0].swapaxes(0, 1) for v in (run.latents, run.predicted))
    S, gains, F = (np.stack(v, axis=1) for v in (run.covariances, run.gains, run.transitions))
    return Followed(latents, sensor.space.difference(outputs, predicted), S, gains.mT, F)
