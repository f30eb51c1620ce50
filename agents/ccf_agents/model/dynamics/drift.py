"""The network that bends canonical dynamics: it gives Ã(r) and log b̃(r).

As log b̃ is bounded, the gain stays away from zero.
"""

from dataclasses import dataclass
from functools import singledispatch
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ccf_agents.core.arrays import Array, namespace
from ccf_agents.core.parameters import Parameters
from ccf_agents.model.dynamics.layouts import AngleLags, Chains, Lags, WiredLayout

LOG_GAIN_BOUND = 2.0
INPUT_CLIP = 12.0  # Spreads from the centre beyond which coefficients stop changing.

Shape = Literal["cubic", "shallow", "deep"]
HIDDEN: dict[Shape, tuple[int, ...]] = {"cubic": (4,), "shallow": (8,), "deep": (64, 64)}

Masks = tuple[Array | None, ...]


@dataclass(frozen=True, eq=False)
class DriftNetwork(Parameters):
    select: Array
    """What it sees of v = [latent, input], beside the cosine and sine of `v angles`."""
    angles: Array | None
    centre: Array
    spread: Array
    reach: Array
    """(1, rows): the natural size of its share of each free row."""
    layers: tuple[Array, ...]
    """Each with its bias as the last row."""
    masks: Masks
    cubic: bool
    """Squares in place of tanh make Ã quadratic, and so the drift a cubic polynomial."""

    @classmethod
    def silent(cls, layout: WiredLayout, shape: Shape, v: Array, rng: np.random.Generator) -> Self:
        """A network that adds nothing yet, scaled to the sample `v` of [latent, input]."""
        view = inputs_of(layout)
        x, rows = _seen(v, view.select, view.angles), len(layout.rows)
        widths = [x.shape[1], *HIDDEN[shape], rows * (x.shape[1] + 1) + layout.inputs]
        layers = [rng.normal(size=(m + 1, n)) / m**0.5 for m, n in pairwise(widths)]
        return cls(
            view.select,
            view.angles,
            centre=x.mean(0, keepdims=True),
            spread=x.std(0, keepdims=True) + 1e-9,
            reach=0.3 * (v @ view.moved)[:, :rows].std(0, keepdims=True) + 1e-9,
            layers=(*layers[:-1], 0 * layers[-1]),
            masks=_masks(layout, shape, widths),
            cubic=shape == "cubic",
        )

    def __call__(self, v: Any) -> tuple[Any, Any]:
        """Its share of the drift, and log b̃."""
        xp = namespace(v)
        x = (_seen(v, self.select, self.angles) - self.centre) / self.spread
        hidden = xp.clip(x, -INPUT_CLIP, INPUT_CLIP)
        for depth, weights in enumerate(self.masked_layers()):
            if depth:
                hidden = hidden * hidden if self.cubic else xp.tanh(hidden)
            hidden = hidden @ weights[..., :-1, :] + weights[..., -1:, :]
        rows, terms = self.reach.shape[-1], x.shape[-1] + 1
        coefficients = hidden[..., : rows * terms].reshape(*hidden.shape[:-1], rows, terms)
        drift = (coefficients[..., :-1] * x[..., None, :]).sum(-1) + coefficients[..., -1]
        log_gain = LOG_GAIN_BOUND * xp.tanh(hidden[..., rows * terms :] / LOG_GAIN_BOUND)
        return drift * self.reach, log_gain

    def masked_layers(self) -> list[Any]:
        pairs = zip(self.layers, self.masks, strict=True)
        return [weights if mask is None else weights * mask for weights, mask in pairs]


def _seen(v: Any, select: Array, angles: Array | None) -> Any:
    if angles is None:
        return v @ select
    xp, turned = namespace(v), v @ angles
    return xp.concatenate([v @ select, xp.cos(turned), xp.sin(turned)], -1)


class Inputs(NamedTuple):
    """Matrices that act on v = [latent, input]."""

    select: Array
    angles: Array | None
    moved: Array
    """Its first columns vary as much as the free rows do."""


@singledispatch
def inputs_of(layout: WiredLayout) -> Inputs:
    return Inputs(layout.wiring().select, None, np.eye(layout.size + layout.inputs)[:, layout.rows])


@inputs_of.register
def _speeds(layout: Lags) -> Inputs:
    """Older lags enter as speeds: friction depends on those, and lags are nearly collinear."""
    select = layout.wiring().select
    speeds, older = select.copy(), np.arange(layout.outputs, layout.memory)
    speeds[:, older] -= select[:, older - layout.outputs]
    return Inputs(speeds, None, select)


@inputs_of.register
def _speeds_and_angles(layout: AngleLags) -> Inputs:
    select = layout.wiring().select
    return Inputs(select, np.eye(len(select), layout.outputs), select)


@singledispatch
def _masks(layout: WiredLayout, shape: Shape, widths: list[int]) -> Masks:
    return (None,) * (len(widths) - 1)


@_masks.register
def _separate_chains(layout: Chains, shape: Shape, widths: list[int]) -> Masks:
    """Unless they are coupled, each chain gets its own part of the network."""
    if layout.coupled:
        return (None,) * (len(widths) - 1)
    chains = np.arange(layout.inputs)
    own = [np.append(np.where(layout.chain_of == chain, chain, -1), chain) for chain in chains]
    owners = [layout.chain_of, *(np.arange(width) % len(chains) for width in widths[1:-1])]
    owners.append(np.concatenate([*own, chains]))
    return tuple(
        np.vstack([before[:, None] == after, after >= 0]).astype(float)
        for before, after in pairwise(owners)
    )


@_masks.register
def _recent_lags(layout: Lags, shape: Shape, widths: list[int]) -> Masks:
    """Lags beyond the order stay linear, and for a cubic the past inputs too.

    They are nearly collinear with the rest, so curves in them would extrapolate wildly.
    """
    order, differenced = -(-sum(layout.orders) // layout.outputs), bool(layout.angles)
    outputs = np.arange(layout.lags - differenced) < order - differenced
    inputs = np.arange(layout.lags - 1) < (0 if shape == "cubic" else order - 1)
    seen = np.concatenate([np.repeat(outputs, layout.outputs), np.repeat(inputs, layout.inputs)])
    seen = np.pad(seen, (0, widths[0] + 1 - len(seen)), constant_values=True)  # Angles, bias.
    last = np.pad(np.tile(seen, layout.outputs), (0, layout.inputs), constant_values=True)
    return seen[:, None] * 1.0, *[None] * (len(widths) - 3), last[None] * 1.0
