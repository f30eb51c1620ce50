"""How much the plant may differ from the model before the loop about its goal goes unstable."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from ccf_agents.control.linear import LinearController
from ccf_agents.core.arrays import Array

_GRID = np.union1d(np.geomspace(1e-5, 0.1, 300), np.linspace(0.1, np.pi - 1e-9, 500))
_NEAR_POLES = 1 + np.outer([-1, 1], np.geomspace(1e-6, 3e-2, 12)).ravel()
_NO_MARGIN = 1e6  # A gain margin beyond this factor is rounding.


class LoopMargins(NamedTuple):
    """Of the loop opened at one input, with the others closed and no limit active."""

    gain_up: float
    """The factor by which the input's effect may grow; infinite if by any."""
    gain_down: float
    """The factor to which it may fall; 0 if to nothing."""
    phase: float
    """Degrees, either way. Infinite if the loop's gain is nowhere 1."""
    delay: float
    """The least further delay that makes it unstable: seconds, or steps if there is no `dt`."""
    crossover: float
    """Where the phase margin is taken: rad/s, or radians a step. NaN if nowhere."""
    loop: tuple[Array, Array, Array, Array]
    """A, B, C and D of the sampled loop L, which is closed as 1 + L."""


def loop_margins(controller: LinearController, dt: float | None) -> list[LoopMargins]:
    """For each input."""
    A, B, C = _opened(controller)
    found = []
    for k in range(len(C)):
        others = np.arange(len(C)) != k
        rest = A + B[:, others] @ C[others]
        found.append(_margins(rest, B[:, [k]], -C[[k]], dt or 1.0))
    return found


def _opened(controller: LinearController) -> tuple[Array, Array, Array]:
    """From the inputs that the plant gets to those that the controller asks for.

    The state is the controller's s, then the plant's, which is the model with its own past inputs.
    """
    past, inputs = controller.past, len(controller.inputs[0])
    width, size = past.stop, past.start - inputs
    advance = np.vstack([controller.predict[:, :width], np.eye(width)[past]])
    expect, gain = (
        controller.expect[:, :width],
        np.pad(controller.gains[-1], ((0, width - past.start), (0, 0))),
    )
    own = np.r_[:size, past]  # The plant has no disturbance.
    plant = advance[np.ix_(own, own)]
    corrected = np.hstack([advance - gain @ expect @ advance, gain @ expect[:, own] @ plant])
    C = controller.plan[:inputs, :width] @ corrected
    shift, newest = _shift(past.start, width, inputs)
    plant_shift, B = _shift(size, len(own), inputs)
    A = np.vstack(
        [shift @ corrected + newest @ C, np.pad(plant_shift @ plant, ((0, 0), (width, 0)))]
    )
    B = np.pad(B, ((width, 0), (0, 0)))
    # An undisturbed filter has states that nothing moves.
    moving = np.r_[
        :size, size + np.flatnonzero(gain[size : past.start].any(1)), past.start : len(A)
    ]
    return A[np.ix_(moving, moving)], B[moving], C[:, moving]


def _shift(start: int, width: int, inputs: int) -> tuple[Array, Array]:
    """The matrices that age the past inputs, which lie from `start` on, and add the newest."""
    shift = np.eye(width)
    shift[start:, start:] = np.eye(width - start, k=-inputs)
    return shift, np.eye(width, inputs, -start)


def _margins(A: Array, B: Array, C: Array, dt: float) -> LoopMargins:
    def response(angle: Array) -> NDArray[np.complex128]:
        z = np.exp(1j * np.asarray(angle))[..., None, None]
        return np.asarray(C @ np.linalg.solve(z * np.eye(len(A)) - A, B), np.complex128)[..., 0, 0]

    resonances = np.outer(np.abs(np.angle(np.linalg.eigvals(A))), _NEAR_POLES).ravel()
    grid = np.union1d(_GRID, resonances[(resonances > _GRID[0]) & (resonances < _GRID[-1])])
    values = np.concatenate([response(part) for part in np.array_split(grid, 20)])
    real = response(np.append(_roots(lambda w: response(w).imag, grid, values.imag), grid[[0, -1]]))
    # The imaginary part also changes sign through a pole.
    factors = -1 / real.real[(real.real < 0) & (np.abs(real.imag) < 1e-2 * np.abs(real.real))]
    factors = factors[(factors > 1 / _NO_MARGIN) & (factors < _NO_MARGIN)]
    crossings = _roots(lambda w: np.abs(response(w)) - 1, grid, np.abs(values) - 1)
    phases = np.angle(-response(crossings))
    nearest = np.append(np.abs(phases), np.inf).argmin()
    return LoopMargins(
        gain_up=float(factors[factors >= 1].min(initial=np.inf)),
        gain_down=float(factors[factors < 1].max(initial=0.0)),
        phase=float(np.degrees(np.abs(phases).min(initial=np.inf))),
        delay=float((phases % (2 * np.pi) / crossings).min(initial=np.inf) * dt),
        crossover=float(np.append(crossings, np.nan)[nearest] / dt) if len(phases) else np.nan,
        loop=(A, B, C, np.zeros((1, 1))),
    )


def _roots(function: Callable[[Array], Array], grid: Array, values: Array) -> Array:
    changes = np.flatnonzero(values[:-1] * values[1:] < 0)
    return np.array([brentq(function, grid[k], grid[k + 1], xtol=1e-14) for k in changes])
