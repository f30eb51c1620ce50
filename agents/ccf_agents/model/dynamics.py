"""The latent dynamics, written once for numpy and torch (`xp`).

With r what the free rows see and u the applied input, the free rows are

    r (linear + Ã(r)) + constant + (u b̃(r)) gain,

which is the paper's Â(z)z + B̂(z)u (equations 27 and 76). One optional network gives both Ã and
log b̃. As log b̃ is bounded, the gain stays away from zero. Without the network this is
equations 8 and 68. Parameters may have a leading axis, to run many models at once.
"""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.core.dynamics import LinearDynamics
from ccf_agents.model.layout import Layout, Parameters

LOG_GAIN_BOUND = 2.0
INPUT_CLIP = 12.0  # Spreads from the centre beyond which coefficients stop changing.

Curve = Literal["cubic", "shallow", "deep"]
HIDDEN: dict[Curve, tuple[int, ...]] = {"cubic": (4,), "shallow": (8,), "deep": (64, 64)}


def advance(p: Parameters, latent: Any, inputs: Any, xp: Any = np) -> Any:
    """One step of (..., batch, size) latents. `p` includes the layout's wiring."""
    v = xp.concatenate([latent, inputs], -1)
    seen, applied = v @ p["select"], v @ p["applied"]
    rows = seen @ (p["linear"] * p["mask"]) + p["constant"]
    if "curve0" in p:
        drift, log_gain = curvature(p, v, xp)
        rows, applied = rows + drift, applied * xp.exp(log_gain)
    return v @ p["shift"] + (rows + applied @ p["gain"]) @ p["place"]


def curve_inputs(p: Parameters, v: Any, xp: Any = np) -> Any:
    """What the network sees of v = [latent, input]: angles enter as cosine and sine."""
    seen = v @ p["select"]
    if "angles" not in p:
        return seen @ p["differences"] if "differences" in p else seen
    return xp.concatenate([seen, xp.cos(v @ p["angles"]), xp.sin(v @ p["angles"])], -1)


def curvature(p: Parameters, v: Any, xp: Any = np) -> tuple[Any, Any]:
    """The network's share of the drift, and log b̃."""
    x = (curve_inputs(p, v, xp) - p["centre"]) / p["spread"]
    hidden = xp.clip(x, -INPUT_CLIP, INPUT_CLIP)
    layers = sum(name.startswith("curve") for name in p)
    for layer in range(layers):
        weights = p[f"curve{layer}"]
        if f"wires{layer}" in p:
            weights = weights * p[f"wires{layer}"]
        hidden = hidden @ weights[..., :-1, :] + weights[..., -1:, :]
        if layer < layers - 1:  # Squares make Ã quadratic, and so the drift a cubic polynomial.
            hidden = hidden * hidden if "cubic" in p else xp.tanh(hidden)
    rows, terms = p["mask"].shape[-1], x.shape[-1] + 1
    coefficients = hidden[..., : rows * terms].reshape(*hidden.shape[:-1], rows, terms)
    drift = (coefficients[..., :-1] * x[..., None, :]).sum(-1) + coefficients[..., -1]
    log_gain = LOG_GAIN_BOUND * xp.tanh(hidden[..., rows * terms :] / LOG_GAIN_BOUND)
    return drift * p["reach"], log_gain


def new_curve(layout: Layout, curve: Curve, v: Array, rng: np.random.Generator) -> Parameters:
    """A network that adds nothing yet, scaled to the sample `v` of [latent, input]."""
    p = _differences(layout) if layout.lags and not layout.periodic else {}
    x = curve_inputs(layout.wiring | p, v)
    rows, terms = len(layout.rows), x.shape[1] + 1
    widths = [x.shape[1], *HIDDEN[curve], rows * terms + layout.inputs]
    moved = v @ layout.wiring["select"] if layout.periodic else v[:, layout.rows]
    p |= {
        "centre": x.mean(0, keepdims=True),
        "spread": x.std(0, keepdims=True) + 1e-9,
        "reach": 0.3 * moved[:, :rows].std(0, keepdims=True) + 1e-9,
    }
    for layer, (before, after) in enumerate(pairwise(widths)):
        last = layer == len(widths) - 2
        p[f"curve{layer}"] = rng.normal(size=(before + 1, after)) * (not last) / before**0.5
    if curve == "cubic":
        p["cubic"] = np.ones((1, 1))
    if layout.lags:
        return p | _recent_lags(layout, curve, widths)
    return p if layout.coupled else p | _separate_chains(layout, widths)


def _differences(layout: Layout) -> Parameters:
    """Older lags enter as speeds: friction depends on those, and lags are nearly collinear."""
    matrix = np.eye(layout.wiring["select"].shape[1])
    older = np.arange(layout.outputs, layout.memory)
    matrix[older - layout.outputs, older] = -1
    return {"differences": matrix}


def _recent_lags(layout: Layout, curve: Curve, widths: list[int]) -> Parameters:
    """Masks that leave lags beyond the order linear, and for a cubic the past inputs too.

    They are nearly collinear with the rest, so curves in them would extrapolate wildly.
    """
    order, taps = -(-sum(layout.orders) // layout.outputs), layout.lags - 1
    outputs = np.arange(layout.lags - layout.periodic) < order - layout.periodic
    inputs = np.arange(taps) < (0 if curve == "cubic" else order - 1)
    seen = np.concatenate([np.repeat(outputs, layout.outputs), np.repeat(inputs, layout.inputs)])
    seen = np.pad(seen, (0, widths[0] + 1 - len(seen)), constant_values=True)  # Angles, bias.
    last = np.pad(np.tile(seen, layout.outputs), (0, layout.inputs), constant_values=True)
    return {"wires0": seen[:, None] * 1.0, f"wires{len(widths) - 2}": last[None] * 1.0}


def _separate_chains(layout: Layout, widths: list[int]) -> Parameters:
    """Masks that give each chain its own part of the network."""
    chains = np.arange(layout.inputs)
    own = [np.append(np.where(layout.chain_of == chain, chain, -1), chain) for chain in chains]
    owners = [layout.chain_of, *(np.arange(width) % len(chains) for width in widths[1:-1])]
    owners.append(np.concatenate([*own, chains]))
    return {
        f"wires{layer}": np.vstack([before[:, None] == after, after >= 0]).astype(float)
        for layer, (before, after) in enumerate(pairwise(owners))
    }


@dataclass(frozen=True, eq=False)
class LearnedDynamics:
    """`advance` in the user's units: [latent, action] = origin + unit * (fitting's values)."""

    layout: Layout
    parameters: Parameters
    origin: Array
    unit: Array
    _wired: Parameters = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_wired", self.layout.wiring | self.parameters)

    def step(self, latent: Array, action: Array) -> Array:
        batch = np.broadcast_shapes(latent.shape[:-1], action.shape[:-1])
        size = self.layout.size
        v = np.empty((*batch, len(self.unit)))
        v[..., :size], v[..., size:] = latent, action
        v = ((v - self.origin) / self.unit).reshape(-1, len(self.unit))
        following: Array = advance(self._wired, v[:, :size], v[:, size:])
        return (self.origin[:size] + self.unit[:size] * following).reshape(*batch, size)

    def linearize(self, latent: Array, action: Array) -> tuple[Array, Array]:
        """Jacobians by differences, all in one batched step."""
        size, nudge = self.layout.size, 1e-6 * self.unit
        nudges = np.vstack([np.diag(nudge), np.zeros_like(nudge)])
        moved = self.step(
            latent[..., None, :] + nudges[:, :size], action[..., None, :] + nudges[:, size:]
        )
        jacobian = np.swapaxes(moved[..., :-1, :] - moved[..., -1:, :], -1, -2) / nudge
        return jacobian[..., :size], jacobian[..., size:]

    def as_linear(self) -> LinearDynamics:
        """The same dynamics as matrices, if they have no network."""
        p, size = self._wired, self.layout.size
        rows = p["select"] @ (p["linear"] * p["mask"]) + p["applied"] @ p["gain"]
        matrix = (p["shift"] + rows @ p["place"]).T * (self.unit[:size, None] / self.unit)
        offset = self.step(np.zeros(size), np.zeros(self.layout.inputs))
        offset[np.abs(offset) < 1e-9 * self.unit[:size]] = 0
        return LinearDynamics(matrix[:, :size].copy(), matrix[:, size:].copy(), offset)
