"""Tasks whose rewards say nothing of the state, except that an episode should end."""

from dataclasses import dataclass, replace

import numpy as np

from ccf_agents.core.arrays import Array, Index
from ccf_agents.core.places import PlaceCost
from ccf_agents.core.regression import regress
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.model.reward.place import Steps, fit_place

_EXACT = 1e-4  # Of the rewards' spread.
_BEYOND = 0.3  # Of the way from the usual poses. A planner would stop just short of its aim.
_PATIENCE = 400  # A bonus is spread over so many steps, to weigh it against the price of inputs.


@dataclass(frozen=True, eq=False)
class Wage:
    """Until its episode ends, a step earns base - prices·u²."""

    base: float
    prices: Array
    frames: Index
    """Those from which a step ended its episode, and did better than by going on."""
    bonus: float
    """What such a step earned beyond the wage."""

    @classmethod
    def of(cls, rollouts: Rollouts) -> "Wage | None":
        """None if there are no rewards, or if they depend on more than the inputs."""
        episodes = np.flatnonzero(rollouts.terminated)
        ends = np.cumsum(rollouts.lengths)[episodes] - 1
        if rollouts.rewards is None or len(ends) == rollouts.transitions:
            return None
        rewards, pushes = (
            rollouts.rewards.astype(np.float64),
            np.square(rollouts.actions, dtype=float),
        )
        living, pushed = np.delete(rewards, ends), np.delete(pushes, ends, axis=0)
        base, prices = float(living[0]), np.zeros(pushes.shape[1])
        if np.ptp(living) > 0:
            slopes, intercept = regress(pushed, living[:, None])
            base, prices = float(intercept[0, 0]), -slopes[:, 0]
            if np.abs(base - pushed @ prices - living).max() > _EXACT * np.ptp(living):
                return None
            base *= abs(base) > _EXACT * np.ptp(living)
        bonuses = rewards[ends] - base + pushes[ends] @ prices
        slack = _EXACT * np.abs(rewards).max()
        good = (bonuses >= -slack) & (bonuses > _PATIENCE * base + slack)
        bonus = float(bonuses[good].mean()) if good.any() else 0.0
        return cls(base, np.maximum(prices, 0), (ends + episodes)[good], bonus)


def fit_ending(steps: Steps, ended: Array, wage: Wage) -> PlaceCost:
    """The cost that leads through where the steps with `ended` = 1 went."""
    place = fit_place(steps, ended, bounded=True, ending=True)
    depth, height = wage.bonus / _PATIENCE - wage.base, place.levels[1]
    return replace(
        place,
        levels=np.array([wage.base, wage.bonus * min(height, 1.0)]),
        prices=wage.prices,
        guidance=np.append(depth, place.guidance[1:]),
        aim=-_BEYOND * (place.weights @ steps.bases[0]).mean(1),
        restraint=place.restraint * depth / height,
    )
