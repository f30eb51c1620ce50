"""Linear plants: the class, the paper's random coefficients, and what follows from (A, B)."""

from collections.abc import Sequence

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.systems.base import System
from ccf_gym.systems.canonical import canonical_matrices

INPUT_VARIANCE = 1 / 3  # of an input drawn uniformly from [-1, 1]


class LinearSystem(System):
    """z' = A z + B u (the paper's equation 64)."""

    def __init__(self, A: Array, B: Array, orders: Sequence[int]) -> None:
        super().__init__(orders)
        self.A = A
        self.B = B

    def step(self, state: Array, action: Array) -> Array:
        return state @ self.A.T + action @ self.B.T

    def linearize(self, state: Array, action: Array) -> tuple[Array, Array]:
        batch = np.broadcast_shapes(np.shape(state)[:-1], np.shape(action)[:-1])
        return (
            np.broadcast_to(self.A, batch + self.A.shape),
            np.broadcast_to(self.B, batch + self.B.shape),
        )


def draw_linear(order: int, inputs: int, rng: np.random.Generator) -> LinearSystem:
    """A plant as the paper's section 4.1 draws it: each a from U(-2, 2), each b from U(0.2, 2)."""
    orders = (order,) * inputs
    free_rows = rng.uniform(-2, 2, (inputs, order * inputs))
    return LinearSystem(*canonical_matrices(free_rows, rng.uniform(0.2, 2, inputs), orders), orders)


def spectral_radius(A: Array) -> float:
    return float(np.abs(np.linalg.eigvals(A)).max())


def with_radius(system: LinearSystem, radius: float) -> LinearSystem:
    """The plant with all its poles scaled by one factor c: a_k becomes a_k c^(n-k+1).

    The chains must be of one length n.
    """
    factor = radius / spectral_radius(system.A)
    A = system.A.copy()
    A[system.input_rows] *= factor ** np.tile(np.arange(system.orders[0], 0, -1), system.inputs)
    return LinearSystem(A, system.B, system.orders)


def reached_covariance(A: Array, B: Array, steps: int) -> Array:
    """The state's covariance after `steps` uniform random inputs, starting from rest."""
    covariance = np.zeros_like(A)
    for _ in range(steps):
        covariance = A @ covariance @ A.T + INPUT_VARIANCE * B @ B.T
    return covariance


def stationary_covariance(system: LinearSystem) -> Array:
    """The covariance at which a stable plant settles under uniform random inputs."""
    from scipy.linalg import solve_discrete_lyapunov

    return np.asarray(solve_discrete_lyapunov(system.A, INPUT_VARIANCE * system.B @ system.B.T))


def lqr_gain(A: Array, B: Array, Q: Array, R: Array) -> Array:
    """K such that u = -K z minimises the sum of z'Qz + u'Ru when inputs are unbounded."""
    from scipy.linalg import solve_discrete_are

    P = solve_discrete_are(A, B, Q, R)
    return np.asarray(np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A), dtype=np.float64)


def sample_exactly(A: Array, B: Array, dt: float) -> tuple[Array, Array]:
    """dx/dt = A x + B u as a step of `dt` seconds, over which the input is held."""
    from scipy.linalg import expm

    size, inputs = B.shape
    step = expm(np.block([[A, B], [np.zeros((inputs, size + inputs))]]) * dt)
    return step[:size, :size], step[:size, size:]
