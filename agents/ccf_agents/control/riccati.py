"""Linear-quadratic regulators, for the stage cost w'Ww and the dynamics x' = Fw = Ax + Bu."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from ccf_agents.core.arrays import Array

_FALLBACK_STEPS = 200


class Regulator(NamedTuple):
    """The policy u = Kx and its cost-to-go x'Px. The input u = Kx + root c costs |c|² more."""

    K: Array
    P: Array
    root: Array


def riccati_sweep(F: Array, W: Array, P: Array) -> tuple[Array, Array, Array]:
    """From the last latent's P back along (steps, ...) F and W: each K, the first P, each root.

    With G = W + F'PF: K = -G_uu⁻¹G_ux, root root' = G_uu⁻¹, and a step earlier P = G_xx + G_xu K.
    It raises LinAlgError if the cost is not strictly convex in the input. numba can compile it.
    """
    steps, size, width = F.shape
    gains = np.zeros((steps, width - size, size))
    roots = np.zeros((steps, width - size, width - size))
    for k in range(steps - 1, -1, -1):
        G = np.dot(F[k].T, np.dot(P, F[k]))
        P, root = np.empty((size, size)), roots[k]
        for i in range(width):
            for j in range(width):
                G[i, j] += W[k, i, j]
            G[i, i] *= 1 + 1e-12  # inputs that do the same thing leave G_uu definite
        # Cholesky's elimination, one input at a time from the last.
        for u in range(width - 1, size - 1, -1):
            if not G[u, u] > 0:
                raise np.linalg.LinAlgError("the cost is not strictly convex in the input")
            for i in range(u):
                for j in range(u):
                    G[i, j] -= G[u, i] * G[u, j] / G[u, u]
        for i in range(width - size):
            u = size + i
            root[i, i] = 1 / np.sqrt(G[u, u])
            for j in range(size):
                gains[k, i, j] = -G[u, j] / G[u, u]
            for earlier in range(i):
                share = G[u, size + earlier] / G[u, u]
                for j in range(size):
                    gains[k, i, j] -= share * gains[k, earlier, j]
                for j in range(i):
                    root[i, j] -= share * root[earlier, j]
        for i in range(size):
            for j in range(size):
                P[i, j] = (G[i, j] + G[j, i]) / 2
    return gains, P, roots


def riccati_step(F: Array, W: Array, P: Array) -> Regulator:
    gains, P, roots = riccati_sweep(F[None], W[None], P)
    return Regulator(gains[0], P, roots[0])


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
