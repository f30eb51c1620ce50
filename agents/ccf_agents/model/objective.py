"""The k-step loss. With k = 1 and no weights it is the paper's (equations 8, 27, 68 and 76)."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ccf_agents.model.dynamics import advance, curvature
from ccf_agents.model.encoder import angles, read
from ccf_agents.model.layout import Layout, Parameters

MOTION_SHARE = 0.1


class Batch(NamedTuple):
    features: Tensor
    """(windows, history + k + 1, features)"""
    inputs: Tensor
    """(windows, history + k + 1, inputs)"""
    weights: Tensor
    """(windows, 1)"""


class Fit(NamedTuple):
    squares: Tensor
    """(windows, outputs): weighted squared residuals, averaged over the k steps."""
    penalty: Tensor | float
    first: Tensor
    """(windows, size + inputs): [latent, input] at the first step."""


@dataclass(frozen=True)
class Objective:
    layout: Layout
    encoder_trains: bool

    def __call__(self, p: Parameters, batch: Batch) -> Fit:
        layout, inputs = self.layout, batch.inputs
        outputs, penalty = self._encode(p, batch.features)
        latent = layout.latent(outputs, inputs, torch)
        first = torch.cat([latent, inputs[:, layout.history]], -1)
        squares = []
        for step, time in enumerate(range(layout.history, inputs.shape[1] - 1)):
            latent = advance(p, latent, inputs[:, time], torch)
            residual = outputs[:, time + 1] - latent[:, : layout.outputs]
            if layout.periodic and self.encoder_trains:
                # In units of a step's motion, so that squeezing the circle gains nothing.
                residual = residual / (MOTION_SHARE * outputs.diff(dim=1).std((0, 1)))
            squares.append(residual.square() / (step + 1) if step else residual.square())
        total = squares[0] if len(squares) == 1 else torch.stack(squares).mean(0)
        if "curve0" in p:
            # A geometric mean of 1 for b̃ fixes the scale, as a constant b̂ does.
            penalty = penalty + curvature(p, first[:128], torch)[1].mean(0).square().sum() * 3
        return Fit(total * batch.weights.square(), penalty, first)

    def _encode(self, p: Parameters, features: Tensor) -> tuple[Tensor, Tensor | float]:
        if not self.encoder_trains:
            return features, 0.0
        values = read(p, features, torch)
        if not self.layout.periodic:
            return values, 0.0
        turned = angles(values, torch)
        jumps = torch.round(turned.diff(dim=1, prepend=turned[:, :1]) / (2 * torch.pi)).cumsum(1)
        radii = values[..., ::2].square() + values[..., 1::2].square()
        return turned - 2 * torch.pi * jumps.detach(), 10 * (radii - 1).square().mean()
