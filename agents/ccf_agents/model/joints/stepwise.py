"""Which terms a mechanism needs, by stepwise regression on its shooting errors."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np

from ccf_agents.core.arrays import Array, Mask
from ccf_agents.core.regression import is_supported
from ccf_agents.model.dynamics.lagrangian import Equations, Function, Part, Shape, Term
from ccf_agents.model.joints.elements import Element, Group, alone, first_term, power, tied
from ccf_agents.model.joints.rigid import Topology
from ccf_agents.model.joints.shooting import Shooting

_MOST_ROUNDS = 40
_TRIES = 2
_SETTLED = 0.01
_CONVERGING = 0.1  # A round that lowers the loss by this much is repeated, even with no new term.
_ROUGH = 0.5  # Of the motion's curvature, left unexplained.
_STANDARD_ERRORS = 3.0
_UNUSUAL, _NOT_RIGID = 3.0, 8.0  # How much dearer such terms are.
_LEAST_GAIN = 0.02  # The share of the squared error that a group must remove,
_CHANCE = 12.0  # and how many times as much as it would by chance.


@dataclass(frozen=True, eq=False)
class Library:
    """The terms that may be chosen."""

    turning: Mask
    """The coordinates that may be angles, in radians."""
    straight: Mask
    """Those that may be lines."""
    inputs: int
    tree: Topology | None = None
    """The mechanism's links, if it is known how they are joined."""
    free_form: bool = True
    """Whether there are any terms but theirs."""

    def groups(self, chosen: tuple[Term, ...]) -> list[Group]:
        rigid = self.tree.usual + self.tree.occasional if self.tree else []
        return list(dict.fromkeys([*rigid, *(self._any(chosen) if self.free_form else ())]))

    def dearness(self, group: Group) -> float:
        """1 for the usual groups, and more for others."""
        if self.tree is None:
            return 1.0 if _is_usual(group) else _UNUSUAL
        if group in self.tree.usual:
            return 1.0
        return _UNUSUAL if group in self.tree.occasional else _NOT_RIGID

    def _any(self, chosen: tuple[Term, ...]) -> list[Group]:
        size = len(self.turning)
        lines = np.flatnonzero(self.straight).tolist()
        pairs = list(combinations_with_replacement(range(size), 2))
        sinusoids = [
            (Function(Shape.COSINE, k), Function(Shape.SINE, k)) for k in self._frequencies(chosen)
        ]
        bends = [(power(size, *[i] * n),) for i in lines for n in (1, 2)]
        shapes = [(power(size),), *sinusoids, *bends]
        energies = [power(size, i) for i in range(size)]
        energies += [power(size, *pair) for pair in combinations_with_replacement(lines, 2)]
        energies += [power(size, *[i] * n) for i in lines for n in (3, 4)]
        choices = [
            (Part.INERTIA, pairs, shapes),
            (Part.GAIN, list(np.ndindex(size, self.inputs)), shapes),
            (Part.POTENTIAL, [(0, 0)], [*sinusoids, *zip(energies)]),
            (Part.DAMPING, list(np.ndindex(size, size)), shapes[:1]),
        ]
        return [
            alone(*(Term(part, row, column, function) for function in functions))
            for part, entries, options in choices
            for (row, column), functions in product(entries, options)
        ]

    def _frequencies(self, chosen: tuple[Term, ...]) -> list[tuple[int, ...]]:
        """Each angle; and each of those, or of the chosen frequencies, plus or minus an angle."""
        singles = np.eye(len(self.turning), dtype=int)[self.turning]
        known = [t.function.k for t in chosen if t.function.shape == Shape.COSINE]
        steps = np.vstack([singles, -singles, 0 * singles[:1]])
        found = {tuple((k + step).tolist()) for k in [*singles, *known] for step in steps}
        return sorted({max(k, tuple(-i for i in k)) for k in found if 0 < max(map(abs, k)) < 3})


def choose_terms(fit: Shooting, library: Library) -> Shooting:
    """Add the most useful group and drop the useless ones, until nothing more is gained."""
    for _ in range(_MOST_ROUNDS):
        before = fit.rescaled()
        fit = before.improved(6, _SETTLED)
        # An input's effect may show only once larger forces are explained.
        fit = _pruned(fit, library, spared=Part.GAIN if fit.unexplained.max() > _ROUGH else None)
        for group in _promising(fit, library):
            trial = _with(fit, group).improved(4, _SETTLED)
            # It must help in many windows: a few with collisions prove nothing.
            supported = is_supported(trial.losses, fit.losses, _STANDARD_ERRORS)
            if supported and fit.loss - trial.loss > _price(fit, library, group):
                fit = trial
                break
        else:
            if before.loss - fit.loss < _CONVERGING:
                break
    return fit


def _price(fit: Shooting, library: Library, group: Group) -> float:
    """The loss that a group must remove."""
    return library.dearness(group) * (_LEAST_GAIN + _CHANCE / fit.errors.size)


def _is_usual(group: Group) -> bool:
    """Whether chains of rigid links, with springs and dampers, have such terms."""
    part, row, column, (shape, k) = first_term(group)
    if part == Part.DAMPING:
        return row == column
    if part == Part.INERTIA and row == column and k[row]:
        return False  # A joint carries the same inertia however far it has turned.
    if part == Part.GAIN:
        return not any(k)
    if shape == Shape.POWER:
        return sum(k) <= (2 if part == Part.POTENTIAL else 0)
    return max(map(abs, k)) == 1


def _promising(fit: Shooting, library: Library) -> list[Group]:
    """The few groups from which a Gauss-Newton step expects most, the usual ones first."""
    chosen = fit.elements
    groups = [group for group in library.groups(fit.mechanism.terms) if group[0] not in chosen]
    if not groups:
        return []
    terms, ties = tied([*chosen, *(element for group in groups for element in group)])
    pushes = fit.likely_pushes(Equations(terms, library.inputs))
    columns, targets = fit.regression(pushes)
    columns = columns @ ties.T
    columns = columns / (np.linalg.norm(columns, axis=0) + 1e-300)
    spanned, sizes, _ = np.linalg.svd(columns[:, : len(chosen)], full_matrices=False)
    spanned, columns = spanned[:, sizes > 1e-7], columns[:, len(chosen) :]
    columns = columns - spanned @ (spanned.T @ columns)
    parts = np.split(columns, np.cumsum([len(group) for group in groups])[:-1], axis=1)
    gains = np.array([_gain(part.T @ part, targets @ part) for part in parts])
    gains /= [_price(fit, library, group) for group in groups]
    ranked = [groups[i] for i in np.argsort(-gains) if gains[i] > 1]
    # An unusual term can pass for a usual one whose worth shows only once the masses adapt.
    usual = [group for group in ranked if library.dearness(group) == 1]
    return usual[:_TRIES] + [group for group in ranked if group not in usual][:_TRIES]


def _gain(gram: Array, moments: Array) -> float:
    return float(moments @ np.linalg.solve(gram + 1e-7 * np.eye(len(gram)), moments))


def _with(fit: Shooting, group: Group) -> Shooting:
    values: dict[Element, float] = dict(zip(fit.elements, fit.values.tolist(), strict=True))
    return fit.with_values(values | dict.fromkeys(group, 0.0))


def _pruned(fit: Shooting, library: Library, spared: Part | None) -> Shooting:
    """Without the groups whose work the others can do. The first terms, the masses, all stay."""
    while True:
        terms, values = fit.elements, fit.values / fit.sizes
        columns = fit.regression(fit.pushes())[0][:, :-1]
        gram = columns.T @ columns
        gram += (1e-9 * gram.diagonal().mean() + 1e-30) * np.eye(len(gram))
        # Only ratios matter, so the first mass of each body stays as it is.
        firsts = np.unique(fit.mechanism.bodies(Part.INERTIA), return_index=True)[1]
        free, inverse = np.setdiff1d(np.arange(len(gram)), firsts), np.zeros_like(gram)
        inverse[np.ix_(free, free)] = np.linalg.inv(gram[np.ix_(free, free)])
        options = []
        for group in library.groups(fit.mechanism.terms):
            if group[0] in terms[len(fit.scale) :] and first_term(group).part != spared:
                at = [terms.index(term) for term in group]
                pull = np.linalg.solve(inverse[np.ix_(at, at)], values[at])
                cost = values[at] @ pull / _price(fit, library, group)
                options.append((cost, group, inverse[:, at] @ pull))
        for cost, group, change in sorted(options, key=lambda option: option[0])[:2]:
            if cost > 1:
                return fit
            kept = {
                t: v
                for t, v in zip(terms, (values - change) * fit.sizes, strict=True)
                if t not in group
            }
            trial = fit.with_values(kept)
            if trial.loss > fit.loss + _price(fit, library, group) / 2:
                trial = trial.improved(3, _SETTLED)
            if trial.loss < fit.loss + _price(fit, library, group) / 2 and trial.has_mass():
                fit = trial
                break
        else:
            return fit
