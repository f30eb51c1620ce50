"""Any encoder, with linear dynamics and a cost fitted by regression, as a model for `MPCAgent`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.core.dynamics import LinearDynamics, Sensor
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.model.reward.fit import fit_reward
from ccf_benchmarks.sweep.evaluation import Encode

_HELD_OUT_EPISODES = 6  # One in this many chooses the cost's terms.


class RegressedModel:
    """latent' ≈ A latent + B action + offset, on the encoder's outputs as they are."""

    def __init__(self, rollouts: Rollouts, encode: Encode) -> None:
        if rollouts.rewards is None:
            raise ValueError("an encoder's controller needs rewards, and goal tasks keep none")
        self.encode, self.action_bounds = encode, rollouts.action_bounds
        self.observation_shape = rollouts.observations.shape[1:]
        latents = _checked(encode(rollouts.observations), len(rollouts.observations))
        now, actions = starts(rollouts), rollouts.actions.astype(np.float64)
        size, inputs = latents.shape[1], actions.shape[1]
        self.planning_dynamics = regress(latents[now], actions, latents[now + 1])
        errors = latents[now + 1] - self.planning_dynamics.step(latents[now], actions)
        self.latent_covariance = _covariance(latents)
        self.angles = np.zeros(size, dtype=np.bool_)
        self.sensor = Sensor(
            C=np.eye(size),
            D=np.zeros((size, inputs)),
            offset=np.zeros(size),
            noise=_covariance(errors) / 2,
            process_noise=_covariance(errors) / 2,
            prior_mean=latents.mean(axis=0),
            prior_covariance=self.latent_covariance,
        )
        held_out = (now - np.arange(len(now))) % _HELD_OUT_EPISODES == 1
        rewards = rollouts.rewards.astype(np.float64)
        self.cost = fit_reward(latents[now], actions, rewards, held_out, self.angles)

    def inspect(
        self, observations: NDArray[Any], gains: Array | None = None
    ) -> tuple[NDArray[Any], Array]:
        """No frame is novel, so the agent finds no gain to apply."""
        return self.encode(observations), np.zeros(len(observations))


def starts(rollouts: Rollouts) -> NDArray[np.intp]:
    """The index of each transition's first frame."""
    return np.arange(rollouts.transitions) + np.repeat(np.arange(len(rollouts)), rollouts.lengths)


def regress(latents: Array, actions: Array, following: Array) -> LinearDynamics:
    design = np.column_stack([latents, actions, np.ones(len(latents))])
    weights, size = np.linalg.lstsq(design, following)[0].T, latents.shape[1]
    return LinearDynamics(weights[:, :size], weights[:, size:-1], weights[:, -1])


def _covariance(values: Array) -> Array:
    return np.atleast_2d(np.cov(values.T))


def _checked(encoded: Any, frames: int) -> Array:
    latents = np.asarray(encoded, dtype=np.float64)
    if latents.ndim != 2 or len(latents) != frames or not np.isfinite(latents).all():
        raise ValueError(
            f"the encoder must turn {frames} frames into finite values of shape "
            f"({frames}, latents), and gave shape {latents.shape}"
        )
    return latents
