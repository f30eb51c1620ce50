"""Step and frequency responses of a model linearised at rest."""

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.model.linearization import Linearization

STEPS = 20, 200  # Fewest and most.
POINTS = 300


def step_response(linear: Linearization) -> Array:
    """(time, outputs, inputs) after a unit step, until the slowest mode has settled or run off."""
    rate = abs(np.log(max(np.abs(np.linalg.eigvals(linear.plant)).max(), 1e-9)))
    steps = int(np.clip(4 / max(rate, 1e-9), *STEPS)) + int(linear.queued.sum())
    latent, outputs = np.zeros_like(linear.B), []
    for _ in range(steps + 1):
        outputs.append(linear.C @ latent + linear.D)
        latent = linear.A @ latent + linear.B
    return np.array(outputs)


def frequency_response(linear: Linearization) -> tuple[Array, NDArray[np.complex128]]:
    """Frequencies ω up to π radians a step, and C (exp(iω) - A)⁻¹ B + D at each."""
    poles = np.linalg.eigvals(linear.plant)
    peaks = np.abs(np.angle(poles))
    slowest = np.abs(np.log(poles + 1e-12j)).min()
    lowest = float(np.clip(slowest / 10, 1e-3, 0.1))
    frequencies = np.union1d(np.geomspace(lowest, np.pi, POINTS), peaks[peaks > lowest])
    resolvents = np.exp(1j * frequencies)[:, None, None] * np.eye(len(linear.A)) - linear.A
    gains = linear.C @ np.linalg.solve(resolvents, linear.B[None]) + linear.D
    return frequencies, gains.astype(np.complex128)
