"""Linear and affine dynamics on a wired layout, written once for numpy and torch.

With r what the free rows see and u the applied input, the free rows are

    r (linear + Ã(r)) + constant + (u b̃(r)) gain,

which is the paper's Â(z)z + B̂(z)u (equations 27 and 76). One optional network gives both Ã and
log b̃. Without it this is equations 8 and 68.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ccf_agents.core.arrays import Array, namespace
from ccf_agents.core.dynamics import CompiledDynamics
from ccf_agents.model.dynamics import Free, LatentDynamics
from ccf_agents.model.dynamics.drift import INPUT_CLIP, LOG_GAIN_BOUND, DriftNetwork
from ccf_agents.model.dynamics.layouts import WiredLayout, Wiring

SMALL_NETWORK = 400  # Weights. Larger networks are left to gradient steps.


@dataclass(frozen=True, eq=False)
class CanonicalDynamics(LatentDynamics):
    shared_gains = True

    layout: WiredLayout
    wiring: Wiring
    linear: Array
    constant: Array
    gain: Array
    network: DriftNetwork | None = None

    @classmethod
    def blank(cls, layout: WiredLayout) -> Self:
        """The wiring, with b̂ = 1 and nothing else."""
        wiring, rows = layout.wiring(), len(layout.rows)
        gain = np.eye(layout.inputs, rows)
        return cls(layout, wiring, np.zeros_like(wiring.mask), np.zeros((1, rows)), gain)

    def step(self, latent: Any, inputs: Any) -> Any:
        xp, w = namespace(latent), self.wiring
        v = xp.concatenate([latent, inputs], -1)
        seen, applied = v @ w.select, v @ w.applied
        rows = seen @ (self.linear * w.mask) + self.constant
        if self.network is not None:
            drift, log_gain = self.network(v)
            rows, applied = rows + drift, applied * xp.exp(log_gain)
        return v @ w.shift + (rows + applied @ self.gain) @ w.place

    def free(self) -> Free:
        """Chains keep b̂ = 1, and leave their scale to the sensor."""
        free: Free = {"linear": self.wiring.mask, "constant": 1.0}
        if not self.layout.canonical:
            free |= dict.fromkeys(("constant", "gain"), float(np.abs(self.gain).max()))
        if self.network is not None and sum(w.size for w in self.network.layers) <= SMALL_NETWORK:
            for layer, mask in enumerate(self.network.masks):
                free[f"network.layers.{layer}"] = 1.0 if mask is None else mask
        return free

    @property
    def matrix(self) -> Array | None:
        if self.network is not None:
            return None
        w = self.wiring
        rows = w.select @ (self.linear * w.mask) + w.applied @ self.gain
        return (w.shift + rows @ w.place).T

    def compiled(self, origin: Array, unit: Array) -> CompiledDynamics | None:
        if (network := self.network) is None:
            return None
        from ccf_agents.model.dynamics.compiled import CompiledNetwork, Weights  # It needs numba.

        w, layers = self.wiring, network.masked_layers()
        angles = np.empty((len(unit), 0)) if network.angles is None else network.angles
        linear = w.shift + w.select @ (self.linear * w.mask) @ w.place
        arrays = {
            "origin": origin,
            "unit": unit,
            "first": np.hstack([linear, network.select, angles, angles, w.applied]).T,
            "constant": self.constant[0] @ w.place,
            "centre": network.centre[0],
            "spread": network.spread[0],
            "layers": np.concatenate([np.append(each[:-1].T, each[-1]) for each in layers]),
            "mix": np.vstack([np.diag(network.reach[0]), self.gain]).T,
            "place": w.place.T,
        }
        weights = Weights(
            **{name: np.array(value, np.float64, order="C") for name, value in arrays.items()},
            widths=np.array([len(layers[0]) - 1, *(each.shape[1] for each in layers)], np.int64),
            angles=angles.shape[1],
            cubic=bool(network.cubic),
            clip=INPUT_CLIP,
            log_gain_bound=LOG_GAIN_BOUND,
        )
        return CompiledNetwork(weights)

    @property
    def noise_rows(self) -> Array:
        return self.wiring.place
