"""A model's coordinates beside a mechanism's true joints, which it can know only up to a map."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from ccf_agents.core.arrays import Array, Index, Mask
from ccf_agents.core.spaces import wrap


@dataclass(frozen=True, eq=False)
class Hinges:
    """True angle `true[k]` is `signs[k]` times the model's `own[k]`, plus `zeros[k]`."""

    true: Index
    own: Index
    signs: Array
    zeros: Array

    @classmethod
    def matched(cls, outputs: Array, angles: Mask, positions: Array, hinges: Mask) -> "Hinges":
        """The pairs that agree best. Angles are in radians."""
        true, own = np.flatnonzero(hinges), np.flatnonzero(angles)
        turned = np.array([1, -1])[:, None, None, None] * outputs[:, None, own]
        means = np.exp(1j * (positions[:, true, None] - turned)).mean(1)  # (sign, true, own)
        rows, columns = linear_sum_assignment(np.abs(means).max(0), maximize=True)
        flipped = np.abs(means).argmax(0)[rows, columns]
        zeros = np.angle(means[flipped, rows, columns])
        return cls(true[rows], own[columns], 1.0 - 2 * flipped, zeros)

    def angles(self, outputs: Array) -> Array:
        """The true angles, as the model's outputs have them."""
        return self.signs * outputs[..., self.own] + self.zeros

    def errors(self, outputs: Array, positions: Array) -> Array:
        return wrap(self.angles(outputs) - positions[:, self.true])


def estimates(outputs: Array, angles: Mask, positions: Array, hinges: Hinges) -> Array:
    """The true positions from a model's: each hinge from its own, the rest by least squares."""
    spare = outputs[:, np.setdiff1d(np.flatnonzero(angles), hinges.own)]  # A target on a circle.
    lines = np.column_stack(
        [outputs[:, ~angles], np.cos(spare), np.sin(spare), np.ones(len(outputs))]
    )
    estimated: Array = lines @ np.linalg.lstsq(lines, positions)[0]
    estimated[:, hinges.true] = positions[:, hinges.true] + hinges.errors(outputs, positions)
    return estimated
