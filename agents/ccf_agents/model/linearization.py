"""A model's linear dynamics about rest, and their natural frequencies and damping ratios."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from ccf_agents.core.arrays import Array
from ccf_agents.core.dynamics import LinearDynamics
from ccf_agents.core.spaces import wrap
from ccf_agents.model.world_model import WorldModel

_ADRIFT = 1e-4  # A latent that moves more than this, in spreads per step, is not at rest.
_PULL = 1e-5  # Towards the first guess: it picks one point of a plant that rests anywhere.


class Mode(NamedTuple):
    """A real pole or a complex pair. With s = ln(pole) / dt, ω = |s| and ζ = -Re(s) / |s|."""

    pole: complex
    """Of the sampled plant. Of a pair, the one above the real axis."""
    frequency: float
    """Undamped, in rad/s; in radians a step if the model has no `dt`."""
    damping: float
    """1 for a real pole that decays, and negative for any mode that grows."""

    @classmethod
    def of(cls, pole: complex, dt: float | None) -> "Mode":
        pole = complex(pole.real, abs(pole.imag))
        s = complex(np.log(max(abs(pole), 1e-300)), np.angle(pole))
        return cls(pole, abs(s) / (dt or 1.0), -s.real / abs(s) if s else 0.0)


@dataclass(frozen=True, eq=False)
class Linearization:
    """δlatent' = A δlatent + B δaction, δoutput = C δlatent + D δaction, on the planning latent."""

    A: Array
    B: Array
    C: Array
    D: Array
    latent: Array
    action: Array

    @cached_property
    def queued(self) -> NDArray[np.bool_]:
        """Which entries of the latent only hold past inputs."""
        queued = np.zeros(len(self.A), dtype=bool)
        for _ in self.A:
            queued[:] = ~self.A[:, ~queued].any(axis=1)
        return queued

    @property
    def plant(self) -> Array:
        """A without the past inputs, whose poles are all zero."""
        return self.A[np.ix_(~self.queued, ~self.queued)]


def modes(model: WorldModel) -> list[Mode]:
    """The model's modes, slowest first. A nonlinear model is linearised at rest."""
    poles = np.linalg.eigvals(linearize(model).plant)
    found = [Mode.of(pole, model.dt) for pole in poles if pole.imag >= 0]
    return sorted(found, key=lambda mode: mode.frequency)


def linearize(model: WorldModel) -> Linearization:
    """The model about the latent at which it rests under the allowed action nearest zero."""
    check_model(model)
    action = np.clip(0.0, *model.action_bounds)
    latent = _rest(model, action)
    A, B = model.planning_dynamics.linearize(latent, action)
    return Linearization(np.array(A), np.array(B), model.sensor.C, model.sensor.D, latent, action)


def check_model(model: object) -> None:
    if not isinstance(model, WorldModel):
        raise TypeError(f"model must come from fit or WorldModel.load, not be {model!r:.60}")


def latent_spread(model: WorldModel) -> Array:
    """(size,) the planning latent's standard deviations over the training data; never zero."""
    variance = np.diag(model.latent_covariance)
    return np.sqrt(np.where(variance > 0, variance, 1.0))


def _rest(model: WorldModel, action: Array) -> Array:
    """The equilibrium nearest the typical latent, or that latent if there is none.

    On a circle there are several, and the most stable one is taken.
    """
    dynamics, typical = model.planning_dynamics, model.sensor.prior_mean
    turns = np.arange(4) * np.pi / 2 if model.angles.any() else [0.0]
    found = [_settle(model, typical + turn * model.angles, action) for turn in turns]

    def growth(latent: Array) -> float:
        return float(np.abs(np.linalg.eigvals(dynamics.linearize(latent, action)[0])).max())

    return min((latent for latent in found if latent is not None), key=growth, default=typical)


def _settle(model: WorldModel, start: Array, action: Array) -> Array | None:
    dynamics, spread = model.planning_dynamics, latent_spread(model)
    if isinstance(dynamics, LinearDynamics) and not (dynamics.offset.any() or action.any()):
        return np.zeros_like(start)

    def residuals(shift: Array) -> Array:
        latent = start + spread * shift
        drift = dynamics.step(latent, action) - latent
        return np.append(np.where(model.angles, wrap(drift), drift) / spread, _PULL * shift)

    solved = least_squares(residuals, np.zeros_like(start), method="lm", max_nfev=100 * len(start))
    return start + spread * solved.x if np.abs(solved.fun).max() < _ADRIFT else None
