"""Where a mechanism's parts are, as a function of its joint coordinates."""

from dataclasses import dataclass

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.core.parameters import Parameters


@dataclass(frozen=True, eq=False)
class Landmarks(Parameters):
    """points = weights @ [1, y, cos(sums @ y), sin(sums @ y)], for `encode` values y.

    The points are each part's tip or centre, and each target, in pixels of the mechanism's plane.
    """

    sums: Array
    """(terms, outputs): the sums of hinges that are the parts' directions."""
    weights: Array
    """(points, 2, 1 + outputs + 2 * terms)"""

    def __call__(self, coordinates: Array) -> Array:
        """(..., outputs) -> (..., points, 2). Further entries, as a latent has, are ignored."""
        return np.tensordot(self.basis(coordinates), self.weights, (-1, -1))

    def basis(self, coordinates: Array) -> Array:
        """(..., 1 + outputs + 2 * terms): the functions that `weights` combine."""
        y = coordinates[..., : self.sums.shape[1]]
        directions, one = y @ self.sums.T, np.ones((*y.shape[:-1], 1))
        return np.concatenate([one, y, np.cos(directions), np.sin(directions)], axis=-1)
