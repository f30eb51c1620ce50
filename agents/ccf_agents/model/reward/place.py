"""The place that rewards are paid for: a landmark near another, or near a fixed point.

A few numbers describe it, so a handful of rewarded steps is enough. Bounded rewards are fitted by
their logarithm, in which the faintest tail still tells the distance; a reward of nothing only says
that the place was not near.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from ccf_agents.core.arrays import Array, thin
from ccf_agents.core.landmarks import Landmarks, basis
from ccf_agents.core.least_squares import minimise
from ccf_agents.core.places import PlaceCost, beyond

NOTHING = 1e-3  # A share of the rewards' range that is as good as none.
_MOST_SAMPLES = 1500  # With a reward, and again without.
_SCREENED = 400
_FINALISTS = 2
_FAINTEST, _NONE = 60.0, 4.0  # Shortfalls: the largest that is believed, and the least of a zero.
# In units of the landmarks' spread: how far one may be from where it is said to be, and the
# sharpest edge that their noise allows.
_MISPLACED, _SHARPEST = 0.03, 0.015
_FIXED_POINT = 8.0  # What a place must gain, in squared residuals, by being free to lie anywhere.
_RIGID = 0.15  # Landmarks whose distance varies by less than this share are on one link.
_WILD = 2.0  # In the end no residual counts for more, as a frame may be misread.
_RESTRAINT = 0.003  # An input at its typical size costs this share of the cost's depth.

Values = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Steps:
    """Transitions as `encode` values, and how those follow from the planning latent."""

    before: Array  # (N, outputs)
    moves: Array  # (N, outputs)
    actions: Array  # (N, inputs)
    landmarks: Landmarks
    reading: Array
    motion: Array

    @cached_property
    def bases(self) -> Array:
        """(2, features, N): at the start of each step, and the change until its end."""
        start, end = (basis(self.before + k * self.moves, self.landmarks.sums) for k in (0, 1))
        return np.array([start.T, (end - start).T])

    @cached_property
    def size(self) -> float:
        """How far the landmark that moves most typically is from its mean."""
        return float(np.sqrt(self.landmarks(self.before).var(0).sum(-1).max())) or 1.0

    @cached_property
    def units(self) -> Array:
        """The mean squares of the moves and of the actions."""
        squares = np.square(np.hstack([self.moves, self.actions])).mean(0)
        return np.asarray(np.where(squares > 0, squares, 1.0))


def fit_place(steps: Steps, rewards: Array, bounded: bool, ending: bool = False) -> PlaceCost:
    """An `ending` depends on where a step ends, and on nothing else."""
    low, high = float(rewards.min()), float(rewards.max())
    if bounded:
        base = 0.0 if 0 <= low < NOTHING * high else low
        height = high - base
        shortfalls = -np.log(np.maximum((rewards - base) / height, np.exp(-_FAINTEST)))
    else:
        base, height = high, float(rewards.std()) / 3
        shortfalls = (high - rewards) / height
    few, all_ = (
        _Problem(steps, shortfalls, bounded, ending, most) for most in (_SCREENED, _MOST_SAMPLES)
    )
    points = steps.landmarks.weights
    gaps = [(each, True) for each in points] + [(a - b, False) for a, b in combinations(points, 2)]
    if ending:  # One ending may be all that was met, and cannot itself rule out a link's two ends.
        gaps = [(gap, fixed) for gap, fixed in gaps if fixed or not _is_rigid(gap, steps)]
    screened = [few.best(few.start(gap, fixed), fixed, False) for gap, fixed in gaps]
    order = np.argsort([loss for loss, _ in screened])[:_FINALISTS]
    finalists = [all_.best(screened[k][1], gaps[k][1], True) for k in order]
    return all_.cost(min(finalists, key=lambda pair: pair[0])[1], base, height)


def _is_rigid(gap: Array, steps: Steps) -> bool:
    distances = np.linalg.norm(gap @ steps.bases[0], axis=0)
    return bool(distances.std() < _RIGID * distances.mean())


class _Problem:
    """shortfall ≈ E - peak, for E as in `PlaceCost`; lengths are in units of `steps.size`."""

    def __init__(
        self, steps: Steps, shortfalls: Array, bounded: bool, ending: bool, most: int
    ) -> None:
        unpaid = (shortfalls >= _FAINTEST - 1e-9) & bounded
        rows = np.concatenate([thin(np.flatnonzero(each), most) for each in (~unpaid, unpaid)])
        self._steps, self._bounded, self._ending, self._unpaid = (
            steps,
            bounded,
            ending,
            unpaid[rows],
        )
        self._bases = steps.bases[..., rows]
        self._squares = (np.square(np.hstack([steps.moves, steps.actions])) / steps.units)[rows].T
        self._shortfalls = np.where(unpaid, max(shortfalls[~unpaid].max(), _NONE), shortfalls)[rows]
        self._targets = self._scaled(self._shortfalls)
        # Corrections to the weights are of features that have no mean, or else a size of one.
        lines = slice(1, 1 + steps.before.shape[1])
        self._standard = np.eye(len(self._bases[0]))
        spread = steps.before.std(0) + 1e-300
        used = np.abs(steps.landmarks.weights[..., lines]).any((0, 1)) & (spread > 1e-12)
        self._standard[lines, lines] = np.diag(used / spread)
        self._standard[lines, 0] = -steps.before.mean(0) * used / spread

    def start(self, gap: Array, fixed: bool) -> Values:
        """A fixed point starts where the best steps were."""
        weights, ends = gap / self._steps.size, self._bases.sum(0)
        best = ~self._unpaid & (self._shortfalls <= np.quantile(self._shortfalls, 0.03))
        best |= self._shortfalls == self._shortfalls.min()
        weights[:, 0] -= fixed * np.median(weights @ ends[:, best], axis=1)
        distances = np.linalg.norm(weights @ ends, axis=0)
        radius, far = np.median(distances[best]), np.quantile(distances, 0.8)
        width = max(far - radius, 0.1) / np.sqrt(max(np.quantile(self._shortfalls, 0.8), 1.0))
        return {
            "given": weights,
            "shift": np.zeros(len(weights)),
            "correction": np.zeros_like(weights),
            "profile": np.array([radius, np.log(width), 0.0]),
            "lead": np.array([1.0 if self._ending else 0.6]),
            "others": np.full(len(self._squares), 0.0 if self._ending else 0.05),
        }

    def best(self, start: Values, fixed: bool, wholly: bool) -> tuple[float, Values]:
        """A capped loss ignores true rewards far from its start, and any other heeds false ones."""
        starts = start, self._solved(start, fixed, wholly, capped=False)[1]
        fits = [self._solved(each, fixed, wholly, capped=True) for each in starts]
        return min(fits, key=lambda pair: pair[0])

    def _solved(
        self, start: Values, fixed: bool, wholly: bool, capped: bool
    ) -> tuple[float, Values]:
        free = {"profile": 1.0, "shift": 1.0} | ({"correction": 1.0} if wholly else {})
        free |= {"lead": 1.0, "others": 1.0} if wholly and not self._ending else {}

        def residuals(values: Values) -> Array:
            return self._residuals(values, 1.0 if fixed else _MISPLACED, capped)

        found = minimise(residuals, start, free, 30 if wholly else 12, 3e-3)
        loss = np.square(residuals(found | {"profile": found["profile"][None]})).sum()
        return float(loss) + fixed * _FIXED_POINT, found

    def cost(self, found: Values, base: float, height: float) -> PlaceCost:
        steps, (radius, log_width, peak) = self._steps, found["profile"]
        weights, width, outputs = self._weights(found), np.exp(log_width), steps.before.shape[1]
        speeds, efforts = np.split(self._significant(found["others"] ** 2) / steps.units, [outputs])
        far = np.sqrt(np.square(weights @ self._bases[0]).sum(0).mean())
        if self._bounded:
            height, near = height * np.exp(peak), max(radius + width, width / 2, 0.1 * far)
            depth, typical = height, height
        else:
            base, near = base + height * peak, 0.05 * far
            depth, typical = height, 3 * height
        return PlaceCost(
            steps.reading,
            steps.motion,
            steps.landmarks.sums,
            weights * steps.size,
            profile=np.array([radius * steps.size, width * steps.size, found["lead"][0]]),
            levels=np.array([base, height]),
            bounded=np.array([float(self._bounded)]),
            speeds=speeds,
            efforts=efforts,
            prices=np.zeros_like(efforts),
            guidance=np.array([depth, near * steps.size, max(far, near) * steps.size]),
            aim=np.zeros(len(weights)),
            restraint=_RESTRAINT * typical / steps.units[outputs:],
        )

    @staticmethod
    def _significant(others: Array) -> Array:
        return np.where(others > 3e-3, others, 0.0)

    def _weights(self, values: Values) -> Array:
        shift = values["shift"][..., None] * self._standard[0]
        return np.asarray(values["given"] + values["correction"] @ self._standard + shift)

    def _residuals(self, values: Values, shift_size: float, capped: bool) -> Array:
        """(sets, residuals), which count for less than their squares when they are large."""
        radius, log_width, peak = values["profile"].T[..., None]
        weights, lead, width = self._weights(values), values["lead"], np.exp(log_width)
        gaps = weights @ self._bases[0] + lead[..., None] * (weights @ self._bases[1])
        E = beyond(np.sqrt(np.square(gaps).sum(-2)), radius, width)
        errors = self._scaled(E + values["others"] ** 2 @ self._squares - peak) - self._targets
        errors = 2 * np.where(self._unpaid, np.minimum(errors, 0), errors)
        priors = [
            values["shift"] / shift_size,
            values["correction"].reshape(*values["correction"].shape[:-2], -1) / _MISPLACED,
            (lead - 0.6) / 0.4,
            values["others"] / 0.1,
            _SHARPEST / width,
            peak / 3,
            radius,
        ]
        shrinking = 1 + np.square(errors / _WILD)
        parts = [errors / np.sqrt(shrinking if capped else np.sqrt(shrinking)), *priors]
        return np.hstack([np.broadcast_to(each, (len(errors), each.shape[-1])) for each in parts])

    def _scaled(self, shortfalls: Array) -> Array:
        """Far out, a bounded reward's error is that of the distance, which goes as the root."""
        return shortfalls / np.sqrt(1 + np.abs(shortfalls)) if self._bounded else shortfalls
