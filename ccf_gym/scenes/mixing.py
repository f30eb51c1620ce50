"""The paper's observation function: a random invertible MLP (its equation 5, section 4.1)."""

import numpy as np

from ccf_gym.arrays import Array

LAYERS = 3
DRAWS = 1000
SLOPE = 0.2


class Mixing:
    """Three square layers without bias, with leaky ReLUs of slope 0.2 between them.

    Each layer is the best-conditioned of 1,000 uniform draws with columns of unit length.
    """

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.weights = [_best_conditioned(size, rng) for _ in range(LAYERS)]

    def __call__(self, states: Array) -> Array:
        """(..., size) -> (..., size)."""
        hidden = np.asarray(states, dtype=np.float64)
        for weight in self.weights[:-1]:
            hidden = hidden @ weight.T
            hidden = np.maximum(hidden, SLOPE * hidden)
        return hidden @ self.weights[-1].T


def _best_conditioned(size: int, rng: np.random.Generator) -> Array:
    draws = rng.uniform(-1, 1, (DRAWS, size, size))
    draws /= np.linalg.norm(draws, axis=1, keepdims=True)
    return np.array(draws[np.argmin(np.linalg.cond(draws))])
