"""Observations that are stacks of the last few, as Gymnasium's `FrameStackObservation` makes.

A stack says nothing that its episode does not. But it shows past inputs, which an encoder of
positions would copy in place of learning the plant. So such an encoder gets the newest part only.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import thin
from ccf_agents.data.rollouts import Rollouts

CHECKED = 500  # Transitions.


def stack_depth(rollouts: Rollouts) -> int:
    """How many parts the last axis has, each of which is the next one's value a step before."""
    seen, width = rollouts.observations, rollouts.observations.shape[-1]
    steps = thin(np.delete(np.arange(len(seen)), np.cumsum(rollouts.lengths + 1) - 1), CHECKED)
    for part in (size for size in range(1, width // 2 + 1) if width % size == 0):
        if all(np.array_equal(seen[t + 1, ..., :-part], seen[t, ..., part:]) for t in steps):
            return int(width // part)
    return 1


def newest(observations: NDArray[Any], depth: int) -> NDArray[Any]:
    return observations[..., -(observations.shape[-1] // depth) :]
