"""A cost for exploring: highest where the plant has often been."""

from dataclasses import dataclass

import numpy as np

from ccf_agents.core.arrays import Array, thin
from ccf_agents.core.dynamics import Sensor
from ccf_agents.core.landmarks import Landmarks
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.model.world_model import WorldModel, parts_of

_FRAMES, _CENTRES = 400, 24
_REACH = 0.5  # Of a visit, as a share of the spread of all.
_FARTHEST = 8.0  # In reaches. Nothing is gained by going further than this from every visit.
_EFFORT = 0.01  # The cost of an input at its bound.
_RECKLESS = 6.0  # A speed of so many spreads costs 1, and this grows with its fourth power.


@dataclass(frozen=True, eq=False)
class Curiosity:
    """The logarithm of how densely a pose was visited, by kernels whose tails reach everywhere.

    Speed counts as a distance from every visit, as it is what reaches new poses on a plant that
    must be pumped. But spinning ever faster shows nothing, and is charged for.
    """

    sensor: Sensor
    landmarks: Landmarks
    visits: Array  # (centres, axes), in units of `reach`
    reach: float
    unseen: Array  # (size,) weights on the squares of the latents that a frame does not show
    mean: Array
    efforts: Array

    @classmethod
    def of(cls, model: WorldModel, rollouts: Rollouts) -> "Curiosity":
        frames = thin(np.arange(len(rollouts.observations)), _FRAMES)
        outputs, sensor = model.encode(rollouts.observations[frames]), model.sensor
        outputs = outputs[np.isfinite(outputs).all(1)]
        landmarks = parts_of(model).encoder.landmarks or Landmarks.of_pose(sensor.space, outputs)
        poses = landmarks(outputs).reshape(len(outputs), -1)
        reach = _REACH * float(np.sqrt(poses.var(0).sum())) or 1.0
        visits = poses[np.random.default_rng(0).permutation(len(poses))[:_CENTRES]] / reach
        unseen = ~sensor.C.any(0) & ~model.angles
        weights = unseen / (unseen.sum() * model.latent_covariance.diagonal() + 1e-300)
        efforts = _EFFORT / np.square(np.ptp(model.action_bounds, axis=0) / 2)
        return cls(sensor, landmarks, visits, reach, weights, sensor.prior_mean, efforts)

    def __call__(self, latent: Array, action: Array) -> Array:
        outputs = latent @ self.sensor.C.T + self.sensor.offset
        pose = self.landmarks(outputs).reshape(*latent.shape[:-1], -1) / self.reach
        speeds = np.square(latent - self.mean) @ self.unseen
        squares = (np.vecdot(pose, pose) + speeds)[..., None] - 2 * pose @ self.visits.T
        density = (1 / (1 + squares + np.vecdot(self.visits, self.visits))).mean(-1)
        reckless = np.square(speeds / _RECKLESS**2)
        return np.asarray(np.log(density + _FARTHEST**-2) + reckless + action**2 @ self.efforts)
