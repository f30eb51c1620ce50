"""Observations that stay still while the inputs should have moved the plant."""

from operator import gt
from typing import NamedTuple

import numpy as np

from ccf_agents.control.planners.protocol import Plan
from ccf_agents.control.problem import Problem
from ccf_agents.core.arrays import Array, Mask
from ccf_agents.core.dynamics import Sensor

_DEVIATIONS = 5.0  # Of the encoder's error: a smaller change is no motion.
_WINDOW = 8  # Steps. A longer free run of an unstable plant would leave any true rest.
# The steps of stillness, and the motion missed in those deviations plus shares of the spread, that
# make a fault. No camera repeats a picture to the last bit. But dry friction can hold a real plant
# still, and an encoder's count with it.
_SAME_PICTURE = 2, 2.0, 0.03
_SAME_SIGNALS = 2, 10.0, 0.2
_NOISY = 4, 10.0, 0.4
_WOUND_UP = 0.6  # Of a half range: more than crossing a dead band takes.
_AT_A_STOP = 0.5  # Of the motion that makes a fault.


class Stillness(NamedTuple):
    outputs: Array  # when it began
    latent: Array  # of a free run since then, or since the window began
    disturbance: Array
    origin: Array  # the free run's first latent
    load: Array  # the disturbance when it began
    steps: int = 0
    identical: bool = True  # whether every observation was the same to the last bit
    frozen: bool = False
    unloaded: Array | None = None  # `latent`, had there been no disturbance


class StillnessCheck:
    def __init__(self, problem: Problem, sensor: Sensor, spread: Array, pictures: bool) -> None:
        self._problem, self._sensor, self._pictures = problem, sensor, pictures
        noise = _DEVIATIONS * np.sqrt(sensor.noise.diagonal()) + 1e-9 * spread
        self._noise = noise.tolist()
        # A mechanism's parts are a few pixels wide, and it takes a good part of one to show a move.
        same = _SAME_PICTURE if pictures and problem.mechanics is None else _SAME_SIGNALS
        self._needed = {
            identical: (steps, (deviations / _DEVIATIONS * noise + share * spread).tolist())
            for identical, (steps, deviations, share) in ((True, same), (False, _NOISY))
        }

    def has_ended(self, old: Stillness, outputs: Array, repeated: bool) -> bool:
        """`repeated`: the observation is the last one again."""
        if repeated:
            return False
        if old.frozen and old.identical:
            return True
        return self._differ(outputs, old.outputs, self._noise) or (
            self._problem.mechanics is not None
            and bool((np.isnan(outputs) != np.isnan(old.outputs)).any())
        )

    def update(
        self,
        old: Stillness | None,
        outputs: Array,
        repeated: bool,
        action: Array,
        estimate: Array,
        plan: Plan | None,
    ) -> Stillness:
        """`estimate` is the filter's latent and disturbance after `action` and these outputs.

        `plan` is the last step's.
        """
        size = self._problem.size
        latent, disturbance = estimate[:size], estimate[size:]
        if old is None or self.has_ended(old, outputs, repeated):
            return Stillness(outputs, latent, disturbance, latent, disturbance)
        if old.frozen:
            return old
        if repeated and not old.identical:  # Count from the first of the repeated frames.
            return Stillness(outputs, latent, disturbance, latent, disturbance, steps=1)
        steps = old.steps + 1
        free = self._problem.quick.dynamics.step(old.latent, action + old.disturbance)
        least_steps, least_motion = self._needed[repeated]
        C = self._sensor.C
        excused = self._excused(outputs, least_motion)

        def missed(run: Array) -> bool:
            moved = C @ run if excused is None else np.where(excused, np.nan, C @ run)
            return self._differ(moved, C @ old.origin, least_motion)

        # After a large swing the filter may believe in a disturbance that is not there.
        before, unloaded = old.latent if old.unloaded is None else old.unloaded, None
        if not repeated:
            unloaded = self._problem.quick.dynamics.step(before, action)
        frozen = steps >= least_steps and missed(free) and (unloaded is None or missed(unloaded))
        if repeated and steps > _WINDOW and not frozen and excused is None:
            wound_up = np.abs(disturbance - old.load) > _WOUND_UP * self._problem.spread[size:]
            frozen = bool(wound_up.any())
        if frozen or steps % _WINDOW:
            return old._replace(
                latent=free, steps=steps, identical=repeated, frozen=frozen, unloaded=unloaded
            )
        # The filter explains stillness by a disturbance. That is believed only of a plant that is
        # where the plan wants it, as under a load that changes slowly, and never of a stuck camera.
        wanted = latent if plan is None else plan.trajectory[-1, :size]
        astray = self._differ(C @ wanted, C @ latent, self._noise)
        if astray or (repeated and self._pictures):
            disturbance = old.disturbance
        return Stillness(old.outputs, latent, disturbance, latent, old.load, steps, repeated)

    def _excused(self, outputs: Array, margin: list[float]) -> Mask | None:
        """The outputs that may stand still, if any: those out of sight, and all beside a stop."""
        sensor, problem = self._sensor, self._problem
        if problem.mechanics is None:
            return None
        if sensor.limits is not None:
            gaps = np.abs(sensor.space.difference(outputs, sensor.limits))
            if (gaps < _AT_A_STOP * np.array(margin))[:, : problem.mechanics.joints].any():
                return np.ones(len(outputs), bool)
        hidden = np.isnan(outputs)
        return hidden if hidden.any() else None

    def _differ(self, first: Array, second: Array, least: list[float]) -> bool:
        """So few numbers are quicker as floats."""
        return any(map(gt, map(abs, self._sensor.space.difference(first, second).tolist()), least))
