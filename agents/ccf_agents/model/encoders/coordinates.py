"""A mechanism's coordinates, read from signals: lines, and angles however they are given."""

from dataclasses import dataclass, replace
from itertools import combinations, permutations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array, Index, Mask, thin
from ccf_agents.core.parameters import Parameters
from ccf_agents.core.regression import regress
from ccf_agents.core.spaces import LatentSpace, wrap
from ccf_agents.model.encoders import SignalEncoder
from ccf_agents.model.encoders.front_end import FrontEnd, Vector
from ccf_agents.model.experience import Experience

_WINDOWS = 20_000
_SPAN = 4  # Steps over which a change is compared with a speed; noise matters less than over one.
_SELDOM = 0.1  # A signal that so seldom leaves one value, as a contact's force does, is no joint.
_OVERRUN = 0.4  # Radians by which a joint may seem to pass its only stop.
_SPEED = 0.95  # The least correlation between the two.


@dataclass(frozen=True, eq=False)
class WithoutTurns(Parameters):
    """Describes signals so that whole turns of those that are angles change nothing."""

    angles: tuple[int, ...]
    radians: tuple[float, ...]
    """The size of a radian in each signal."""

    def __call__(self, observations: NDArray[Any]) -> Array:
        angles = np.isin(np.arange(len(self.radians)), self.angles)
        return LatentSpace(angles).features(observations / np.array(self.radians))


@dataclass(frozen=True, eq=False)
class CoordinateEncoder(SignalEncoder):
    """Each output is a signal, or the angle of which two signals are the cosine and the sine."""

    signals: tuple[int, ...]
    sines: tuple[int, ...]
    """For each of `signals`, the sine that goes with it, or else itself."""
    wrapped: tuple[int, ...]
    """The outputs that jump by whole turns. Their unit is a radian."""
    stops: tuple[tuple[int, int, float], ...] = ()
    """For each: the output, -1 for its low end or 1 for its high one, and the value there."""

    @classmethod
    def of(cls, data: Experience) -> Self:
        """Signals that hardly ever change, or that are speeds of the others, are left out."""
        frames = thin(data.episodes.windows(min(_SPAN, data.typical_steps())), _WINDOWS)
        windows = np.asarray(data.observations[frames], dtype=np.float64)
        count = windows.shape[-1]
        signals, sines = _pairs(windows.reshape(-1, count))
        values, alone = _values(windows, signals, sines), signals == sines
        turns = np.where(alone, [_turn(each) for each in np.moveaxis(values, -1, 0)], 2 * np.pi)
        wraps = turns > 0
        unit = np.where(wraps, turns / (2 * np.pi), values.std((0, 1)))
        from_zero = alone & (values.min((0, 1)) > -turns / 4)
        origin = np.where(wraps, from_zero * turns / 2, values.mean((0, 1)))
        kept = _positions(LatentSpace(wraps).unwrap(values / unit, axis=1), wraps)
        return cls(
            FrontEnd.of(Vector(), data.sample(), count),
            origin[kept],
            unit[kept],
            signals=tuple(signals[kept].tolist()),
            sines=tuple(sines[kept].tolist()),
            wrapped=tuple(np.flatnonzero(wraps[kept]).tolist()),
        )

    @classmethod
    def of_joints(cls, data: Experience, hinges: Mask) -> Self:
        """Every signal is a position: an angle in radians, or else a line."""
        seen = np.asarray(data.observations[thin(data.episodes.frames(), _WINDOWS)], np.float64)
        low, middle, high = np.quantile(seen, [0.05, 0.5, 0.95], axis=0)
        signals = tuple(range(len(hinges)))
        return cls(
            FrontEnd.of(Vector(), data.sample(), len(hinges)),
            np.where(hinges, 0.0, middle),
            np.where(hinges | (high == low), 1.0, (high - low) / 3),
            signals=signals,
            sines=signals,
            wrapped=tuple(np.flatnonzero(hinges).tolist()),
        )

    def only(self, outputs: Mask) -> Self:
        """With these outputs alone, and no stops."""
        kept = np.flatnonzero(outputs).tolist()
        return replace(
            self,
            origin=self.origin[kept],
            unit=self.unit[kept],
            signals=tuple(self.signals[k] for k in kept),
            sines=tuple(self.sines[k] for k in kept),
            wrapped=tuple(new for new, old in enumerate(kept) if old in self.wrapped),
            stops=(),
        )

    def followed_by(self, other: "CoordinateEncoder") -> Self:
        return replace(
            self,
            origin=np.append(self.origin, other.origin),
            unit=np.append(self.unit, other.unit),
            signals=self.signals + other.signals,
            sines=self.sines + other.sines,
            wrapped=self.wrapped + tuple(len(self.signals) + k for k in other.wrapped),
        )

    @property
    def space(self) -> LatentSpace:
        return LatentSpace(np.isin(np.arange(len(self.signals)), self.wrapped))

    @property
    def limits(self) -> Array:
        limits = np.repeat(super().limits, len(self.signals), axis=1)
        for output, side, value in self.stops:
            limits[int(side > 0), output] = value
        return limits

    def read(self, features: NDArray[Any]) -> Array:
        """An angle with a stop does not jump within its range, but just beyond."""
        signals, sines = (np.array(each, dtype=int) for each in (self.signals, self.sines))
        values = super().read(_values(features, signals, sines))
        for output in {output for output, *_ in self.stops}.intersection(self.wrapped):
            low, high = self.limits[:, output]
            ends = np.array([low + np.pi - _OVERRUN, high - np.pi + _OVERRUN])
            middle = ends[np.isfinite(ends)].mean()
            values[..., output] = middle + wrap(values[..., output] - middle)
        return values

    def familiar_with(self, sample: Array, angles: tuple[int, ...]) -> Self:
        """An encoder to which further turns of those outputs are no novelty."""
        radians = np.ones(sample.shape[1])
        radians[list(self.signals)] = self.unit
        alone = tuple(self.signals[k] for k in angles if self.signals[k] == self.sines[k])
        describe = WithoutTurns(alone, tuple(radians.tolist()))
        return replace(self, front_end=FrontEnd.of(describe, sample, 2 * sample.shape[1]))


def _values(signals: Array, cosines: Index, sines: Index) -> Array:
    first = signals[..., cosines]
    return np.where(cosines == sines, first, np.arctan2(signals[..., sines], first))


def _pairs(values: Array) -> tuple[Index, Index]:
    """The columns that change, and their partners: one that they stay on a circle with, or self."""
    changing = (values != np.median(values, axis=0)).mean(0)
    columns = np.flatnonzero(changing > _SELDOM * changing.max()).tolist()
    squares, found = np.square(values), {i: i for i in columns}

    def roughness(pair: tuple[int, int]) -> float:
        both = squares[:, pair]
        radii = both.sum(1)
        return float(radii.std() / (min(*both.std(0), radii.mean() / 3) + 1e-300))

    for i, j in sorted(combinations(columns, 2), key=roughness):
        if found.get(i) == i and found.get(j) == j and roughness((i, j)) < 0.3:
            found[i] = found.pop(j)
    return np.array(list(found)), np.array(list(found.values()))


def _turn(windows: Array) -> float:
    """The whole turn by which a signal jumps: of radians, degrees, revolutions or counts. Or 0."""
    changes, width = np.diff(windows), float(np.ptp(windows))
    for turn in (2 * np.pi, 360.0, 1.0, 2.0 ** max(round(np.log2(width)), 8)):
        jumps = np.abs(changes) > turn / 2
        if 0.85 < width / turn < 1.1 and jumps.any():
            # A jump must be nearly a whole turn, as a line that merely moves fast would not do.
            left = wrap(2 * np.pi * changes[jumps] / turn)
            if np.median(np.abs(left)) < 1:
                return turn
    return 0.0


def _positions(windows: Array, angles: Mask) -> Index:
    """The signals that are no speed: of another, or of a sum of others."""
    changes = windows[:, -1] - windows[:, 0]
    areas = (windows[:, 1:] + windows[:, :-1]).sum(1)
    count, speeds, positions = len(angles), set(), set(np.flatnonzero(angles).tolist())
    alike = np.abs(np.nan_to_num(np.corrcoef(changes.T, areas.T)[:count, count:]))
    for position, speed in sorted(permutations(range(count), 2), key=lambda at: -alike[at]):
        if alike[position, speed] > _SPEED and position not in speeds and speed not in positions:
            positions.add(position)
            speeds.add(speed)
    if positions:
        known = changes[:, sorted(positions)]
        errors = areas - known @ regress(known, areas)[0]
        summed = errors.var(0) < (1 - _SPEED**2) * areas.var(0)
        speeds |= set(np.flatnonzero(summed).tolist()) - positions
    return np.setdiff1d(np.arange(count), list(speeds))
