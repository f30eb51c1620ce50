"""Nonlinear plants that are affine in their inputs (the paper's equations 72-75)."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ccf_gym.arrays import Array
from ccf_gym.systems.base import System


class AffineSystem(System):
    """z'[input row i] = drift(z)[i] + gain(z)[i] u[i]; the other rows shift."""

    @abstractmethod
    def terms(self, state: Array) -> tuple[Array, Array]:
        """(..., size) -> the drift and the gain, each (..., inputs)."""

    @abstractmethod
    def slopes(self, state: Array) -> tuple[Array, Array]:
        """(..., size) -> the Jacobians of the drift and the gain, each (..., inputs, size)."""

    def step(self, state: Array, action: Array) -> Array:
        state = np.asarray(state, dtype=np.float64)
        drift, gain = self.terms(state)
        driven = drift + gain * action
        successor = np.empty((*driven.shape[:-1], self.size))
        successor[..., :-1] = state[..., 1:]
        successor[..., self.input_rows] = driven
        return successor

    def linearize(self, state: Array, action: Array) -> tuple[Array, Array]:
        state = np.asarray(state, dtype=np.float64)
        drift_slope, gain_slope = self.slopes(state)
        free_rows = drift_slope + gain_slope * np.asarray(action)[..., None]
        batch = free_rows.shape[:-2]
        A = np.tile(np.eye(self.size, k=1), (*batch, 1, 1))
        A[..., self.input_rows, :] = free_rows
        B = np.zeros((*batch, self.size, self.inputs))
        B[..., self.input_rows, np.arange(self.inputs)] = self.terms(state)[1]
        return A, B


class DuffingSystem(AffineSystem):
    """q'' = -(k q + β q³ + c q') + F u per unit mass, stepped by semi-implicit Euler.

    v' = v + h q'' and then q' = q + h v' is exactly canonical in z = (q - h v, q).
    """

    def __init__(
        self, stiffness: float, hardening: float, damping: float, force: float, dt: float
    ) -> None:
        super().__init__((2,))
        self._linear = np.array([dt * damping - 1, 2 - dt * damping - dt**2 * stiffness])
        self._cubic = -(dt**2) * hardening
        self._gain = dt**2 * force

    def terms(self, state: Array) -> tuple[Array, Array]:
        drift = state @ self._linear[:, None] + self._cubic * state[..., 1:] ** 3
        return drift, np.full_like(drift, self._gain)

    def slopes(self, state: Array) -> tuple[Array, Array]:
        slope = self._linear + 3 * self._cubic * state[..., None, :] ** 2 * [0, 1]
        return slope, np.zeros_like(slope)


class FunctionSystem(AffineSystem):
    """A user's drift and gain, each a function from one (size,) state to (inputs,) values."""

    def __init__(
        self,
        drift: Callable[[Array], ArrayLike],
        gain: Callable[[Array], ArrayLike],
        orders: Sequence[int],
    ) -> None:
        super().__init__(orders)
        self._drift, self._gain = drift, gain

    def terms(self, state: Array) -> tuple[Array, Array]:
        return self._each("drift", self._drift, state), self._each("gain", self._gain, state)

    def slopes(self, state: Array) -> tuple[Array, Array]:
        """By central differences."""
        widths = 1e-6 * np.maximum(np.abs(state), 1.0)[..., None]
        nudges = widths * np.eye(self.size)
        above = np.array(self.terms(state[..., None, :] + nudges))
        below = np.array(self.terms(state[..., None, :] - nudges))
        drift_slope, gain_slope = ((above - below) / (2 * widths)).swapaxes(-1, -2)
        return drift_slope, gain_slope

    def _each(self, name: str, function: Callable[[Array], ArrayLike], state: Array) -> Array:
        states = state.reshape(-1, self.size)
        values = np.empty((len(states), self.inputs))
        for i, one in enumerate(states):
            value = np.atleast_1d(np.asarray(function(one.copy())))
            if value.shape != (self.inputs,):
                raise ValueError(
                    f"{name} must return one value per chain, shape ({self.inputs},); "
                    f"got shape {value.shape}"
                )
            values[i] = value
        return values.reshape(*state.shape[:-1], self.inputs)
