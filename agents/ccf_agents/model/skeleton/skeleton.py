"""A mechanism as it was found in frames: its parts, its joints, and its coordinates."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ccf_agents.core.arrays import Array, Index
from ccf_agents.core.landmarks import Landmarks, basis
from ccf_agents.core.parameters import Parameters
from ccf_agents.data.wording import counted
from ccf_agents.model.skeleton.chart import Chart
from ccf_agents.model.skeleton.scene import Scene
from ccf_agents.model.skeleton.tree import SIZE, Tree, from_frame, outlines, tip

_UNSURE = 6.0  # A coordinate with this many times its usual error is not read.


class Poses(NamedTuple):
    values: Array
    """(frames, coordinates). NaN where a part is hidden or out of view."""
    errors: Array
    """The standard error of each."""


class Drawing(NamedTuple):
    """In a frame's pixels x, y, whose centres lie at whole numbers."""

    outlines: Array
    """(boxes, points, 2)"""
    hinges: Array
    """(hinges, 2)"""
    slides: Array
    """(slides, 2, 2): the ends of the travel that was seen."""
    targets: Index
    """Which outlines are of things that move only between episodes."""


@dataclass(frozen=True, eq=False)
class Skeleton(Parameters):
    """Hinges are in radians, clockwise from the parent's direction. Lines are in pixels."""

    tree: Tree
    scene: Scene
    chart: Chart
    painted: float
    """The share of what moves in the frames that the parts account for."""
    supports: Array
    """Each part's usual one."""
    usual_errors: Array
    """Each coordinate's, by the curvature of the painting's fit."""
    noise: Array
    """Each coordinate's standard error in such a usual frame."""
    ranges: Array
    """(2, coordinates): the least and the largest values that were seen."""

    @classmethod
    def measured(
        cls, tree: Tree, scene: Scene, painted: float, observations: NDArray[Any], episodes: Index
    ) -> tuple[Self, Array]:
        """The skeleton of that tree, and its coordinates in these frames."""
        from ccf_agents.model.skeleton.reading import read

        reading = read(tree, scene, observations)
        supports = np.quantile(reading.supports, 0.75, axis=0)
        poses, covariances, *_ = reading.where_seen(tree, supports)
        if (np.isfinite(poses).mean(0) < 0.1).any():
            raise ValueError("a part that was found in some frames is missing from most")
        chart = Chart.of(tree, poses, covariances, episodes)
        units, errors = _units(chart, scene), chart.errors(covariances)
        usual = np.nanmedian(errors, axis=0)
        values = np.where(errors < _UNSURE * usual, chart.values(poses) * units, np.nan)
        ranges = np.nanquantile(values, [0.002, 0.998], axis=0)
        return cls(tree, scene, chart, painted, supports, usual, usual * units, ranges), values

    def inspect(self, observations: NDArray[Any]) -> tuple[Poses, Array]:
        """The poses, and how far each frame is from their painting."""
        from ccf_agents.model.skeleton.reading import read  # It loads numba.

        reading = read(self.tree, self.scene, observations).where_seen(self.tree, self.supports)
        doubts = self.chart.errors(reading.covariances) / self.usual_errors
        values = self.chart.values(reading.poses) * _units(self.chart, self.scene)
        both = np.where(doubts < _UNSURE, [values, doubts * self.noise], np.nan)
        return Poses(*both), reading.misfits

    def drawing(self, values: ArrayLike) -> Drawing:
        """Where the parts and the joints are, for one frame's coordinates."""
        pose, chart = np.asarray(values, dtype=np.float64), self.chart
        if pose.shape != self.noise.shape:
            raise ValueError(f"a pose has {len(self.noise)} coordinates, not shape {pose.shape}")
        frames, boxes = (each[0] for each in self._placed(pose[None]))
        slides = [self._travel(pose, k, self.ranges[:, k]) for k in self._indices("slide")]
        hinges = [each.part for each in chart.coordinates if each.kind == "hinge"]
        still = [self.tree.branch(each.part) for each in chart.coordinates if each.kind == "target"]
        jointed = np.flatnonzero(self.tree.joints).tolist()
        moving = np.flatnonzero(np.any([self.tree.branch(part) for part in jointed], axis=0))
        return Drawing(
            self.scene.in_frame(outlines(boxes[moving])),
            self.scene.in_frame(frames[hinges, :2]),
            np.reshape(slides, (-1, 2, 2)),
            np.flatnonzero(np.reshape(still, (-1, len(self.tree)))[:, moving].any(0)),
        )

    def landmarks(self) -> Landmarks:
        """The tip of each part that turns, and the centre of each other."""
        chart, hinges = self.chart, self.chart.are("hinge")
        owners = np.array([each.part for each in chart.coordinates])
        carried = np.array([self.tree.branch(part)[owners] for part in owners])
        sums = (carried.T & hinges)[hinges].astype(np.float64)
        low, high = np.where(hinges, [[-np.pi], [np.pi]], self.ranges)
        values = np.random.default_rng(0).uniform(low, high, (200, len(hinges)))
        frames, known = self._placed(values)[0], basis(values, sums)
        parts = dict.fromkeys(owners.tolist())
        points = np.stack([from_frame(frames[:, k], tip(self.tree, k)) for k in parts], axis=1)
        weights = np.linalg.lstsq(known, self.scene.pooling * points.reshape(len(known), -1))[0].T
        return Landmarks(sums, np.round(weights, 8).reshape(len(parts), 2, -1))

    def in_view(self) -> Array:
        """(2, coordinates): the limits within which each sliding part is wholly in the picture."""
        limits = np.array([[-np.inf], [np.inf]]).repeat(len(self.noise), axis=1)
        corner = self.scene.pooling * np.array(self.scene.background.shape[1::-1])
        middle = self.ranges.mean(0)
        for k in self._indices("slide"):
            size = self.tree.geometry[self.chart.coordinates[k].part, SIZE].max()
            for side, sign in enumerate((-1, 1)):
                values = middle[k] + sign * np.arange(0, 2 * corner.max(), 0.5)
                beyond = np.abs(self._travel(middle, k, values) + 0.5 - corner / 2) - corner / 2
                outside = (beyond > 0).any(1)
                if outside.any():
                    limits[side, k] = (
                        values[outside.argmax()] - sign * size * self.scene.pooling / 2
                    )
        return limits

    @property
    def names(self) -> list[str]:
        """Of the coordinates, such as "hinge 2". Parts are numbered from the ground outwards."""
        owners = [each.part for each in self.chart.coordinates]
        return [
            f"{each.kind} {self._number(each.part)}"
            + (f" {'xy'[int(each.axis.argmax())]}" if owners.count(each.part) > 1 else "")
            for each in self.chart.coordinates
        ]

    def __str__(self) -> str:
        owners, phrases = [each.part for each in self.chart.coordinates], []
        for part, kind in {each.part: each.kind for each in self.chart.coordinates}.items():
            carriers = [k for k in owners if k != part and self.tree.branch(k)[part]]
            on = f"part {self._number(max(carriers))}" if carriers else "the ground"
            motion = {
                "hinge": f"turns on {on}",
                "slide": f"slides along {on}" if owners.count(part) == 1 else "moves in the plane",
                "target": "moves only between episodes",
            }
            phrases.append(f"part {self._number(part)} {motion[kind]}")
        return (
            f"{counted(len(phrases), 'part')} in the frames, with {self.painted:.0%} of what moves "
            f"there: {'; '.join(phrases)}"
        )

    def _number(self, part: int) -> int:
        return list(dict.fromkeys(each.part for each in self.chart.coordinates)).index(part) + 1

    def _indices(self, kind: Any) -> list[int]:
        return list(np.flatnonzero(self.chart.are(kind)).tolist())

    def _placed(self, values: Array) -> tuple[Array, Array]:
        poses = self.chart.poses(values / _units(self.chart, self.scene), len(self.tree))
        return self.tree.frames(poses), self.tree.boxes(poses)

    def _travel(self, pose: Array, index: int, values: Array) -> Array:
        """Where a coordinate's part is in the frame, as that coordinate takes these values."""
        poses = np.where(np.arange(len(pose)) == index, values[:, None], pose)
        return self.scene.in_frame(
            self._placed(poses)[1][:, self.chart.coordinates[index].part, :2]
        )


def _units(chart: Chart, scene: Scene) -> Array:
    return np.where(chart.are("hinge"), 1.0, scene.pooling)
