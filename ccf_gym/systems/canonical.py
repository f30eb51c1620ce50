"""The algebra of Luenberger's controllable canonical form (the paper's equations 64-67).

The state is one chain per input, chain after chain. Within a chain each coordinate takes the
value of the next (the shift rows). Only a chain's last row, its input row, is free:

    z'[input row i] = free_rows[i] · z + gains[i] u[i]
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ccf_gym import checks
from ccf_gym.arrays import Array

# A direction that adds less than this share of its length to those before it is not a new one.
RANK_TOLERANCE = 1e-10


class CanonicalForm(NamedTuple):
    """z' = A z + B u, where z = T x and x is the state of the pair that was converted."""

    A: Array
    B: Array
    T: Array
    orders: tuple[int, ...]


def input_rows(orders: Sequence[int]) -> NDArray[np.intp]:
    """The index of each chain's last coordinate, the one that its input drives."""
    return np.cumsum(orders, dtype=np.intp) - 1


def canonical_matrices(
    free_rows: ArrayLike, gains: ArrayLike, orders: Sequence[int]
) -> tuple[Array, Array]:
    """(A, B) from the (inputs, size) free rows, the (inputs,) gains and the chains' lengths."""
    size, inputs, rows = sum(orders), len(orders), input_rows(orders)
    A, B = np.eye(size, k=1), np.zeros((size, inputs))
    A[rows] = checks.finite_array("free_rows", free_rows, (inputs, size))
    B[rows] = np.diag(checks.finite_array("gains", gains, (inputs,)))
    return A, B


def checked_pair(A: ArrayLike, B: ArrayLike) -> tuple[Array, Array]:
    """A as a square matrix and B as one column per input; a vector B is a single input."""
    a, b = checks.finite_array("A", A), checks.finite_array("B", B)
    if a.ndim != 2 or a.shape[0] != a.shape[1] or a.size == 0:
        raise ValueError(f"A must be a square matrix; got shape {a.shape}")
    if b.ndim not in (1, 2) or len(b) != len(a) or b.size == 0:
        raise ValueError(f"B must have shape ({len(a)}, inputs) to match A; got shape {b.shape}")
    return a, b.reshape(len(a), -1)


def to_canonical(A: ArrayLike, B: ArrayLike) -> CanonicalForm:
    """The Luenberger form of the controllable pair x' = A x + B u, with unit gains.

    When the chains differ in length, an input can also reach the input row of a longer chain.
    """
    a, b = checked_pair(A, B)
    chains = _krylov_chains(a, b)
    orders = tuple(len(chain) for chain in chains)
    _require_controllable(orders, len(a))
    rows = input_rows(orders)
    heads = np.linalg.inv(np.concatenate(chains).T)[rows]
    powers = [np.linalg.matrix_power(a, k) for k in range(max(orders))]
    T = np.array(
        [head @ powers[k] for head, n in zip(heads, orders, strict=True) for k in range(n)]
    )
    free_rows = np.linalg.solve(T.T, (T[rows] @ a).T).T
    A_z, B_z = canonical_matrices(free_rows, np.ones(len(orders)), orders)
    B_z[rows] += np.where(np.greater.outer(orders, orders), T[rows] @ b, 0.0)
    return CanonicalForm(A_z, B_z, T, orders)


def is_coupled(A: Array, B: Array, orders: Sequence[int]) -> bool:
    """Whether any chain's input row depends on another chain or on another chain's input."""
    rows, chains = input_rows(orders), np.arange(len(orders))
    owners = np.concatenate([np.repeat(chains, orders), chains])
    entries = np.abs(np.hstack([A, B])[rows])
    return bool((entries[chains[:, None] != owners] > 1e-9 * entries.max()).any())


def _krylov_chains(A: Array, B: Array) -> list[Array]:
    """Of b1, b2, ..., A b1, A b2, ..., those that add a direction, grouped by input.

    A is shifted by its mean pole first. That leaves the spans as they are, and keeps them well
    conditioned for finely sampled plants, whose A is close to the identity.
    """
    size, inputs = B.shape
    shifted = A - np.trace(A) / size * np.eye(size)
    rounding = RANK_TOLERANCE * np.abs(shifted) + 1e-13 * np.abs(A).max()
    chains: list[list[Array]] = [[] for _ in range(inputs)]
    basis = np.zeros((0, size))
    for power in range(size):
        for i in (i for i in range(inputs) if len(chains[i]) == power):
            source = chains[i][-1] if power else B[:, i]
            column = shifted @ source if power else source
            least = np.linalg.norm(rounding @ np.abs(source) if power else RANK_TOLERANCE * source)
            new = column - basis.T @ (basis @ column)
            new -= basis.T @ (basis @ new)  # twice, as one pass leaves rounding errors behind
            if len(basis) < size and np.linalg.norm(new) > least:
                chains[i].append(column)
                basis = np.vstack([basis, new / np.linalg.norm(new)])
    return [np.reshape(chain, (-1, size)) for chain in chains]


def _require_controllable(orders: tuple[int, ...], size: int) -> None:
    if sum(orders) < size:
        raise ValueError(
            f"(A, B) is not controllable: the inputs reach {sum(orders)} of the {size} state "
            "dimensions. Remove the states that they cannot reach, or add an input."
        )
    if 0 in orders:
        raise ValueError(
            f"The columns of B must be independent; column {orders.index(0)} is zero or a "
            "combination of those before it. Remove that input."
        )
