"""Canonical dynamics on the encoder's outputs, one transition at a time."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ccf_agents.core.arrays import Array, Index, thin
from ccf_agents.core.regression import regress, robust_loss
from ccf_agents.model.candidate import Candidate
from ccf_agents.model.dynamics.canonical import CanonicalDynamics
from ccf_agents.model.dynamics.drift import DriftNetwork, Shape
from ccf_agents.model.dynamics.layouts import WiredLayout
from ccf_agents.model.encoders import Encoder
from ccf_agents.model.encoders.readout import LearnedEncoder
from ccf_agents.model.experience import Stretches

MOST_TRANSITIONS = 200_000

Canonical = Candidate[Encoder, CanonicalDynamics]
Learned = Candidate[LearnedEncoder, CanonicalDynamics]
C = TypeVar("C", bound=Canonical)


def with_layout(candidate: C, layout: WiredLayout) -> C:
    """The same encoder, with blank dynamics."""
    return candidate.but(dynamics=CanonicalDynamics.blank(layout), sensor=None)


def sample(
    candidate: Canonical, stretches: Stretches, most: int = MOST_TRANSITIONS
) -> tuple[Index, Array]:
    """Windows of one transition, with weights that do not look at its outcome."""
    windows = thin(stretches.windows(candidate.layout.history + 1), most)
    return windows, np.minimum(candidate.weights(windows[:, :-1]), 1)


def transitions(candidate: Canonical, windows: Index) -> tuple[Array, Array, Array]:
    """Latent, input and next outputs."""
    outputs, inputs = candidate.at(windows)
    return candidate.dynamics.layout.latent(outputs, inputs), inputs[:, -2], outputs[:, -1]


def residuals(candidate: Canonical, windows: Index) -> Array:
    """(count, outputs)"""
    latent, inputs, following = transitions(candidate, windows)
    predicted = candidate.dynamics.step(latent, inputs)
    return np.asarray(following - predicted[:, : candidate.layout.outputs])


def validation_loss(candidate: Canonical) -> float:
    """The geometric mean of the rows' held-out errors, which tells training when to stop.

    Unlike their sum it notices better shift rows even when noise fills the input rows.
    """
    windows, weights = sample(candidate, candidate.data.held_out, 5000)
    with np.errstate(all="ignore"):
        squares = np.square(residuals(candidate, windows) * weights)
    errors = [robust_loss(column) + 1e-9 for column in np.nan_to_num(squares, nan=1e30).T]
    return float(np.exp(np.log(errors).mean()))


def regressed(candidate: C, gain: Array | None = None) -> C:
    """With linear free rows, by least squares. The gain is estimated unless it is given."""
    dynamics = CanonicalDynamics.blank(candidate.dynamics.layout)
    layout, wiring = dynamics.layout, dynamics.wiring
    windows, weights = sample(candidate, candidate.data.training)
    latent, inputs, following = transitions(candidate, windows)
    v = np.hstack([latent, inputs])
    seen, applied = v @ wiring.select, v @ wiring.applied
    targets = (following - (v @ wiring.shift)[:, : following.shape[1]])[:, layout.rows]
    if gain is None:
        gain = regress(np.hstack([applied, seen]), targets, weights)[0][: layout.inputs]
    rows = [
        regress(seen * allowed, target[:, None], weights)
        for allowed, target in zip(wiring.mask.T, (targets - applied @ gain).T, strict=True)
    ]
    linear, constant = (np.hstack(parts) for parts in zip(*rows, strict=True))
    return candidate.but(dynamics=replace(dynamics, linear=linear, constant=constant, gain=gain))


def with_network(candidate: C, shape: Shape, rng: np.random.Generator) -> C:
    """With a drift network that adds nothing yet."""
    windows, _ = sample(candidate, candidate.data.training, 5000)
    v = np.hstack(transitions(candidate, windows)[:2])
    network = DriftNetwork.silent(candidate.dynamics.layout, shape, v, rng)
    return candidate.but(dynamics=replace(candidate.dynamics, network=network))
