"""What is asked of a controller: where episodes start, what each step costs, when one is lost."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ccf_gym.arrays import Array

EPISODE_STEPS = 50
INPUT_WEIGHT = 0.01


@dataclass(frozen=True, eq=False)
class Task:
    """A step costs (z - goal)'Q(z - goal) + u'Ru, in canonical coordinates."""

    Q: Array
    R: Array
    start: Array  # (size, size): episodes start at start @ ξ, with ξ uniform in [-1, 1]^size
    spread: Array  # (size,): each coordinate's typical distance from zero
    steps: int = EPISODE_STEPS
    limit: float = 1e8  # an episode is lost once the state's cost exceeds this

    def draw_start(self, rng: np.random.Generator) -> Array:
        return self.start @ rng.uniform(-1, 1, len(self.start))

    def is_lost(self, error: Array) -> NDArray[np.bool_]:
        return self.state_cost(error) > self.limit

    def state_cost(self, error: Array) -> Array:
        return _quadratic(error, self.Q)

    def cost(self, error: Array, action: Array) -> Array:
        """The cost of a step, from the state minus its goal, on any leading axes."""
        return _quadratic(error, self.Q) + _quadratic(action, self.R)

    @property
    def penalty(self) -> float:
        """The price of a lost episode: the most that a whole episode can cost otherwise."""
        return self.steps * (self.limit + float(np.abs(self.R).sum()))


@dataclass(frozen=True, eq=False)
class BoundedTask:
    """A step earns from 0 to 1, and no episode ends early."""

    reward: Callable[[Array, Array], Array]  # (..., size), (..., inputs) -> (...)
    draw_start: Callable[[np.random.Generator], Array]
    spread: Array
    steps: int
    threshold: float | None = None  # if given, a step earns 1 where `reward` reaches it, else 0
    penalty = 0.0

    def is_lost(self, state: Array) -> NDArray[np.bool_]:
        return np.zeros(state.shape[:-1], dtype=np.bool_)

    def cost(self, state: Array, action: Array) -> Array:
        reward = self.reward(state, action)
        return -reward if self.threshold is None else np.where(reward < self.threshold, -0.0, -1.0)


def regulation(covariance: Array, inputs: int, measured: Array | None = None) -> Task:
    """Starts with the given covariance, and the mean square of each quantity over its spread.

    The quantities are `measured @ state`; by default, the canonical coordinates themselves.
    """
    measured = np.eye(len(covariance)) if measured is None else measured
    scaled = measured / spread_of(measured @ covariance @ measured.T)[:, None]
    return Task(
        Q=scaled.T @ scaled / len(scaled),
        R=INPUT_WEIGHT * np.eye(inputs),
        start=np.sqrt(3) * np.linalg.cholesky(covariance).astype(np.float64),
        spread=spread_of(covariance),
    )


def spread_of(covariance: Array) -> Array:
    return np.asarray(np.sqrt(np.diag(covariance)))


def principal_ratio(covariance: Array) -> float:
    """The smallest principal spread over the largest: near zero for collinear coordinates."""
    variances = np.linalg.eigvalsh(covariance)
    return float(np.sqrt(max(variances[0], 0) / variances[-1]))


def _quadratic(vectors: Array, weight: Array) -> Array:
    return np.asarray(np.vecdot(vectors @ weight, vectors))
