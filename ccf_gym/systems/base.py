"""What every plant has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.systems.canonical import input_rows


class System(ABC):
    """Noiseless dynamics in canonical form, affine in the action, on any leading axes."""

    def __init__(self, orders: Sequence[int]) -> None:
        self.orders = tuple(int(order) for order in orders)
        self.size = sum(self.orders)
        self.inputs = len(self.orders)
        self.input_rows = input_rows(self.orders)

    @abstractmethod
    def step(self, state: Array, action: Array) -> Array:
        """(..., size), (..., inputs) -> (..., size). The action is not clipped."""

    @abstractmethod
    def linearize(self, state: Array, action: Array) -> tuple[Array, Array]:
        """The Jacobians of `step`: (..., size, size) and (..., size, inputs)."""

    def action_towards(self, state: Array, successor: Array) -> Array:
        """The unbounded action that gives the next state the input rows of `successor`."""
        idle = np.zeros((*state.shape[:-1], self.inputs))
        gains = self.linearize(state, idle)[1][..., self.input_rows, :]
        gap = (successor - self.step(state, idle))[..., self.input_rows, None]
        return np.asarray(np.linalg.solve(gains, gap)[..., 0], dtype=np.float64)
