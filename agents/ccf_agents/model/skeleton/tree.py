"""A tree of rigid parts in a plane, each drawn as a rounded box of one colour."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from ccf_agents.core.arrays import Array, Index, Mask
from ccf_agents.core.parameters import Parameters

WORLD = -1
# A part's row of `geometry`. The anchor and the tilt place its joint in its parent's frame, the
# centre places the box in its own, and the size is half the length and half the width.
ANCHOR, TILT, CENTRE, SIZE, ROUNDING, COLOUR = (
    slice(0, 2),
    2,
    slice(3, 5),
    slice(5, 7),
    7,
    slice(8, None),
)


class Joint(IntEnum):
    """Its value is the number of its coordinates."""

    WELD = 0
    """A further box of the parent, which so takes any shape."""
    HINGE = 1
    SHIFT = 2
    """Moves without turning. On a rail, one coordinate follows from the other."""


@dataclass(frozen=True, eq=False)
class Tree(Parameters):
    """Parents come before their children. Poses are (frames, parts, 2), padded with zeros."""

    parents: Index
    joints: Index
    geometry: Array
    layers: Index
    """The parts from the back to the front."""

    @classmethod
    def empty(cls, channels: int) -> Self:
        none = np.zeros(0, np.int64)
        return cls(none, none, np.zeros((0, COLOUR.start + channels)), none)

    def __len__(self) -> int:
        return len(self.parents)

    @property
    def moving(self) -> Mask:
        """(parts, 2): the entries of a pose that are coordinates."""
        return np.asarray(np.arange(2) < self.joints[:, None])

    @property
    def free_bodies(self) -> Mask:
        """The hinges that `freed` has put at the very middle of themselves and of a shift."""
        placed = self.geometry[:, ANCHOR].any(1) | self.geometry[:, CENTRE].any(1)
        return np.asarray((self.joints == Joint.HINGE) & (self.parents != WORLD) & ~placed)

    def with_part(self, parent: int, joint: Joint, geometry: Array) -> Self:
        """It comes last, and lies in front."""
        return replace(
            self,
            parents=np.append(self.parents, parent),
            joints=np.append(self.joints, int(joint)),
            geometry=np.vstack([self.geometry, geometry]),
            layers=np.append(self.layers, len(self)),
        )

    def branch(self, part: int) -> Mask:
        """The part and all that hang on it."""
        inside: Mask = np.arange(len(self)) == part
        for child, parent in enumerate(self.parents):
            inside[child] |= parent != WORLD and inside[parent]
        return inside

    def body(self, part: int) -> Mask:
        """The part and its welded boxes."""
        welded = (self.parents == part) & (self.joints == Joint.WELD)
        return np.asarray(welded | (np.arange(len(self)) == part))

    def centred(self, part: int) -> bool:
        """Whether it turns about its middle, so that its box looks the same after half a turn."""
        off, size = self.geometry[part, CENTRE], self.geometry[part, SIZE]
        return bool(self.joints[part] == Joint.HINGE and np.linalg.norm(off) < size.max() / 5)

    def welded(self, part: int) -> Self:
        """With that part's joint frozen at a pose of zero, and its box where it then is."""
        joints, geometry = self.joints.copy(), self.geometry.copy()
        frame = np.append(geometry[part, ANCHOR], geometry[part, TILT])
        geometry[part, ANCHOR], geometry[part, CENTRE] = (
            from_frame(frame, geometry[part, CENTRE]),
            0,
        )
        joints[part] = Joint.WELD
        return replace(self, joints=joints, geometry=geometry)

    def only(self, kept: Mask) -> Self:
        """The parents of kept parts must be kept."""
        place = np.append(np.cumsum(kept) - 1, WORLD)
        layers = place[self.layers[kept[self.layers]]]
        return type(self)(place[self.parents[kept]], self.joints[kept], self.geometry[kept], layers)

    def frames(self, poses: Array) -> Array:
        """(frames, parts + 1, 3): each part's origin and direction. The world's comes last."""
        from ccf_agents.model.skeleton.tracking import place_all

        return place_all(self.parents, self.joints, self.geometry, np.ascontiguousarray(poses))[0]

    def boxes(self, poses: Array) -> Array:
        """(frames, parts, values): each centre and direction, then as in `geometry` from SIZE."""
        from ccf_agents.model.skeleton.tracking import place_all

        return place_all(self.parents, self.joints, self.geometry, np.ascontiguousarray(poses))[1]


def from_frame(frames: Array, points: Array) -> Array:
    """(..., 2) points given in (..., 3) frames, in the plane."""
    turned = (points[..., 0] + 1j * points[..., 1]) * np.exp(1j * frames[..., 2])
    return np.asarray(frames[..., :2] + np.stack([turned.real, turned.imag], -1))


def into_frame(frames: Array, points: Array) -> Array:
    """The inverse of `from_frame`."""
    return from_frame(frames * [0, 0, -1], points - frames[..., :2])


def distances(boxes: Array, points: Array) -> Array:
    """From each box to its point; zero inside it."""
    beyond = np.abs(into_frame(boxes[..., :3], points)) - boxes[..., 3:5]
    return np.asarray(np.linalg.norm(np.maximum(beyond, 0), axis=-1))


def outlines(boxes: Array, points: int = 6) -> Array:
    """(boxes, 4 * points, 2): around each, with so many points to a corner."""
    turns = (np.arange(4)[:, None] + np.linspace(0, 1, points)).ravel() * np.pi / 2
    corners = np.repeat([[1, 1], [-1, 1], [-1, -1], [1, -1]], points, axis=0)
    sizes = boxes[:, None, 3:5]
    radii = boxes[:, None, 5:6] * sizes.min(-1, keepdims=True)
    around = corners * (sizes - radii) + radii * np.column_stack([np.cos(turns), np.sin(turns)])
    return from_frame(boxes[:, None, :3], around)


def tip(tree: Tree, part: int) -> Array:
    """In a part's frame: the centre of its far end if it turns, and else of its box."""
    if tree.joints[part] != Joint.HINGE:
        return np.zeros(2)
    poses = np.zeros((1, len(tree), 2))
    boxes = tree.boxes(poses)[0, tree.body(part)]
    reach = boxes[:, 3:5] - boxes[:, 3:5].min(1, keepdims=True)
    ends = from_frame(boxes[:, :3], np.array([reach, -reach])).reshape(-1, 2)
    ends = into_frame(tree.frames(poses)[0, part], ends)
    return np.asarray(ends[np.linalg.norm(ends, axis=1).argmax()])


def usual_axis(angles: Array) -> float:
    """The mean of directions that are known only up to half a turn."""
    return float(np.angle(np.nanmean(np.exp(2j * angles))) / 2)


def nearest_half_turn(angles: Array, level: float) -> Array:
    return (angles - level + np.pi / 2) % np.pi - np.pi / 2 + level
