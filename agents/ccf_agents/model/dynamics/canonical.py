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
from ccf_agents.model.dynamics import Free, LatentDynamics
from ccf_agents.model.dynamics.drift import DriftNetwork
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

    @property
    def noise_rows(self) -> Array:
        return self.wiring.place
