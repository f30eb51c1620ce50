"""The terms of a mechanism's equations of motion, each of which has one coefficient.

    M(q) a + Σ_jk (∂M_ij/∂q_k - ½ ∂M_jk/∂q_i) v_j v_k + ∂V/∂q + D v = B(q) u

for positions q, speeds v and accelerations a. M, V and B are sums of monomials and sinusoids.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ccf_agents.core.arrays import Array


class Shape(IntEnum):
    POWER = 0
    COSINE = 1
    SINE = 2


class Function(NamedTuple):
    """Π q_i^k_i, cos(k·q) or sin(k·q)."""

    shape: Shape
    k: tuple[int, ...]

    def slopes(self) -> Iterator[tuple[int, float, "Function"]]:
        """(i, c, f) for each derivative ∂/∂q_i = c f that is not zero."""
        for i, k in enumerate(self.k):
            if k and self.shape == Shape.POWER:
                yield i, k, Function(Shape.POWER, (*self.k[:i], k - 1, *self.k[i + 1 :]))
            elif k and self.shape == Shape.COSINE:
                yield i, -k, Function(Shape.SINE, self.k)
            elif k:
                yield i, k, Function(Shape.COSINE, self.k)


class Part(IntEnum):
    INERTIA = 0
    POTENTIAL = 1
    DAMPING = 2
    GAIN = 3


class Term(NamedTuple):
    """A function of q in one entry of M, V, D or B. In M it fills the mirrored entry too."""

    part: Part
    row: int
    column: int
    function: Function

    @property
    def joints(self) -> list[int]:
        """Those on which it exerts a force."""
        if self.part in (Part.DAMPING, Part.GAIN):
            return [self.row]
        own = {self.row, self.column} if self.part == Part.INERTIA else set()
        return sorted(own.union(i for i, k in enumerate(self.function.k) if k))


class Equations:
    """The terms multiplied out: Σ_f f(q) T_f [-a, u, 1, v, v⊗v] = 0, with a matrix T_f for each f.

    Attributes:
        functions: Those f.
    """

    def __init__(self, terms: Sequence[Term], inputs: int) -> None:
        self._size = size = len(terms[0].function.k)
        entries = [(p, *each) for p, term in enumerate(terms) for each in _expand(term, inputs)]
        self.functions = sorted({function for _, function, *_ in entries})
        place = {function: index for index, function in enumerate(self.functions)}
        self._term, self._function, self._row, self._column = np.array(
            [(p, place[function], row, column) for p, function, row, column, _ in entries]
        ).T
        self._factor = np.array([factor for *_, factor in entries], dtype=np.float64)
        self._terms, self._width = len(terms), size + inputs + 1 + size + size**2
        # A monomial starts as cos(0) and is multiplied by its factors; sin x is cos(x - π/2).
        shapes, k = (np.array(each) for each in zip(*self.functions, strict=True))
        monomial = (shapes == Shape.POWER)[:, None]
        self._frequencies = np.where(monomial, 0.0, k).T
        self._phases = -np.pi / 2 * (shapes == Shape.SINE)
        self._factors = [(f, i) for (f, i), n in np.ndenumerate(k * monomial) for _ in range(n)]

    def tables(self, coefficients: Array) -> Array:
        """(..., terms) -> (..., functions, rows * columns): the matrices T_f."""
        cells = (self._function * self._size + self._row) * self._width + self._column
        filling = np.zeros((self._terms, len(self.functions) * self._size * self._width))
        np.add.at(filling, (self._term, cells), self._factor)
        return (coefficients @ filling).reshape(*coefficients.shape[:-1], len(self.functions), -1)

    def matrices(self, tables: Array, q: Array) -> Array:
        """(..., size, columns): Σ_f f(q) T_f, whose first columns are M(q) and then B(q)."""
        rows = self._evaluate(q) @ tables
        return rows.reshape(*rows.shape[:-1], self._size, self._width)

    def accelerations(self, tables: Array, q: Array, v: Array, u: Array) -> Array:
        rows, size = self.matrices(tables, q), self._size
        forces = rows[..., size:] @ _motion(v, u)[..., None]
        try:
            return np.asarray(np.linalg.solve(rows[..., :size], forces)[..., 0])
        except np.linalg.LinAlgError:  # A motion that has diverged.
            return (np.linalg.pinv(np.nan_to_num(rows[..., :size], posinf=0, neginf=0)) @ forces)[
                ..., 0
            ]

    def regressors(self, q: Array, v: Array, a: Array, u: Array) -> Array:
        """(batch, size, terms): the force of each term, at a coefficient of one."""
        functions, motion = self._evaluate(q).T, np.hstack([-a, _motion(v, u)]).T
        cells, which = np.unique([self._function, self._column], axis=1, return_inverse=True)
        summing = csr_array(
            (self._factor, (self._row * self._terms + self._term, which)),
            (self._size * self._terms, cells.shape[1]),
        )
        forces: Array = summing @ (functions[cells[0]] * motion[cells[1]])
        return forces.T.reshape(len(q), self._size, self._terms)

    def _evaluate(self, q: Array) -> Array:
        values: Array = np.cos(q @ self._frequencies + self._phases)
        for index, i in self._factors:
            values[..., index] *= q[..., i]
        return values


def _motion(v: Array, u: Array) -> Array:
    products = (v[..., None] * v[..., None, :]).reshape(*v.shape[:-1], -1)
    return np.concatenate([u, np.ones((*v.shape[:-1], 1)), v, products], -1)


def _expand(term: Term, inputs: int) -> Iterator[tuple[Function, int, int, float]]:
    """A term's entries in the matrices T_f: f, row, column and value."""
    part, i, j, function = term
    size = len(function.k)
    one = size + inputs
    speeds, products = one + 1, one + 1 + size
    if part == Part.GAIN:
        yield function, i, size + j, 1.0
    elif part == Part.DAMPING:
        yield function, i, speeds + j, -1.0
    elif part == Part.POTENTIAL:
        for k, factor, slope in function.slopes():
            yield slope, k, one, -factor
    else:
        for row, column in sorted({(i, j), (j, i)}):
            yield function, row, column, 1.0
            for k, factor, slope in function.slopes():
                yield slope, row, products + column * size + k, -factor
                yield slope, k, products + row * size + column, factor / 2
