"""How to drive an env, chosen from a short probe of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from ccf_agents.core.arrays import Array, thin
from ccf_agents.core.regression import standard
from ccf_agents.data.collection import DITHER, EPISODE_STEPS
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.data.wording import counted

PROBE_STEPS = 10 * EPISODE_STEPS
# Distances, as shares of those between any two observations.
ALIKE = 0.2  # Of the starts from each other: resets then show nothing new.
SLOW = 0.1  # Of one step's motion: independent inputs then cancel before they have an effect.
LONGEST_HOLD = 16
HOLDS = 25  # In a long episode.
ROUNDS = 3


@dataclass(frozen=True)
class Exploration:
    """The default suits envs whose resets spread the starts: they then explore for free."""

    hold: int = 1
    """Steps for which a random input is held, on average."""
    episode_steps: int = EPISODE_STEPS
    rounds: int = 0
    """Under its own controller, after half of the steps. Each is followed by a new fit."""
    dither: float = DITHER
    reason: str = "resets spread the starts"

    def __str__(self) -> str:
        held = f"held for about {self.hold} steps" if self.hold > 1 else "new at each step"
        text = f"random inputs, {held}, in episodes of up to {self.episode_steps} steps"
        if self.rounds:
            text += f", then {counted(self.rounds, 'round')} under its own controller"
        return f"{text}, as {self.reason}"


def plan_exploration(probe: Rollouts) -> Exploration:
    """`probe` is of the default exploration."""
    if len(probe) < 4:
        return Exploration(reason="there were too few steps to choose")
    starts, motion = _spreads(probe)
    if starts > ALIKE and motion > SLOW:
        return Exploration()
    if probe.terminated.mean() > 0.5:
        return Exploration(rounds=ROUNDS, reason="random inputs soon end an episode")
    hold = int(np.clip(round(1 / max(motion, 1e-9)), 1, LONGEST_HOLD))
    steps = max(5 * EPISODE_STEPS, HOLDS * hold)
    if starts > ALIKE:
        return Exploration(hold, steps, reason="the plant moves little in a step")
    return Exploration(hold, steps, ROUNDS, reason="every episode starts alike")


def _spreads(probe: Rollouts) -> tuple[float, float]:
    """How far apart the starts are, and how far a step goes.

    Lower quartiles and medians ignore an angle's jump by a turn.
    """
    seen = probe.observations.reshape(len(probe.observations), -1)
    seen = standard(seen) if probe.observations.ndim == 2 else seen.astype(np.float32)
    first = np.cumsum(probe.lengths + 1) - probe.lengths - 1
    steps = np.delete(np.linalg.norm(np.diff(seen, axis=0), axis=1), first[1:] - 1)
    starts, anywhere = (
        float(np.quantile(pdist(seen[thin(frames, 40)]), 0.25))
        for frames in (first, np.arange(len(seen)))
    )
    return starts / (anywhere + 1e-300), float(np.median(steps)) / (anywhere + 1e-300)


class HeldInputs:
    """A policy of uniform random inputs, each of which is kept with the chance 1 - 1 / `hold`."""

    def __init__(self, bounds: tuple[Array, Array], hold: int, seed: int) -> None:
        self._bounds, self._hold, self._rng = bounds, hold, np.random.default_rng(seed)

    def predict(
        self, obs: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        starts = np.asarray(episode_start)[:, None]
        drawn = self._rng.uniform(*self._bounds, (len(starts), len(self._bounds[0])))
        kept = ~starts & (self._rng.random(drawn.shape) > 1 / self._hold)
        inputs = drawn if state is None else np.where(kept, state, drawn)
        return inputs, inputs
