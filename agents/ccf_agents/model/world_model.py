"""The fitted model, as users and planners see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import Cost
from ccf_agents.core.dynamics import Dynamics, LinearDynamics, Sensor
from ccf_agents.core.spaces import wrap
from ccf_agents.data.arrays import as_numbers, as_observations, as_vectors, in_layout
from ccf_agents.model import encoder as encoding
from ccf_agents.model.dynamics import LearnedDynamics
from ccf_agents.model.features import FrontEnd
from ccf_agents.model.filtering import frames_needed, run_filter
from ccf_agents.model.layout import Layout, Parameters
from ccf_agents.model.provenance import Provenance
from ccf_agents.model.quality import Quality
from ccf_agents.model.realization import impulse_response, realize
from ccf_agents.model.units import Units, sensor_in_units
from ccf_agents.storage import PathLike

if TYPE_CHECKING:
    from torch.nn import Module


@dataclass(frozen=True, eq=False, repr=False)
class WorldModel:
    """An encoder, latent dynamics and a reward. Make one with `fit` or `WorldModel.load`.

    It runs on numpy alone, wherever it was trained. Actions are in the env's own units.
    """

    observation_shape: tuple[int, ...]
    action_bounds: tuple[Array, Array]
    dt: float | None
    view: str
    cost: Cost | None
    """Minus the reward, of a planning latent and an action. None if the rollouts had no rewards."""
    quality: Quality
    """What held-out data said of the fit."""
    provenance: Provenance
    _front_end: FrontEnd
    _encoder: Parameters
    _layout: Layout
    _dynamics: Parameters
    _units: Units
    _seen: Parameters
    """Statistics of the training data."""

    @property
    def orders(self) -> tuple[int, ...]:
        """The length of each input's chain."""
        return self._layout.orders

    @property
    def delay(self) -> int:
        """Steps before an input acts."""
        return self._layout.delay

    @property
    def is_linear(self) -> bool:
        return "curve0" not in self._dynamics

    @property
    def A(self) -> Array:
        """latent' = A latent + B action, in canonical form. A delay adds no poles."""
        return self._matrices[0].copy()

    @property
    def B(self) -> Array:
        return self._matrices[1].copy()

    def encode(self, observations: ArrayLike) -> Array:
        """(batch, ...) -> (batch, sum of orders), or (batch, outputs) with view="position"."""
        return self._outputs(self._front_end(self._checked(observations)))

    def novelty(self, observations: ArrayLike) -> Array:
        """(batch,): above 1 for an observation unlike the training data."""
        return self.inspect(observations)[1]

    def inspect(self, observations: ArrayLike) -> tuple[Array, Array]:
        """`encode` and `novelty` in one pass."""
        features, distances = self._front_end.inspect(self._checked(observations))
        return self._outputs(features), distances / self._seen["furthest"]

    def step(self, latent: ArrayLike, action: ArrayLike) -> Array:
        """The next latent, for one latent or a batch. `action` is the one that acts now.

        Latents are canonical states, or lags for nonlinear and periodic models of positions.
        With view="position" they come from `filter`. A whole planning latent is taken too.
        """
        whole, actions, size = self._planning(latent, action)
        return self.planning_dynamics.step(whole, actions)[..., :size]

    def reward(self, latent: ArrayLike, action: ArrayLike) -> Array:
        """The predicted reward of taking `action` at `latent`, for one or a batch."""
        if self.cost is None:
            raise ValueError(
                "this model has no reward: the rollouts that it was fitted on had none"
            )
        return -self.cost(*self._planning(latent, action)[:2])

    def simulate(self, observations: ArrayLike, actions: ArrayLike) -> Array:
        """From an episode's first k observations and T actions, predict `encode` of k..T."""
        outputs = self.encode(observations)
        if len(outputs) < min(frames_needed(self._layout), max(self.orders)):
            raise ValueError(
                f"simulate needs at least {frames_needed(self._layout)} first observations to "
                f"know the state, not {len(outputs)}"
            )
        predicted = self._run(outputs, actions)[0][len(outputs) :]
        return wrap(predicted) if self._layout.periodic else predicted

    def filter(self, observations: ArrayLike, actions: ArrayLike) -> Array:
        """(k, size): the planning latent after each of an episode's first k observations."""
        outputs = self.encode(observations)
        return self._run(outputs, actions)[1][: len(outputs)]

    def coefficients(self, latents: ArrayLike) -> tuple[Array, Array]:
        """Â(z) and B̂(z) at (batch, size) canonical latents, so that z' = Â(z)z + B̂(z)u.

        Many Â(z) give one drift. This is the triangular one, the paper's equation 63, in which
        column k depends on z₁, ..., zₖ alone: (drift(z₁..zₖ, 0..) - drift(z₁..zₖ₋₁, 0..)) / zₖ.
        """
        if self._layout.lags:
            raise ValueError('coefficients need canonical latents: fit with view="state"')
        z = np.atleast_2d(np.asarray(latents, dtype=np.float64))
        size, idle = self._layout.memory, np.zeros(self._layout.inputs)
        at_rest = self.step(z, idle)
        B = self.step(z[:, None], np.eye(len(idle))) - at_rest[:, None]
        tiny = 1e-6 * self._units.unit[:size]
        z = np.where(np.abs(z) < tiny, tiny, z)
        drifts = self.step(z[:, None] * np.tri(size + 1, size, -1), idle)
        return (np.diff(drifts, axis=1) / z[..., None]).mT, B.mT

    def save(self, path: PathLike) -> None:
        """Write one file, atomically, replacing any file at `path`."""
        from ccf_agents.model.files import save_model

        save_model(self, path)

    @classmethod
    def load(cls, path: PathLike, encoder: "Module | None" = None) -> "WorldModel":
        """Read a saved model. If it has your own encoder, pass a new one of the same shape."""
        from ccf_agents.model.files import load_model

        return load_model(path, encoder)

    @cached_property
    def planning_dynamics(self) -> Dynamics:
        """On the planning latent: the canonical state or the lags, then past inputs."""
        layout, units = self._layout, self._units
        dynamics = LearnedDynamics(layout, self._dynamics, units.origin, units.unit)
        return dynamics.as_linear() if self.is_linear else dynamics

    @cached_property
    def sensor(self) -> Sensor:
        """How `encode` values follow from the planning latent, and how noisy both are."""
        return sensor_in_units(self._layout, self._dynamics, self._units, self._seen)

    @property
    def angles(self) -> NDArray[np.bool_]:
        """Which entries of the planning latent are angles."""
        return self._layout.angles

    @property
    def latent_covariance(self) -> Array:
        """Of the planning latent, over the training data."""
        return np.array(self._seen["covariance"])

    def __repr__(self) -> str:
        return (
            f"WorldModel({'linear' if self.is_linear else 'nonlinear'}, orders={self.orders}, "
            f"view={self.view!r}, delay={self.delay}, observations={self.observation_shape})"
        )

    @cached_property
    def _matrices(self) -> tuple[Array, Array]:
        layout, dynamics = self._layout, self.planning_dynamics
        if not isinstance(dynamics, LinearDynamics):
            raise AttributeError(
                "a nonlinear model has no A and B; use coefficients(latents), or "
                "to_state_space(model) for its linearisation at rest"
            )
        if layout.lags:
            response = impulse_response(layout, self._dynamics, layout.delay + 4 * layout.size + 8)
            inputs = np.eye(sum(self.orders))[:, np.cumsum(self.orders) - 1]
            return realize(response[layout.delay :], self.orders)[0], inputs
        memory, oldest = slice(layout.memory), slice(layout.size - layout.inputs, None)
        B = dynamics.A[memory, oldest] if layout.delay else dynamics.B
        return dynamics.A[memory, memory], B

    def _checked(self, observations: ArrayLike) -> NDArray[Any]:
        shape = self.observation_shape
        batch = in_layout(as_numbers("observations", observations), shape)
        if batch.shape[1:] != shape or batch.ndim != len(shape) + 1:
            hint = "; for one observation, pass obs[None]" if batch.shape == shape else ""
            raise ValueError(
                f"observations must be a batch of shape (batch, {', '.join(map(str, shape))}), "
                f"not {batch.shape}{hint}"
            )
        return as_observations(batch)

    def _outputs(self, features: NDArray[Any]) -> Array:
        values = encoding.read(self._encoder, features)
        if self._layout.periodic:
            return np.asarray(encoding.angles(values))
        return np.asarray(self._units.output_origin + self._units.output_unit * values)

    def _planning(self, latent: ArrayLike, action: ArrayLike) -> tuple[Array, Array, int]:
        """The planning latent, in which `action` has been waiting if the queue is not given."""
        layout = self._layout
        z, u = (np.atleast_1d(np.asarray(each, dtype=np.float64)) for each in (latent, action))
        sizes = {layout.size} if layout.lags else {layout.size, layout.memory}
        if z.shape[-1] not in sizes or u.shape[-1] != layout.inputs:
            raise ValueError(
                f"latent and action must have {min(sizes)} and {layout.inputs} entries on their "
                f"last axes, not shapes {z.shape} and {u.shape}"
                + '; with view="position", `filter` gives latents'
                * (self.view == "position")
            )
        batch = np.broadcast_shapes(z.shape[:-1], u.shape[:-1])
        z, u = (np.broadcast_to(each, (*batch, each.shape[-1])) for each in (z, u))
        missing = (layout.size - z.shape[-1]) // layout.inputs
        return np.concatenate([z, *[u] * missing], -1), u, z.shape[-1]

    def _run(self, outputs: Array, actions: ArrayLike) -> tuple[Array, Array]:
        """Predicted outputs and filtered latents of frames 0..T. Inputs before them were zero."""
        layout, units, size = self._layout, self._units, self._layout.size
        u = as_vectors("actions", actions)
        if u.shape[1] != layout.inputs or not 0 < len(outputs) <= len(u) + 1:
            raise ValueError(
                f"actions must have shape (T, {layout.inputs}), with 1 to T + 1 observations; "
                f"got {u.shape} and {len(outputs)} observations"
            )
        idle = np.clip(0, *self.action_bounds)[None]
        u = np.vstack([*[idle] * layout.delay, u, u[-1:] if len(u) else idle])
        y = (outputs - units.output_origin) / units.output_unit
        y = np.vstack([*[y[:1]] * layout.delay, np.unwrap(y, axis=0) if layout.periodic else y])
        inputs = (u - units.origin[size:]) / units.unit[size:]
        with np.errstate(all="ignore"):
            filtered = run_filter(layout, self._dynamics, y[None], inputs[None])
        return (
            units.output_origin + units.output_unit * filtered.predicted[:, 0],
            units.origin[:size] + units.unit[:size] * filtered.latents[:, 0],
        )
