"""The terms that a tree of rigid links has, and which of them share a coefficient.

With φ_j the direction of link j, which is a signed sum of hinge angles, and x a slide:

    T = ½ Σ J_j φ_j'² + ½ Σ m x'² + Σ φ_i' φ_j' (a cos + b sin)(φ_j - φ_i) + Σ x' φ_j' (…)(φ_j)
    V = Σ (g cos + h sin)(φ_j)

where link i carries link j. Each joint has its damper, and an input may drive any of them. These
few coefficients show even in modest swings, and they hold all the way round.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, permutations, product
from typing import Self

import numpy as np

from ccf_agents.core.arrays import Index
from ccf_agents.model.dynamics.lagrangian import Function, Part, Shape, Term
from ccf_agents.model.joints.elements import Element, Group, alone, power


@dataclass(frozen=True)
class Topology:
    hinges: tuple[bool, ...]
    inputs: int
    parents: tuple[int | None, ...]
    """For each hinge, the earlier one whose link carries it, if any. Slides carry all hinges."""
    signs: tuple[int, ...]
    """-1 for a hinge whose angle counts the other way round than that of the first in its tree."""
    hilly: tuple[int, ...] = ()
    """The slides whose potential is a sinusoid. Their unit is its radian."""

    @classmethod
    def chain(cls, hinges: tuple[bool, ...], inputs: int) -> Self:
        """Each hinge on the link of the one before."""
        turning = np.flatnonzero(hinges).tolist()
        before = dict(zip(turning[1:], turning, strict=False))
        return cls(hinges, inputs, tuple(map(before.get, range(len(hinges)))), (1,) * len(hinges))

    def remounted(self, hinge: int) -> Iterator[Self]:
        """With that hinge on every other link that could carry it, either way round, or on none."""
        mounts = [(None, 1), *product(np.flatnonzero(self.hinges[:hinge]).tolist(), (1, -1))]
        for parent, sign in mounts:
            if (parent, sign) != (self.parents[hinge], self.signs[hinge]):
                parents, signs = list(self.parents), list(self.signs)
                parents[hinge], signs[hinge] = parent, sign
                yield replace(self, parents=tuple(parents), signs=tuple(signs))

    @cached_property
    def directions(self) -> Index:
        """(joints, joints): each link's direction, or each slide, as a sum of coordinates."""
        sums = np.diag(self.signs)
        for joint, parent in enumerate(self.parents):
            if parent is not None:
                sums[joint] += sums[parent]
        return sums

    @cached_property
    def usual(self) -> list[Group]:
        """Those of the equations above. The first are the links' own masses, one for each joint."""
        S, size, one = self.directions, len(self.hinges), power(len(self.hinges))
        groups: list[Group] = [(_kinetic(row, row, one),) for row in S]
        for j in np.flatnonzero(self.hinges).tolist():
            for i in range(size):
                if not self.hinges[i] or (i != j and S[j, i]):
                    between = _sinusoids(S[j] - S[i] * self.hinges[i])
                    groups.append(tuple(_kinetic(S[i], S[j], each) for each in between))
        for j in [*np.flatnonzero(self.hinges).tolist(), *self.hilly]:
            groups.append(alone(*(Term(Part.POTENTIAL, 0, 0, each) for each in _sinusoids(S[j]))))
        groups += [alone(Term(Part.DAMPING, i, i, one)) for i in range(size)]
        gains = (Term(Part.GAIN, i, j, one) for i, j in np.ndindex(size, self.inputs))
        return groups + [alone(each) for each in gains]

    @cached_property
    def occasional(self) -> list[Group]:
        """Rotors, steady forces, springs on slides, and slides that are not at right angles."""
        size, one = len(self.hinges), power(len(self.hinges))
        slides = [i for i in range(size) if not self.hinges[i]]
        terms = [Term(Part.INERTIA, i, i, one) for i in range(size) if self.parents[i] is not None]
        terms += [Term(Part.POTENTIAL, 0, 0, power(size, i)) for i in range(size)]
        springs = [(i, i) for i in slides if i not in self.hilly] + list(combinations(slides, 2))
        terms += [Term(Part.POTENTIAL, 0, 0, power(size, *pair)) for pair in springs]
        terms += [Term(Part.DAMPING, *pair, one) for pair in permutations(slides, 2)]
        return [alone(term) for term in terms]


def _kinetic(first: Index, second: Index, function: Function) -> Element:
    """The entries of M for a kinetic energy of f(q) (first · v) (second · v)."""
    matrix = np.triu(np.outer(first, second) + np.outer(second, first))
    matrix = matrix / np.abs(matrix[matrix != 0]).min()
    return tuple(
        (Term(Part.INERTIA, row, column, function), float(matrix[row, column]))
        for row, column in np.argwhere(matrix).tolist()
    )


def _sinusoids(sums: Index) -> tuple[Function, Function]:
    k = max(tuple(sums.tolist()), tuple((-sums).tolist()))
    return Function(Shape.COSINE, k), Function(Shape.SINE, k)
