"""What the predictions and the plans say of the loop as a whole."""

from operator import gt
from typing import NamedTuple

import numpy as np

from ccf_agents.control.estimator import Innovation
from ccf_agents.control.health.swings import Swings
from ccf_agents.control.planners.protocol import Plan
from ccf_agents.control.problem import Problem
from ccf_agents.control.status import Status
from ccf_agents.core.arrays import Array
from ccf_agents.core.dynamics import Sensor

# A prediction misses by more than so many of its standard deviations and this share of a typical
# step's motion.
_DEVIATIONS, _MISS = 4.0, 0.08
_MISSES, _OUT_OF = 5, 8
_SWING = 0.1  # Of the spread: the least that counts.
_SWINGING_UP = 0.7  # Radians from where the plan ends, beyond which growing swings are the plan.
_BEYOND = 0.02  # Of the spread. A soft limit that binds is passed by about half of this.


class Record(NamedTuple):
    misses: int  # a bit for each of the last few steps
    swings: tuple[Swings, ...]

    @property
    def oscillating(self) -> bool:
        return any(each.undamped for each in self.swings)

    @property
    def mismatched(self) -> bool:
        return self.misses.bit_count() >= _MISSES


class LoopCheck:
    def __init__(self, problem: Problem, sensor: Sensor, spread: Array) -> None:
        self._problem, self._sensor = problem, sensor
        noise = np.sqrt(sensor.noise.diagonal())
        self._usual = np.broadcast_to(sensor.step_error, len(spread)).tolist()
        self._misses = (_MISS * np.minimum(_step_motion(problem, sensor), spread)).tolist()
        self._swings = (_SWING * spread + 2 * _DEVIATIONS * noise).tolist()
        if (soft := problem.soft) is not None:
            self._beyond = np.abs(soft.rows @ np.linalg.pinv(sensor.C)) @ (
                _BEYOND * spread + 3 * noise
            )

    def update(
        self, old: Record | None, outputs: Array, innovation: Innovation, plan: Plan, steady: bool
    ) -> Record:
        """`steady`: the aim is the last step's, so that the plant has no cause to swing."""
        values, excess = self._from_goal(outputs, plan), self._excess(innovation)
        if values and old is not None and old.swings and steady:
            each = zip(old.swings, values, self._swings, excess, strict=True)
            swings = [one.after(value, least, beyond > 0) for one, value, least, beyond in each]
        else:
            swings = [Swings(value, value) for value in values]
        missed = any(map(gt, excess, self._misses))
        return Record((2 * (old.misses if old else 0) + missed) % 2**_OUT_OF, tuple(swings))

    def missed(self, innovation: Innovation) -> bool:
        return any(map(gt, self._excess(innovation), self._misses))

    def limits(self, latent: Array, plan: Plan) -> Status | None:
        if (soft := self._problem.soft) is None:
            return None
        if (np.abs(soft.excess(latent)) > self._beyond).any():
            return Status.LIMIT_BROKEN
        ahead = soft.excess(plan.trajectory[1:, : self._problem.size])
        return Status.LIMIT_AHEAD if (np.abs(ahead) > self._beyond).any() else None

    def _excess(self, innovation: Innovation) -> list[float]:
        """Of each error over what is usual. So few numbers are quicker as floats."""
        errors, variances = innovation.error.tolist(), innovation.covariance.diagonal().tolist()
        return [
            abs(error) - _DEVIATIONS * max(abs(variance) ** 0.5, usual)
            for error, variance, usual in zip(errors, variances, self._usual, strict=True)
        ]

    def _from_goal(self, outputs: Array, plan: Plan) -> list[float]:
        """The outputs, with angles measured from the plan's end; none if they are far from it."""
        space = self._sensor.space
        if not space.periodic:
            return list(outputs.tolist())
        end = self._sensor.observe(*np.split(plan.trajectory[-2], [self._problem.size]))
        away = space.difference(outputs, end)
        if (np.abs(away / space.radians)[space.angles] > _SWINGING_UP).any():
            return []
        return list(np.where(space.angles, away, outputs).tolist())


def _step_motion(problem: Problem, sensor: Sensor) -> Array:
    """(outputs,) the standard deviation of a step's change, over the training data."""
    F = problem.jacobian(np.concatenate([problem.mean, problem.bounds.last]))
    moved, pushed = np.hsplit(sensor.C @ (F - np.eye(*F.shape)), [problem.size])
    variance = np.vecdot(moved @ problem.covariance, moved)
    return np.asarray(np.sqrt(abs(variance) + pushed**2 @ problem.spread[problem.size :] ** 2 / 3))
