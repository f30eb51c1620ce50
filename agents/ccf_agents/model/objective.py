"""The k-step loss. With k = 1 and no weights it is the paper's (equations 8, 27, 68 and 76)."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ccf_agents.model.dynamics import advance, curvature
from ccf_agents.model.encoder import read
from ccf_agents.model.layout import Layout, Parameters


class Batch(NamedTuple):
    features: Tensor
    """(windows, history + k + 1, features); the encoder's outputs if it does not train."""
    inputs: Tensor
    """(windows, history + k + 1, inputs)"""
    weights: Tensor
    """(windows, 1)"""


@dataclass(frozen=True)
class Objective:
    layout: Layout
    encoding: bool

    def __call__(self, p: Parameters, batch: Batch) -> tuple[Tensor, Tensor | float]:
        """(windows, outputs) squared residuals, averaged over the k steps, and a penalty."""
        layout, inputs = self.layout, batch.inputs
        values = read(p, batch.features, torch) if self.encoding else batch.features
        penalty: Tensor | float = 0.0
        outputs, relaxed = values[..., : layout.outputs], values.shape[-1] > layout.outputs
        latent = layout.latent(outputs, inputs, torch)
        if "curve0" in p:  # A geometric mean of 1 for b̃ fixes the scale, as a constant b̂ does.
            first = torch.cat([latent[:128], inputs[:128, layout.history]], -1)
            penalty = 3 * curvature(p, first, torch)[1].mean(0).square().sum()
        squares = []
        for step, time in enumerate(range(layout.history, inputs.shape[1] - 1), start=1):
            latent = advance(p, latent, inputs[:, time], torch)
            if relaxed:  # The encoder's further outputs are k(x), which stands in for a·f(x).
                latent = latent + values[:, time, layout.outputs :] @ p["place"]
            residual = outputs[:, time + 1] - latent[:, : layout.outputs]
            squares.append(residual.square() / step if step > 1 else residual.square())
        total = squares[0] if len(squares) == 1 else torch.stack(squares).mean(0)
        return total * batch.weights.square(), penalty
