"""A tree posed in some pictures, and the least squares that adjusts it to them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ccf_agents.core.arrays import Array, Mask
from ccf_agents.model.skeleton.painting import compare
from ccf_agents.model.skeleton.scene import Pictures, Scene
from ccf_agents.model.skeleton.tracking import track
from ccf_agents.model.skeleton.tree import (
    ANCHOR,
    CENTRE,
    ROUNDING,
    SIZE,
    TILT,
    Joint,
    Tree,
)

_NUDGE = 1e-5
FAINT = 0.25  # A squared difference in colour that may be noise.
_STEEPEST = np.array([0.6, 0.6, 0.9, 0.9])  # Of the camera. Beyond, the horizon is in the picture.
_THINNEST = 0.3  # Half a width, in pixels.
_STRETCHES = 1.8, 0.8, 0.25  # Reweighted steps mostly fall short.
_NO_WARPS, _NO_PAINTING = np.empty((0, 0, 0, 0)), np.empty((0, 0, 0), np.float32)


class Tracked(NamedTuple):
    poses: Array
    gains: Array
    supports: Array
    normals: Array


def tracked(tree: Tree, scene: Scene, pictures: Pictures, guesses: Array | None = None) -> Tracked:
    known = tree.parents, tree.joints, tree.geometry, tree.layers
    guesses = np.empty((0, 0, 0)) if guesses is None else np.ascontiguousarray(guesses)
    return Tracked(
        *track(known, (scene.background, scene.plane, scene.to_picture), pictures, guesses)
    )


@dataclass(frozen=True, eq=False)
class Fit:
    tree: Tree
    scene: Scene
    pictures: Pictures
    poses: Array
    head_on: float = 15.0
    """The pull of the camera towards a plain view, in gain for each picture."""

    @classmethod
    def of(cls, tree: Tree, scene: Scene, pictures: Pictures) -> Self:
        return cls(tree, scene, pictures, tracked(tree, scene, pictures).poses)

    @cached_property
    def boxes(self) -> Array:
        return self.tree.boxes(self.poses)

    @cached_property
    def gain(self) -> float:
        """For a picture, on average."""
        return float(self._compared()[0].mean() - self.head_on * np.square(self.scene.camera).sum())

    @cached_property
    def supports(self) -> Array:
        """(pictures, parts): the gain under each box."""
        return self._compared()[2]

    @cached_property
    def paintings(self) -> Pictures:
        paintings = np.repeat(self.scene.background[None], len(self.pictures), axis=0)
        self._compared(paintings=paintings)
        return paintings

    @cached_property
    def perfect(self) -> float:
        """The gain of a painting that missed nothing but faint noise."""
        squares = np.square(self.pictures - self.scene.background).sum(-1)
        return float(np.log1p(squares[squares > FAINT]).sum() / len(squares))

    def only(self, kept: Mask) -> Self:
        return replace(self, tree=self.tree.only(kept), poses=self.poses[:, kept])

    def reposed(self) -> Self:
        """With each pose searched for anew, and kept if none is better."""
        return replace(self, poses=tracked(self.tree, self.scene, self.pictures, self.poses).poses)

    def adjusted(self, steps: int, tolerance: float = 1e-3) -> Self:
        """After Gauss-Newton steps on the shapes, the camera and all poses together."""
        current = self
        for _ in range(steps):
            change = current._step()
            trials = (current._moved(*(share * each for each in change)) for share in _STRETCHES)
            better = next((trial for trial in trials if trial.gain > current.gain), current)
            current, gained = better, better.gain - current.gain
            if gained <= tolerance * abs(current.gain):
                break
        return current

    def _compared(
        self, warps: Array = _NO_WARPS, paintings: Pictures | None = None
    ) -> tuple[Array, Array, Array]:
        """Each picture's gain, its normal equations if given the camera's `warps`, its supports."""
        scene, (count, parts, values) = self.scene, self.boxes.shape
        free = values if len(warps) else 0
        unknowns, supports = parts * free + warps.shape[-1], np.empty((count, parts))
        gains, normals = np.empty(count), np.empty((count, unknowns, unknowns + 1))
        for t, picture in enumerate(self.pictures):
            gains[t] = compare(
                *(picture, scene.background, scene.plane, scene.to_picture, self.boxes[t]),
                *(self.tree.layers, warps, free, normals[t], supports[t]),
                _NO_PAINTING if paintings is None else paintings[t],
            )
        return gains, normals, supports

    @cached_property
    def _free(self) -> Mask:
        """The geometry that is not the same as something else: a box's place is said once."""
        joints, free = self.tree.joints, np.ones(self.tree.geometry.shape, bool)
        free[joints == Joint.SHIFT, ANCHOR] = free[joints == Joint.HINGE, TILT] = False
        free[joints != Joint.HINGE, CENTRE] = False
        # A free body turns about its middle, and hides the disc by which it is found.
        bodies = self.tree.free_bodies
        free[bodies, ANCHOR] = free[bodies, CENTRE] = free[self.tree.parents[bodies]] = False
        return free

    def _step(self) -> tuple[Array, Array]:
        """The changes of the poses, which are eliminated picture by picture, and of the rest."""
        scene, count, own = self.scene, len(self.pictures), int(self.tree.moving.sum())
        cameras = [replace(scene, camera=scene.camera + nudge) for nudge in _NUDGE * np.eye(4)]
        warps = np.stack([each.plane - scene.plane for each in cameras], -1) / _NUDGE
        normals, moves = self._compared(warps)[1], self._moves()
        H, g = moves.mT @ normals[..., :-1] @ moves, moves.mT @ normals[..., -1:]
        H += (1e-3 * np.einsum("tii->ti", H) + 0.1)[..., None] * np.eye(H.shape[-1])
        H[:, -4:, -4:] += self.head_on * np.eye(4)
        g[:, -4:, 0] -= self.head_on * scene.camera
        rounding = self.tree.geometry[self._free[:, ROUNDING], ROUNDING]
        at = own + np.flatnonzero(np.nonzero(self._free)[1] == ROUNDING)
        pushed = g[:, at, 0].sum(0)
        stuck = at[((rounding == 0) & (pushed < 0)) | ((rounding == 1) & (pushed > 0))]
        H[:, stuck, stuck] += 1e9
        both = np.concatenate([H, g], -1)
        solved = np.linalg.solve(H[:, :own, :own], both[:, :own, own:])
        shared = (both[:, own:, own:] - H[:, own:, :own] @ solved).sum(0) / count
        change = np.linalg.solve(shared[:, :-1], shared[:, -1])
        return solved[..., -1] - solved[..., :-1] @ change, change

    def _moves(self) -> Array:
        """(pictures, values of boxes and camera, unknowns): how those change with each of these."""
        tree, columns = self.tree, []
        for at in np.argwhere(tree.moving):
            poses = self.poses.copy()
            poses[:, *at] += _NUDGE
            columns.append(tree.boxes(poses))
        for at in np.argwhere(self._free):
            geometry = tree.geometry.copy()
            geometry[*at] += _NUDGE
            columns.append(replace(tree, geometry=geometry).boxes(self.poses))
        slopes = (np.stack(columns, -1) - self.boxes[..., None]) / _NUDGE
        moves = np.pad(slopes.reshape(len(slopes), -1, len(columns)), ((0, 0), (0, 4), (0, 4)))
        moves[:, -4:, -4:] = np.eye(4)
        return moves

    def _moved(self, own: Array, shared: Array) -> Self:
        poses, geometry = self.poses.copy(), self.tree.geometry.copy()
        poses[:, self.tree.moving] += own
        geometry[self._free] += shared[:-4]
        geometry[:, SIZE] = np.maximum(geometry[:, SIZE], _THINNEST)
        geometry[:, ROUNDING] = np.clip(geometry[:, ROUNDING], 0, 1)
        scene = replace(
            self.scene, camera=np.clip(self.scene.camera + shared[-4:], -_STEEPEST, _STEEPEST)
        )
        return replace(self, tree=replace(self.tree, geometry=geometry), scene=scene, poses=poses)
