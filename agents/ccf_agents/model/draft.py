"""A model while it is being fitted, in standardised units."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.model.dynamics import Curve, advance, new_curve
from ccf_agents.model.encoder import angles, hidden, read
from ccf_agents.model.features import FrontEnd
from ccf_agents.model.layout import Layout, Parameters
from ccf_agents.model.windows import Experience, Index, thin

CHUNK = 20_000


@dataclass(frozen=True, eq=False)
class Draft:
    data: Experience
    front_end: FrontEnd
    features: NDArray[Any]
    """(frames, features) of every observation."""
    layout: Layout
    by_size: bool
    """Whether residuals are divided by the size of their observations."""
    encoder: Parameters = field(default_factory=dict)
    dynamics: Parameters = field(default_factory=dict)
    """After calibration this holds the sensor's parameters too."""

    def but(self, **changes: Any) -> "Draft":
        changed = replace(self, **changes)
        if changed.encoder is self.encoder and changed.features is self.features:
            changed.__dict__.update(
                {name: value for name, value in self.__dict__.items() if name == "outputs"}
            )
        return changed

    @cached_property
    def outputs(self) -> Array:
        """The encoder's outputs for every frame. Angles are unwrapped along time."""
        starts = range(0, len(self.features), CHUNK)
        values = np.vstack([read(self.encoder, self.features[at : at + CHUNK]) for at in starts])
        if self.layout.periodic:
            return np.asarray(np.unwrap(angles(values), axis=0))
        return values[:, : self.layout.outputs]

    def last_features(self, frames: Index | None = None) -> NDArray[Any]:
        """What the encoder's last layer sees of these frames, or of all."""
        features = self.features if frames is None else self.features[frames]
        if "head0" not in self.encoder:
            return features
        starts = range(0, len(features), CHUNK)
        last = np.vstack([hidden(self.encoder, features[at : at + CHUNK]) for at in starts])
        return np.hstack([last.astype(features.dtype), features])

    def last_strength(self) -> Array:
        """The natural variance of each of those. Hidden units count as the strongest."""
        units = self.encoder["head1"].shape[1] if "head0" in self.encoder else 0
        return np.append(np.ones(units), self.front_end.strength)

    def spread(self) -> Array:
        """(outputs,) standard deviations; of angles, on the circle."""
        sample = self.outputs[thin(self.data.episodes.frames(), 20_000)]
        if self.layout.periodic:
            return np.asarray(np.sqrt(2 - 2 * np.abs(np.exp(1j * sample).mean(0))) + 1e-12)
        return np.asarray(sample.std(0) + 1e-30)

    def weights(self, windows: Index) -> Array:
        """(count, 1) factors for residuals, so that a few huge observations do not rule a fit."""
        if not self.by_size:
            return np.ones((len(windows), 1))
        squares = np.square(self.features).sum(1)
        typical = np.quantile(squares, 0.6) + 1e-12
        weights: Array = 1.2 / (0.2 + np.sqrt(squares[windows].mean(1) / typical))
        return weights[:, None]

    def residuals(self, windows: Index) -> Array:
        """(count, outputs): the errors of one step, for windows of `layout.history + 1` steps."""
        latent, inputs, following = self.transitions(windows)
        predicted = advance(self.layout.wiring | self.dynamics, latent, inputs)
        return np.asarray(following - predicted[:, : self.layout.outputs])

    def with_curve(self, curve: Curve, rng: np.random.Generator) -> "Draft":
        """This draft with a dynamics network that adds nothing yet."""
        windows = thin(self.data.training.windows(self.layout.history + 1), 5000)
        sample = np.hstack(self.transitions(windows)[:2])
        return self.but(dynamics=self.dynamics | new_curve(self.layout, curve, sample, rng))

    def transitions(self, windows: Index) -> tuple[Array, Array, Array]:
        """Latent, input and next outputs, for windows of `layout.history + 1` steps."""
        outputs, inputs = self.outputs[windows], self.data.inputs[windows]
        return self.layout.latent(outputs, inputs), inputs[:, -2], outputs[:, -1]
