"""What a fit may move, add or drop: terms of the equations, some of which share a coefficient."""

from collections.abc import Iterable

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.model.dynamics.lagrangian import Function, Shape, Term

Element = tuple[tuple[Term, float], ...]
"""Terms whose coefficients are these multiples of one value."""

Group = tuple[Element, ...]
"""Elements that come and go together: a cosine and a sine, as an angle's zero is arbitrary."""


def alone(*terms: Term) -> Group:
    """Each term with a coefficient of its own."""
    return tuple(((term, 1.0),) for term in terms)


def first_term(group: Group) -> Term:
    return group[0][0][0]


def power(size: int, *factors: int) -> Function:
    """The product of those of the `size` coordinates."""
    return Function(Shape.POWER, tuple(map(factors.count, range(size))))


def tied(elements: Iterable[Element]) -> tuple[tuple[Term, ...], Array]:
    """Their terms, and the (elements, terms) matrix from their values to the coefficients."""
    rows = [dict(element) for element in elements]
    place = {term: k for k, term in enumerate(dict.fromkeys(t for row in rows for t in row))}
    ties = np.zeros((len(rows), len(place)))
    for tie, row in zip(ties, rows, strict=True):
        tie[[place[term] for term in row]] = list(row.values())
    return tuple(place), ties


def coefficients(values: dict[Element, float]) -> dict[Term, float]:
    terms, ties = tied(values)
    return dict(zip(terms, (np.array(list(values.values())) @ ties).tolist(), strict=True))
