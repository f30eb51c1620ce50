"""What every planner takes and returns."""

from typing import NamedTuple, Protocol

import numpy as np

from ccf_agents.control.problem import Bounds
from ccf_agents.core.arrays import Array


class Plan(NamedTuple):
    trajectory: Array
    action: Array  # the first, within the limits
    solved: bool
    age: int = 0  # how many plans of this episode came before
    notes: object = None  # whatever else the planner needs at the next step


class Planner(Protocol):
    def plan(
        self,
        latent: Array,
        bounds: Bounds,
        previous: Plan | None = None,
        reference: Array | None = None,
    ) -> Plan:
        """The best trajectory from `latent`, given the last step's plan as a warm start.

        `reference` is (steps, size + inputs): the points that replace a quadratic cost's
        minimiser from now on. The last one is held.
        """


def window(reference: Array, horizon: int) -> Array:
    """The next horizon + 1 points of a reference whose last point is held."""
    return reference.take(np.arange(horizon + 1), axis=0, mode="clip")
