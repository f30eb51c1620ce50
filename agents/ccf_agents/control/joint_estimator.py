"""A mechanism's filter. It doubts a wild reading, and doubts its model after a knock."""

from functools import cached_property

import numpy as np

from ccf_agents.control.estimator import Estimator, Innovation, Suspicion
from ccf_agents.core.arrays import Array, Index
from ccf_agents.core.kalman import Belief

_WILD = 5.0  # Standard deviations by which a reading misses, before it is doubted.
_CALM = 0.001  # The share of the process noise that is left at rest.
_MOTION = 0.1  # The share that typical speeds add.
# How much faster the disturbance drifts in motion or unrest. It stands for the model's local error.
_LOAD = 400.0
_MEMORY = 0.75  # Of the running mean of misses, whose standard deviation is then 0.38.
_DRIFTING = 1.1  # A mean beyond this is taken for a force that the model lacks.
_ALARM, _CALMING = 0.5, 0.9  # The share that its squared excess adds, and what a step keeps.


class JointEstimator(Estimator):
    """Its outputs are the first entries of the latent, each in a unit of its own."""

    @cached_property
    def _speeds(self) -> Index:
        assert self._problem.mechanics is not None
        return len(self._C) + np.arange(self._problem.mechanics.joints)

    def _unexplained(self, belief: Belief, suspicion: Suspicion | None) -> Array:
        """A model errs mostly in fast motion. Balancing needs the noise averaged over many frames.

        So the process noise grows with the speeds' squares, and with misses that keep their sign.
        """
        size, speeds = self._size, self._speeds
        motion = np.square(belief.mean[speeds] / self._problem.spread[speeds]).mean()
        noise: Array = self._process_noise.copy()
        unrest = suspicion.unrest if suspicion else 1.0
        noise[:size, :size] *= min(_CALM + _MOTION * motion, 1.0) + unrest
        noise[size:, size:] *= 1 + _LOAD * (motion + unrest)
        return np.asarray(noise)

    def _correct(
        self, belief: Belief, error: Array, suspicion: Suspicion | None
    ) -> tuple[Belief, Innovation]:
        """A reading that is wild twice on the same side, or three times, was right.

        The plant was knocked, so positions and speeds become as unsure as they were missed.
        """
        before, drift, unrest = suspicion or (np.zeros(len(error), int), 0.0, 0.0)
        covariance, used, misses = self._expected(belief), ~np.isnan(error), np.nan_to_num(error)
        variances = covariance.diagonal()
        wild = misses**2 > _WILD**2 * np.maximum(variances, np.square(self._sensor.step_error))
        if (wild & ((misses * before > 0) | (np.abs(before) > 1))).any():
            squares = np.square(misses / self._C.diagonal())
            belief = _widened(belief, np.append(squares, squares[: len(self._speeds)]))
        else:
            used &= ~wild
        mean, P = self._correct_some(belief, error, used)
        drift = _MEMORY * drift + (1 - _MEMORY) * ~wild * misses / np.sqrt(variances)
        unrest = _CALMING * unrest + _ALARM * max(np.abs(drift).max() - _DRIFTING, 0.0) ** 2
        runs = np.where(wild, np.copysign(np.abs(before) + 1, misses), 0).astype(int)
        corrected = Belief(self._problem.between_stops(mean), P)
        return corrected, Innovation(error, covariance, Suspicion(runs, drift, float(unrest)))

    def _start(self, outputs: Array, action: Array) -> Belief:
        """A first reading has nothing to be wild by, and says nothing of the speeds."""
        mean, covariance = self._prior.mean.copy(), self._prior.covariance
        mean[self._speeds] = 0.0  # Their mean is that of whatever spun in the training data.
        missed = np.nan_to_num(self._innovation(mean, outputs, action))
        apart = Belief(mean, np.diag(covariance.diagonal()))
        return _widened(apart, np.square(missed / self._C.diagonal()))


def _widened(belief: Belief, variances: Array) -> Belief:
    """By those of its first entries."""
    padded = np.pad(variances, (0, len(belief.mean) - len(variances)))
    return Belief(belief.mean, belief.covariance + np.diag(padded))
