"""The one-step loss. Without weights it is the paper's (equations 8, 27, 68 and 76)."""

from typing import Any

from ccf_agents.core.arrays import namespace
from ccf_agents.model.dynamics.canonical import CanonicalDynamics


def objective(dynamics: CanonicalDynamics, values: Any, inputs: Any) -> tuple[Any, Any]:
    """(windows, outputs) squared residuals, and a penalty.

    `values` are the encoder's, and like `inputs` are (windows, history + 2, ...).
    """
    layout, applied = dynamics.layout, inputs[:, -2]
    outputs = values[..., : layout.outputs]
    latent, penalty = layout.latent(outputs, inputs), 0.0
    if dynamics.network is not None:  # A geometric mean of 1 for b̃ fixes the scale, as b̂ does.
        some = namespace(latent).concatenate([latent[:128], applied[:128]], -1)
        penalty = 3 * (dynamics.network(some)[1].mean(0) ** 2).sum()
    predicted = dynamics.step(latent, applied)
    if values.shape[-1] > layout.outputs:  # Further outputs are k(x), in place of a·f(x).
        predicted = predicted + values[:, -2, layout.outputs :] @ dynamics.wiring.place
    return (outputs[:, -1] - predicted[:, : layout.outputs]) ** 2, penalty
