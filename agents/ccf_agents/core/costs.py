"""Costs of a latent and an action: what planners minimise."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.core.places import PlaceCost
from ccf_agents.core.spaces import wrap

CostFunction = Callable[[Array, Array], Array]
"""(..., size), (..., inputs) -> (...)"""


class Cost(Protocol):
    """A cost that can be saved without pickling; `cost_from_arrays` reads it back."""

    def __call__(self, latent: Array, action: Array) -> Array:
        """(..., size), (..., inputs) -> (...)"""

    def to_arrays(self) -> dict[str, NDArray[Any]]: ...


class QuadraticCost:
    """x'Qx + v'Rv + 2x'Nv + constant, where x and v are offsets from `latent` and `action`.

    It must be convex. Linear terms are expressed by moving the minimiser.
    """

    def __init__(
        self,
        Q: ArrayLike,
        R: ArrayLike,
        *,
        N: ArrayLike = 0.0,
        latent: ArrayLike = 0.0,
        action: ArrayLike = 0.0,
        constant: ArrayLike = 0.0,
    ) -> None:
        self.Q, self.R = _symmetric("Q", Q), _symmetric("R", R)
        size, inputs = len(self.Q), len(self.R)
        self.N = _shaped("N", N, (size, inputs))
        self.latent = _shaped("latent", latent, (size,))
        self.action = _shaped("action", action, (inputs,))
        self.constant = float(_shaped("constant", constant, (1,))[0])
        # The same cost as (w - centre)'W(w - centre) + constant, for w = (latent, action).
        self.W = np.block([[self.Q, self.N], [self.N.T, self.R]])
        self.centre = np.concatenate([self.latent, self.action])
        curvatures = np.linalg.eigvalsh(self.W)
        if curvatures[0] < -1e-6 * curvatures[-1]:
            raise ValueError(
                f"[[Q, N], [N', R]] has the eigenvalue {curvatures[0]:.3g}; "
                "a quadratic cost must be positive semi-definite"
            )

    def __call__(self, latent: Array, action: Array) -> Array:
        x, v = latent - self.latent, action - self.action
        return _form(x, self.Q, x) + _form(v, self.R, v) + 2 * _form(x, self.N, v) + self.constant

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: np.array(getattr(self, name), ndmin=1) for name in _QUADRATIC_ARRAYS}


@dataclass(frozen=True, eq=False)
class SmoothCost:
    """s'Hs + h's + Σ_j amplitudes_j cos(frequencies_j·s + phases_j).

    The coordinates are s = mixing (latent, action) - origin, wrapped where `wrapped` is set.
    A sinusoid of frequency zero is the constant term.
    """

    mixing: Array  # (m, m) for m = size + inputs
    origin: Array  # (m,)
    wrapped: NDArray[np.bool_]  # (m,)
    H: Array  # (m, m)
    h: Array  # (m,)
    frequencies: Array  # (terms, m)
    amplitudes: Array  # (terms,)
    phases: Array  # (terms,)

    def __call__(self, latent: Array, action: Array) -> Array:
        s = _coordinates(self, latent, action)
        terms = np.cos(s @ self.frequencies.T + self.phases)
        return np.asarray(_form(s, self.H, s) + s @ self.h + terms @ self.amplitudes)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return _arrays(self)


@dataclass(frozen=True, eq=False)
class BoundedCost:
    """worst - (worst - best) Π_i tolerance_i(t_i), for rewards that level off.

    With s as in `SmoothCost`, t = s @ lead - centre. Each tolerance is 1 at t_i = 0, and falls
    by `depths` along a bell. On a circle the bell is of the chord, and is lowest opposite.
    """

    mixing: Array  # (m, m) for m = size + inputs
    origin: Array  # (m,)
    wrapped: NDArray[np.bool_]  # (m,)
    circular: NDArray[np.bool_]  # (m,) those of the wrapped that go right round
    lead: Array  # (m, m)
    centre: Array  # (m,)
    sharpness: Array  # (m,)
    depths: Array  # (m,)
    bounds: Array  # (2,) best and worst

    def __call__(self, latent: Array, action: Array) -> Array:
        t = _coordinates(self, latent, action) @ self.lead - self.centre
        met = (1 - self.depths * falls(t, self.sharpness, self.circular)).prod(axis=-1)
        best, worst = self.bounds
        return np.asarray(worst - (worst - best) * met)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return _arrays(self)


def falls(t: Array, sharpness: Array, circular: NDArray[np.bool_]) -> Array:
    """1 - exp(-sharpness t²): from 0 to 1, also on a circle, where t is replaced by its chord."""
    squares = np.where(circular, 2 - 2 * np.cos(t), t * t)
    return np.expm1(-sharpness * squares) / np.where(circular, np.expm1(-4 * sharpness), -1.0)


def predicted_reward(cost: Cost, latent: Array, action: Array) -> Array:
    """Minus the cost, unless that has a slope which the reward lacks."""
    return cost.reward(latent, action) if isinstance(cost, PlaceCost) else -cost(latent, action)


_QUADRATIC_ARRAYS = ("Q", "R", "N", "latent", "action", "constant")
_MASKS = ("wrapped", "circular")


def cost_from_arrays(arrays: Mapping[str, NDArray[Any]]) -> Cost:
    """The cost whose `to_arrays()` gave `arrays`."""
    if set(arrays) == set(_QUADRATIC_ARRAYS):
        return QuadraticCost(**arrays)
    m, terms = (np.size(arrays.get(name, ())) for name in ("origin", "phases"))
    forms = {
        SmoothCost: [(m, m), (m,), (m,), (m, m), (m,), (terms, m), (terms,), (terms,)],
        BoundedCost: [(m, m), (m,), (m,), (m,), (m, m), (m,), (m,), (m,), (2,)],
        PlaceCost: PlaceCost.shapes(dict(arrays)),
    }
    allowed: list[tuple[str, ...]] = [_QUADRATIC_ARRAYS]
    for form, shapes in forms.items():
        allowed.append(names := tuple(field.name for field in fields(form)))
        if set(arrays) == set(names):
            values = {
                k: _shaped(k, arrays[k], shape) for k, shape in zip(names, shapes, strict=True)
            }
            cost: Cost = form(**{k: v != 0 if k in _MASKS else v for k, v in values.items()})
            return cost
    raise ValueError(
        f"a saved cost has the arrays {' or '.join(map(str, allowed))}, not {tuple(arrays)}"
    )


def _coordinates(cost: SmoothCost | BoundedCost, latent: Array, action: Array) -> Array:
    size = latent.shape[-1]
    s: Array = latent @ cost.mixing[:, :size].T + action @ cost.mixing[:, size:].T - cost.origin
    s[..., cost.wrapped] = wrap(s[..., cost.wrapped])
    return s


def _arrays(cost: SmoothCost | BoundedCost) -> dict[str, NDArray[Any]]:
    return {field.name: np.array(getattr(cost, field.name), order="C") for field in fields(cost)}


def _form(left: Array, matrix: Array, right: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", left @ matrix, right))


def _shaped(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = np.array(value, dtype=np.float64)
    if array.shape not in ((), shape):
        raise ValueError(f"{name} has shape {array.shape}; it must be a number or of shape {shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, got {array}")
    return np.broadcast_to(array, shape).copy()


def _symmetric(name: str, value: ArrayLike) -> Array:
    matrix = np.array(value, dtype=np.float64, ndmin=2)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
        raise ValueError(f"{name} has shape {np.shape(value)}; it must be a square matrix")
    return _shaped(name, (matrix + matrix.T) / 2, matrix.shape)
