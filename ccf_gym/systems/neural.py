"""Plants whose coefficients are bounded random MLPs of the state, as Theorem 3.4 requires."""

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.systems.affine import AffineSystem
from ccf_gym.systems.linear import LinearSystem

HIDDEN = 16
FIRST_SWING = 0.8  # a_1^ii(z) stays within this share of the base plant's
EQUILIBRIUM_SWING = 0.9  # the share of I - Σ_k a_k's distance from singularity that may be used
FADE = 4.0  # the mean square of z / spread at which the coefficients' swing has halved


class NeuralSystem(AffineSystem):
    """z' = A(z) z + B(z) u, as a bounded departure from a stable linear plant (a0, b0).

    With x = z / spread and (p, q) = tanh(MLP(x)), the free rows and gains are

        a(z) = a0 + M p / (1 + mean(x²) / 4),    b(z) = b0 (1 + gain_swing q),

    where M is of the size `swing`. The departure fades far from the origin, so bounded inputs
    keep the state bounded.
    """

    def __init__(
        self,
        base: LinearSystem,
        spread: Array,
        swing: float,
        gain_swing: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(base.orders)
        self._free_rows = base.A[self.input_rows]
        self._gains = np.diag(base.B[self.input_rows])
        self._gain_swing = gain_swing
        self._count = self._free_rows.size
        self._fade = 1 / (FADE * self.size * spread**2)
        self._mix = _bounded_mix(self._free_rows, swing)
        widths = [self.size, HIDDEN, HIDDEN, self._count + self.inputs]
        self._layers = [
            (rng.normal(0, strength / np.sqrt(fan_in), (fan_in, out)), rng.normal(0, 0.3, out))
            for fan_in, out, strength in zip(widths, widths[1:], (0.8, 1.2, 1.6), strict=False)
        ]
        self._layers[0][0][...] /= spread[:, None]

    def coefficients(self, state: Array) -> tuple[Array, Array]:
        """a(z), the (..., inputs, size) free rows of A(z); and b(z), the (..., inputs) gains."""
        outputs = self._activations(state)[-1]
        departure = self._departure(outputs) * self._window(state)[..., None, None]
        gains = self._gains * (1 + self._gain_swing * outputs[..., self._count :])
        return self._free_rows + departure, gains

    def terms(self, state: Array) -> tuple[Array, Array]:
        free_rows, gains = self.coefficients(state)
        return np.vecdot(free_rows, state[..., None, :]), gains

    def slopes(self, state: Array) -> tuple[Array, Array]:
        activations = self._activations(state)
        slope = np.eye(self.size)  # grows into (..., size, outputs)
        for (weight, _), values in zip(self._layers, activations, strict=True):
            slope = slope @ weight * (1 - values[..., None, :] ** 2)
        window, departure = self._window(state)[..., None, None], self._departure(activations[-1])
        # The product rule on a0 z + window(z) departure(z) z.
        by_network = np.vecdot(self._departure(slope), state[..., None, None, :]).swapaxes(-1, -2)
        by_window = departure @ state[..., None] * (-2 * self._fade * state[..., None, :]) * window
        by_gain = self._gain_swing * self._gains * slope[..., self._count :]
        drift_slope = self._free_rows + window * (departure + by_network + by_window)
        return drift_slope, by_gain.swapaxes(-1, -2)

    def _activations(self, state: Array) -> list[Array]:
        values = [state]
        for weight, bias in self._layers:
            values.append(np.tanh(values[-1] @ weight + bias))
        return values[1:]

    def _departure(self, outputs: Array) -> Array:
        flat = outputs[..., : self._count] @ self._mix
        return flat.reshape(*flat.shape[:-1], self.inputs, self.size)

    def _window(self, state: Array) -> Array:
        return np.asarray(1 / (1 + state**2 @ self._fade))


def _bounded_mix(free_rows: Array, swing: float) -> Array:
    """M, built so that Theorem 3.4's conditions hold for every p in [-1, 1].

    In each block a^ij, the last coefficient takes back what the others add. Their sum then moves
    so little that I - Σ_k a_k(z) is never singular, which leaves z = 0 the only equilibrium.
    """
    inputs = len(free_rows)
    blocks = free_rows.reshape(inputs, inputs, -1)
    order, own = blocks.shape[-1], np.arange(inputs)
    margin = np.linalg.svd(np.eye(inputs) - blocks.sum(axis=-1), compute_uv=False)[-1]
    swings = np.full(blocks.shape, swing)
    swings[..., -1] = min(swing, EQUILIBRIUM_SWING * margin / inputs)
    swings[own, own, 0] = np.minimum(swings[own, own, 0], FIRST_SWING * np.abs(blocks[own, own, 0]))
    take_back = np.eye(order)
    take_back[:-1, -1] = -1
    return np.asarray(swings.reshape(-1, 1) * np.kron(np.eye(inputs**2), take_back))
