"""A reward for being at a place, and the cost that leads a planner there from afar."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.core.landmarks import basis

_ROUNDING = 0.2  # Of the plateau's edge, in widths.


@dataclass(frozen=True, eq=False)
class PlaceCost:
    """For rewards that fall with a distance d = |weights @ basis(y)|, as from a tip to a target.

    The shortfall is E = ((d - radius)₊ / width)² + speeds·Δy² + efforts·u², where d is taken
    `lead` of the way through the step. The reward is base + height·exp(-E) - prices·u², or with
    -E in place of exp(-E) if it is not `bounded`.

    A bounded reward is flat both at the place and far from it. So its cost is not minus the
    reward: it is lowest in the middle, and rises all the way out.
    """

    reading: Array  # (size + 1, outputs): y from the latent and 1
    motion: Array  # (size + inputs + 1, outputs): Δy from the latent, the action and 1
    sums: Array  # (terms, outputs), as for `Landmarks`
    weights: Array  # (axes, 1 + outputs + 2 * terms)
    profile: Array  # (3,) radius, width and lead
    levels: Array  # (2,) base and height
    bounded: Array  # (1,) 1 or 0
    speeds: Array  # (outputs,)
    efforts: Array  # (inputs,)
    prices: Array  # (inputs,)
    guidance: Array  # (3,) the cost's depth, and the distances that are near and far
    aim: Array  # (axes,) the value of weights @ basis(y) at which it is lowest
    restraint: Array  # (inputs,) its further weights on u², so that no input is free

    def __call__(self, latent: Array, action: Array) -> Array:
        squares = self._squared_distance(_affine(latent, self.reading), self.aim)
        (depth, near, far), pushes = self.guidance, action * action
        others = pushes @ self.efforts
        if self.speeds.any():
            others = others + np.square(self._moves(latent, action)) @ self.speeds
        if self.bounded[0]:
            away = np.sqrt(squares + near**2) / far - np.exp(-others) / (1 + squares / near**2)
        else:
            away = beyond(np.sqrt(squares + near**2), *self.profile[:2]) + others
        return np.asarray(depth * away + pushes @ (self.prices + self.restraint))

    def reward(self, latent: Array, action: Array) -> Array:
        (radius, width, lead), (base, height) = self.profile, self.levels
        moves, pushes = self._moves(latent, action), action * action
        distance = np.sqrt(self._squared_distance(_affine(latent, self.reading) + lead * moves))
        E = beyond(distance, radius, width) + np.square(moves) @ self.speeds + pushes @ self.efforts
        met = np.exp(-E) if self.bounded[0] else -E
        return np.asarray(base + height * met - pushes @ self.prices)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {each.name: np.array(getattr(self, each.name), order="C") for each in fields(self)}

    @staticmethod
    def shapes(arrays: dict[str, NDArray[Any]]) -> list[tuple[int, ...]]:
        """Those that the fields must have, to fit together."""
        rows, terms, axes, n, m = (
            len(np.atleast_1d(arrays.get(name, ())))
            for name in ("reading", "sums", "weights", "speeds", "efforts")
        )
        matrices = [(rows, n), (rows + m, n), (terms, n), (axes, 1 + n + 2 * terms)]
        return [*matrices, (3,), (2,), (1,), (n,), (m,), (m,), (3,), (axes,), (m,)]

    def _squared_distance(self, y: Array, aim: Array | float = 0.0) -> Array:
        gap = basis(y, self.sums) @ self.weights.T - aim
        return np.asarray(np.einsum("...i,...i->...", gap, gap))

    def _moves(self, latent: Array, action: Array) -> Array:
        size = latent.shape[-1]
        return np.asarray(latent @ self.motion[:size] + _affine(action, self.motion[size:]))


def beyond(distance: Array, radius: Array | float, width: Array | float) -> Array:
    """((distance - radius)₊ / width)², with the corner rounded."""
    z = (distance - radius) / width
    return np.asarray(np.square(z + np.sqrt(z * z + _ROUNDING**2)) / 4)


def _affine(values: Array, matrix: Array) -> Array:
    return np.asarray(values @ matrix[:-1] + matrix[-1])
