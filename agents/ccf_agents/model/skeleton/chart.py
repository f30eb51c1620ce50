"""Which entries of a tree's poses are coordinates, and how the others follow from those."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from ccf_agents.core.arrays import Array, Index, Mask
from ccf_agents.core.parameters import Parameters
from ccf_agents.core.spaces import LatentSpace, wrap
from ccf_agents.model.experience import episode_medians
from ccf_agents.model.skeleton.tree import Joint, Tree, nearest_half_turn, usual_axis

_KNOTS = 24
_STRAIGHT = 0.3, 0.03  # A rail's width: so many pixels, and this share of the travel's spread.
_STILL = 0.3, 0.05  # The same for a target's wander in an episode.
_SAME = 1.5  # Readings within this many times their error are of one pose.
_ERRATIC = 1.2  # Of the variance, for second differences. White noise has 6, or 1.6 on a circle.
_APART = 10  # Frames. Closer ones are alike whether or not one coordinate follows another.

Kind = Literal["hinge", "slide", "target"]


@dataclass(frozen=True, eq=False)
class Entry(Parameters):
    """pose[part] @ axis, of which a hinge has one, and a part that shifts has two."""

    part: int
    axis: Array
    kind: Kind
    level: float | None = None
    """For a part that looks the same after half a turn: the angle that it is read nearest to."""

    def of(self, poses: Array) -> Array:
        values = np.asarray(poses[:, self.part] @ self.axis)
        if self.level is not None:
            return nearest_half_turn(values, self.level)
        return wrap(values) if self.kind == "hinge" else values

    def errors(self, covariances: Array) -> Array:
        """From those of the (frames, parts, 2, 2) poses."""
        return np.asarray(np.sqrt(self.axis @ covariances[:, self.part] @ self.axis))


@dataclass(frozen=True, eq=False)
class Follower(Parameters):
    """An entry that is a function of one coordinate, as a car's height and tilt are on a hill."""

    entry: Entry
    leader: int
    knots: Array
    table: Array


@dataclass(frozen=True, eq=False)
class Chart(Parameters):
    coordinates: tuple[Entry, ...]
    """Targets come last."""
    followers: tuple[Follower, ...]

    @classmethod
    def of(cls, tree: Tree, poses: Array, covariances: Array, episodes: Index) -> Self:
        """Poses are NaN where a part was not seen. `episodes` numbers each frame's."""
        entries = [e for k in range(len(tree)) for e in _entries(tree, k, poses[:, k], episodes)]
        kept: list[Entry] = []
        followers = []
        for entry in sorted(entries, key=lambda each: each.kind == "target"):
            values, error = entry.of(poses), _SAME * np.nanmedian(entry.errors(covariances))
            erratic = tree.branch(entry.part).sum() == 1 and _is_erratic(
                values, episodes, entry.kind
            )
            for index, leader in enumerate(kept):
                led = leader.of(poses)
                rail = _allowed(_STRAIGHT, led) if leader.part == entry.part else 0
                if erratic or _scatter(led, values, episodes, entry.kind) < max(error, rail):
                    followers.append(Follower(entry, index, *_table(led, values, entry.kind)))
                    break
            else:
                kept.append(entry)
        return cls(tuple(kept), tuple(followers))

    def are(self, kind: Kind) -> Mask:
        return np.array([each.kind == kind for each in self.coordinates])

    def values(self, poses: Array) -> Array:
        return np.column_stack([each.of(poses) for each in self.coordinates])

    def errors(self, covariances: Array) -> Array:
        return np.column_stack([each.errors(covariances) for each in self.coordinates])

    def poses(self, values: Array, parts: int) -> Array:
        poses = np.zeros((len(values), parts, 2))
        for entry, column in zip(self.coordinates, values.T, strict=True):
            poses[:, entry.part] += column[:, None] * entry.axis
        for each in self.followers:
            led = values[:, each.leader]
            led = wrap(led) if self.coordinates[each.leader].kind == "hinge" else led
            followed = np.interp(led, each.knots, each.table)
            poses[:, each.entry.part] += followed[:, None] * each.entry.axis
        return poses


def _entries(tree: Tree, part: int, poses: Array, episodes: Index) -> list[Entry]:
    """Of a shift: along and across a straight rail, or else the picture's axes, longest first."""
    if tree.joints[part] != Joint.SHIFT:
        level = usual_axis(poses[:, 0]) if tree.centred(part) else None
        return [Entry(part, np.array([1.0, 0.0]), "hinge", level)] * int(tree.joints[part])
    seen = np.isfinite(poses).all(1)
    poses, episodes = poses[seen], episodes[seen]
    middle = np.median(poses, axis=0)
    along = np.linalg.svd(poses - middle, full_matrices=False).Vh[0]
    along *= np.sign(along[np.abs(along).argmax()])
    axes = np.array([along, [-along[1], along[0]]])
    if np.quantile(np.abs((poses - middle) @ axes[1]), 0.9) > _allowed(_STRAIGHT, poses @ along):
        axes = np.eye(2)[:: 1 if 2 * np.ptp(poses[:, 0]) > np.ptp(poses[:, 1]) else -1]
    wander = np.linalg.norm(poses - episode_medians(poses, episodes), axis=1)
    still = np.quantile(wander, 0.75) < min(_STILL[0], _STILL[1] * (poses @ along).std())
    return [Entry(part, axis, "target" if still else "slide") for axis in axes]


def _allowed(tolerance: tuple[float, float], along: Array) -> float:
    return float(tolerance[0] + tolerance[1] * np.nanstd(along))


def _scatter(led: Array, values: Array, episodes: Index, kind: Kind) -> float:
    """How much the values differ between separate visits to one place of the leader."""
    frames = np.flatnonzero(np.isfinite(led + values))
    frames = frames[np.argsort(led[frames])]
    separate = np.diff(episodes[frames]) != 0
    separate |= (np.abs(np.diff(frames)) > _APART) & (kind != "target")
    changes = np.diff(values[frames])[separate]
    if len(changes) < 4:
        return np.inf
    changes = np.abs(wrap(changes) if kind == "hinge" else changes)
    bins = _bins(led[frames[1:]][separate])
    return float(np.median([np.median(changes[bins == each]) for each in np.unique(bins)]))


def _is_erratic(values: Array, episodes: Index, kind: Kind) -> bool:
    """Whether it jumps about as nothing with a mass does: it is then a detail, and no joint."""
    space = LatentSpace(np.array([kind == "hinge"]))
    bends = space.wrap(np.diff(values, 2)[episodes[2:] == episodes[:-2], None])
    spread = space.spread(values[np.isfinite(values), None])[0]
    return bool(np.nanmean(np.square(bends)) > _ERRATIC * spread**2)


def _table(led: Array, values: Array, kind: Kind) -> tuple[Array, Array]:
    seen = np.isfinite(led + values)
    led, values, bins = led[seen], values[seen], _bins(led[seen])
    knots, table = [], []
    for inside in bins == np.unique(bins)[:, None]:
        around = np.angle(np.exp(1j * values[inside]).mean())
        near = around + wrap(values[inside] - around) if kind == "hinge" else values[inside]
        knots.append(np.median(led[inside]))
        table.append(np.median(near))
    return np.array(knots), np.unwrap(table) if kind == "hinge" else np.array(table)


def _bins(values: Array) -> Index:
    return np.digitize(values, np.linspace(values.min(), values.max(), _KNOTS + 1)[1:-1])
