"""Learned encoders, written once for numpy and torch.

outputs = features weights + bias, plus an optional network. Angles come as points in the plane.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from ccf_agents.core.arrays import Array, namespace
from ccf_agents.core.parameters import Parameters
from ccf_agents.model.dynamics import Affine
from ccf_agents.model.encoders import Encoder
from ccf_agents.model.encoders.front_end import FrontEnd

Activation = Literal["leaky_relu", "silu"]

WIDTH = 48
SEEN_FEATURES = 48
LEAK = 0.2


@dataclass(frozen=True, eq=False)
class Head(Parameters):
    """Two hidden layers on the strongest features."""

    activation: Activation
    emphasis: Array
    layers: tuple[Array, ...]
    """The two hidden ones, each with its bias as the last row. Then one from the second and the
    strongest features and, if there are more, one from all: apart, because the optimiser need
    not rotate what is already white."""
    output: Array
    """Turns the last layers' values into outputs, and gives them their natural size."""

    def __call__(self, features: Any) -> Any:
        seen = [self.hidden(features), features[..., :SEEN_FEATURES]]
        values = namespace(features).concatenate(seen, -1) @ (self.layers[2] @ self.output)
        return sum((features @ (wide @ self.output) for wide in self.layers[3:]), values)

    def hidden(self, features: Any) -> Any:
        values = features[..., : self.emphasis.shape[-1]] * self.emphasis
        for layer in self.layers[:2]:
            values = self._activate(values @ layer[:-1] + layer[-1])
        return values

    def _activate(self, x: Any) -> Any:
        xp, smooth = namespace(x), self.activation == "silu"
        if xp is not np:
            return xp.nn.functional.silu(x) if smooth else xp.nn.functional.leaky_relu(x, LEAK)
        return 0.5 * x * (1 + np.tanh(0.5 * x)) if smooth else np.maximum(x, LEAK * x)


@dataclass(frozen=True, eq=False)
class LearnedEncoder(Encoder):
    weights: Array
    bias: Array
    head: Head | None = None

    @classmethod
    def blank(cls, front_end: FrontEnd) -> Self:
        return cls(front_end, np.zeros((len(front_end.strength), 0)), np.zeros((1, 0)))

    def read(self, features: Any) -> Any:
        values = features @ self.weights + self.bias
        return values if self.head is None else values + self.head(features)

    def last_features(self, features: Any) -> Any:
        """What the last layer sees."""
        if self.head is None:
            return features
        parts = np.array_split(features, -(-len(features) // 20_000))
        hidden = np.vstack([self.head.hidden(part) for part in parts])
        return np.hstack([hidden.astype(features.dtype), features])

    @property
    def last_strength(self) -> Array:
        """The natural variance of each of those. Hidden units count as the strongest."""
        return np.append(np.ones(0 if self.head is None else WIDTH), self.front_end.strength)

    def with_last_layer(self, weights: Array) -> Self:
        """The encoder whose outputs are [last features, 1] @ weights."""
        if self.head is None:
            return replace(self, weights=weights[:-1], bias=weights[-1:])
        first, second, last, *wide = self.head.layers
        reach, direct = float(np.linalg.norm(self.head.output, 2)), weights[WIDTH:-1]
        last = np.pad(weights[:WIDTH] / reach, ((0, len(last) - WIDTH), (0, 0)))
        layers = first, second, last, *(np.zeros_like(direct) for _ in wide)
        head = replace(self.head, layers=layers, output=reach * np.eye(weights.shape[1]))
        return replace(self, weights=direct, bias=weights[-1:], head=head)

    def with_head(
        self, activation: Activation, emphasis: Array, reach: float, rng: np.random.Generator
    ) -> Self:
        """Plus a network that adds nothing yet, and whose natural size is `reach`."""
        (features, outputs), emphasis = self.weights.shape, emphasis[:SEEN_FEATURES]
        first = rng.normal(size=(len(emphasis) + 1, WIDTH)) / np.linalg.norm(emphasis)
        second = rng.normal(size=(WIDTH + 1, WIDTH)) / WIDTH**0.5
        first[-1] = second[-1] = 0
        wide = [np.zeros((features, outputs))] * (features > SEEN_FEATURES)
        layers = first, second, np.zeros((WIDTH + len(emphasis), outputs)), *wide
        return replace(self, head=Head(activation, emphasis[None], layers, reach * np.eye(outputs)))

    def remixed(self, matrix: Array, offset: Array | float = 0.0) -> Self:
        """The encoder whose outputs are the old ones @ matrix + offset."""
        head = self.head and replace(self.head, output=self.head.output @ matrix)
        bias = self.bias @ matrix + offset
        return replace(self, weights=self.weights @ matrix, bias=bias, head=head)


@dataclass(frozen=True, eq=False)
class AngleEncoder(LearnedEncoder):
    def read(self, features: Any) -> Any:
        points = super().read(features)
        return np.arctan2(points[..., 1::2], points[..., ::2])

    @property
    def units(self) -> Affine:
        count = self.weights.shape[1] // 2
        return np.zeros(count), np.ones(count)
