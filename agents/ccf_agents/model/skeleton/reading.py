"""The poses of a known tree in frames, with how sure each is and how well it paints its frame."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.model.skeleton.fitting import Fit, tracked
from ccf_agents.model.skeleton.scene import Scene
from ccf_agents.model.skeleton.tree import Tree

_CHUNK = 128
_MISFIT = 0.35  # Of a pixel on an edge, roughly, in units of the scene.
_FAINT = 0.15  # A part with less than this share of its usual support is not seen.


class Reading(NamedTuple):
    poses: Array
    covariances: Array
    """(frames, parts, 2, 2)"""
    supports: Array
    """(frames, parts): the gain under each part and its welded boxes."""
    misfits: Array
    """The distance of each picture from its painting."""

    def where_seen(self, tree: Tree, usual: Array) -> "Reading":
        """With NaN for parts that have far less than their `usual` support, and those on them."""
        branches = np.array([tree.branch(part) for part in range(len(tree))])
        lost = (self.supports < _FAINT * usual) @ (branches & tree.moving[:, :1])
        return self._replace(
            poses=np.where(lost[..., None], np.nan, self.poses),
            covariances=np.where(lost[..., None, None], np.nan, self.covariances),
        )


def read(tree: Tree, scene: Scene, observations: NDArray[Any]) -> Reading:
    starts = range(0, max(len(observations), 1), _CHUNK)
    chunks = [_read(tree, scene, observations[at : at + _CHUNK]) for at in starts]
    return Reading(*map(np.concatenate, zip(*chunks, strict=True)))


def _read(tree: Tree, scene: Scene, observations: NDArray[Any]) -> Reading:
    pictures, parts = scene.pictures(observations), len(tree)
    poses, _, supports, normals = tracked(tree, scene, pictures)
    inverse = np.linalg.inv(normals + 1e-3 * np.eye(2 * parts)).reshape(-1, parts, 2, parts, 2)
    missed = pictures - Fit(tree, scene, pictures, poses).paintings
    return Reading(
        poses,
        _MISFIT**2 * np.einsum("tkakb->tkab", inverse),
        supports @ np.array([tree.body(part) for part in range(parts)]).T,
        np.sqrt(np.einsum("tijc,tijc->t", missed, missed), dtype=np.float64),
    )
