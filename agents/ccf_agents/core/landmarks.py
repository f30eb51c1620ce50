"""Where a mechanism's parts are, as a function of its joint coordinates."""

from dataclasses import dataclass

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.core.parameters import Parameters
from ccf_agents.core.spaces import LatentSpace


@dataclass(frozen=True, eq=False)
class Landmarks(Parameters):
    """points = weights @ [1, y, cos(sums @ y), sin(sums @ y)], for `encode` values y.

    The points are each part's tip or centre, and each target, in pixels of the mechanism's plane.
    """

    sums: Array
    """(terms, outputs): the sums of hinges that are the parts' directions."""
    weights: Array
    """(points, 2, 1 + outputs + 2 * terms)"""

    @classmethod
    def of_pose(cls, space: LatentSpace, samples: Array) -> "Landmarks":
        """Where no parts are known: one point, with an axis for a line and two for an angle."""
        sums = np.diag(np.ones(len(space.angles)) / space.radians)[space.angles]
        scales = np.concatenate(
            [[0], ~space.angles / space.spread(samples), np.ones(2 * len(sums))]
        )
        used = np.concatenate(
            [[False], ~space.angles & (np.ptp(samples, axis=0) > 0), [True] * 2 * len(sums)]
        )
        return cls(sums, np.diag(scales)[None, used.astype(bool)])

    def __call__(self, coordinates: Array) -> Array:
        """(..., outputs) -> (..., points, 2). Further entries, as a latent has, are ignored."""
        return np.tensordot(self.basis(coordinates), self.weights, (-1, -1))

    def basis(self, coordinates: Array) -> Array:
        """(..., 1 + outputs + 2 * terms): the functions that `weights` combine."""
        return basis(coordinates[..., : self.sums.shape[1]], self.sums)


def basis(y: Array, sums: Array) -> Array:
    directions, one = y @ sums.T, np.ones((*y.shape[:-1], 1))
    return np.concatenate([one, y, np.cos(directions), np.sin(directions)], axis=-1)
