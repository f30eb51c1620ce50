"""Policies of random inputs, for exploring before there is a model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array

_GENTLEST = 0.1  # Of the inputs' range.
_WEAKEST = 0.4  # Of a doublet.


class _Random:
    def __init__(self, bounds: tuple[Array, Array], hold: int, seed: int) -> None:
        self._bounds, self._hold, self._rng = bounds, hold, np.random.default_rng(seed)

    def _shape(self, episode_start: Any) -> tuple[int, int]:
        return len(episode_start), len(self._bounds[0])

    def _scaled(self, shares: Array) -> Array:
        """From shares of half the range, about its middle."""
        low, high = self._bounds
        return np.asarray((high + low + shares * (high - low)) / 2)


class HeldInputs(_Random):
    """Uniform inputs, each of which is kept with the chance 1 - 1 / `hold`."""

    def predict(
        self, obs: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        starts = np.asarray(episode_start)[:, None]
        drawn = self._rng.uniform(*self._bounds, self._shape(starts))
        kept = ~starts & (self._rng.random(drawn.shape) > 1 / self._hold)
        inputs = drawn if state is None else np.where(kept, state, drawn)
        return inputs, inputs


class GentleInputs(_Random):
    """Independent inputs, within a range that is drawn for each episode. Weak ones last longer."""

    def predict(
        self, obs: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        starts = np.asarray(episode_start)[:, None]
        drawn = _GENTLEST ** self._rng.random(starts.shape)
        sizes = drawn if state is None else np.where(starts, drawn, state)
        return self._scaled(sizes * self._rng.uniform(-1, 1, self._shape(starts))), sizes


class Doublets(_Random):
    """Pushes of the form + - - +, each quarter lasting up to `hold` steps.

    One leaves a free mass where it was and at rest, so the plant stays in view. Some are in time
    with its swings, which then grow.
    """

    def predict(
        self, obs: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        starts, rng = np.asarray(episode_start)[:, None], self._rng
        shape = self._shape(starts)
        sizes = rng.uniform(_WEAKEST, 1, shape) * rng.choice((-1, 1), shape)
        drawn = np.array([sizes, rng.integers(1, self._hold + 1, shape), np.zeros(shape)])
        if state is not None:
            drawn = np.where(starts | (state[2] == 4 * state[1]), drawn, state)
        sizes, quarters, age = drawn
        signs = np.where(np.isin(age // quarters, (1, 2)), -1, 1)
        return self._scaled(signs * sizes), np.array([sizes, quarters, age + 1])
