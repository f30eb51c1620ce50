"""The one-step loss. Without weights it is the paper's (equations 8, 27, 68 and 76)."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ccf_agents.model.dynamics import advance, curvature
from ccf_agents.model.encoder import read
from ccf_agents.model.layout import Layout, Parameters


class Batch(NamedTuple):
    features: Tensor
    """(windows, history + 2, features); the encoder's outputs if it does not train."""
    inputs: Tensor
    """(windows, history + 2, inputs)"""
    weights: Tensor
    """(windows, 1)"""


@dataclass(frozen=True)
class Objective:
    layout: Layout
    encoding: bool

    def __call__(self, p: Parameters, batch: Batch) -> tuple[Tensor, Tensor | float]:
        """(windows, outputs) squared residuals, and a penalty."""
        layout, applied = self.layout, batch.inputs[:, -2]
        values = read(p, batch.features, torch) if self.encoding else batch.features
        outputs = values[..., : layout.outputs]
        latent = layout.latent(outputs, batch.inputs, torch)
        penalty: Tensor | float = 0.0
        if "curve0" in p:  # A geometric mean of 1 for b̃ fixes the scale, as a constant b̂ does.
            some = torch.cat([latent[:128], applied[:128]], -1)
            penalty = 3 * curvature(p, some, torch)[1].mean(0).square().sum()
        predicted = advance(p, latent, applied, torch)
        if values.shape[-1] > layout.outputs:  # Further outputs are k(x), in place of a·f(x).
            predicted = predicted + values[:, -2, layout.outputs :] @ p["place"]
        residuals = outputs[:, -1] - predicted[:, : layout.outputs]
        return residuals.square() * batch.weights.square(), penalty
