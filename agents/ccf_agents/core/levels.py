"""Discrete actions as points among continuous inputs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ccf_agents.core.arrays import Array, Index
from ccf_agents.core.parameters import Parameters


@dataclass(frozen=True, eq=False)
class Levels(Parameters):
    """Action `first + k` acts as the inputs `values[k]`, each of which spans -1 to 1."""

    first: int
    values: Array
    """(actions, inputs)"""

    @classmethod
    def in_order(cls, first: int, count: int) -> "Levels":
        return cls(first, np.linspace(-1, 1, count)[:, None])

    @property
    def last(self) -> int:
        return self.first + len(self.values) - 1

    def inputs(self, actions: ArrayLike) -> Array:
        """(..., inputs) for actions of any shape, with or without a last axis of one."""
        given = np.asarray(actions)
        given = given[..., 0] if given.shape[-1:] == (1,) else given
        if not np.isin(given, np.arange(self.first, self.last + 1)).all():
            raise ValueError(
                f"actions must be whole numbers from {self.first} to {self.last}, "
                f"not {actions!r:.60}"
            )
        return np.asarray(self.values[given.astype(np.int64) - self.first])

    def nearest(self, inputs: Array) -> Index:
        """The actions (...) whose levels are closest to (..., inputs)."""
        distances = np.square(inputs[..., None, :] - self.values).sum(-1)
        return np.asarray(self.first + distances.argmin(-1))
