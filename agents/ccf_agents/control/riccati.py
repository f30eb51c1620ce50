"""Linear-quadratic regulators, for the stage cost w'Ww and the dynamics x' = Fw = Ax + Bu."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dposv

from ccf_agents.core.arrays import Array

_FALLBACK_STEPS = 200


class Regulator(NamedTuple):
    """The policy u = Kx, its cost-to-go x'Px, and the extra cost v'Hv of u = Kx + v."""

    K: Array
    P: Array
    H: Array


def riccati_step(F: Array, W: Array, P: Array) -> Regulator:
    """With G = W + F'PF: H = G_uu, K = -H⁻¹G_ux, and one step earlier P = G_xx + G_xu K."""
    size = len(P)
    G = W + F.T @ P @ F
    G.flat[:: len(G) + 1] *= 1 + 1e-12  # inputs that do the same thing leave H definite
    H, cross = G[size:, size:], G[size:, :size]
    _, K, failed = dposv(H, -cross)
    if failed:
        raise np.linalg.LinAlgError("the cost is not strictly convex in the input")
    P = G[:size, :size] + cross.T @ K
    return Regulator(K, (P + P.T) / 2, H)


def stationary_regulator(F: Array, W: Array, spread: Array) -> Regulator:
    """The infinite-horizon regulator; a long finite one if some mode cannot be stabilised.

    `spread` is each coordinate's typical size: the equation is solved in those units.
    """
    size = len(F)
    units = np.outer(spread, spread)
    scale = np.trace(W * units)
    A, B = np.hsplit(F * spread / spread[:size, None], [size])
    V = W * units / scale
    V = (V + V.T) / 2
    try:
        P = scipy.linalg.solve_discrete_are(
            A, B, V[:size, :size], V[size:, size:], s=V[:size, size:]
        )
        return riccati_step(F, W, P * scale / units[:size, :size])
    except ValueError:  # which LinAlgError is too
        return _long_regulator(F, W, spread)


def _long_regulator(F: Array, W: Array, spread: Array) -> Regulator:
    size = len(F)
    ceiling = 1e4 * np.diag(W) @ spread**2  # beyond it, rounding would swamp the other modes
    regulator = riccati_step(F, W, W[:size, :size])
    for _ in range(_FALLBACK_STEPS):
        if np.diag(regulator.P) @ spread[:size] ** 2 > ceiling:
            break
        regulator = riccati_step(F, W, regulator.P)
    return regulator


def terminal_slope(F: Array, regulator: Regulator) -> tuple[Array, Array]:
    """The matrices (G, E) in the cost-to-go x'Px + 2(Gg + Ee)'x.

    That is for a stage cost with the linear term 2g'w, and dynamics with the constant e. With
    S = [I; K] and M = FS, the slope p solves p = S'g + M'(p + Pe).
    """
    size = len(F)
    S = np.vstack([np.eye(size), regulator.K])
    M = F @ S
    try:
        accumulate = np.linalg.inv(np.eye(size) - M.T)
    except np.linalg.LinAlgError:  # an integrator that no input reaches
        accumulate = np.linalg.pinv(np.eye(size) - M.T)
    return accumulate @ S.T, accumulate @ M.T @ regulator.P
