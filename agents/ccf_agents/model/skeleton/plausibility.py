"""Boxes that would explain pixels, but are no part of a machine."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Mask
from ccf_agents.model.skeleton.fitting import Fit
from ccf_agents.model.skeleton.proposals import TOUCHING
from ccf_agents.model.skeleton.scene import projected
from ccf_agents.model.skeleton.tree import COLOUR, SIZE, WORLD, Joint, distances, into_frame

_ARC = 0.15  # A far pivot needs this circular variance; over less, an arc is as good as a line.
_PLAY = 0.3  # Of its distance from a pivot: so far a camera not yet known may seem to move a thing.
_SPOT = 2.2  # Half a length, in pixels, below which a box has no direction.
_PALE = 1.8  # The contrast of a reflection, at most, in units of the scene.
_SAME_HUE = 0.97  # The cosine between a shadow's colour and that of the ground.
_FLEETING = (
    0.3  # A quarter of the frames show less than this share of a shadow that comes and goes.
)
_FOLLOWS = 0.6  # The share of a shadow's motion that its caster's explains, at least.


def attached(fit: Fit, part: int) -> bool:
    """Whether the part touches its parent, and its pivot."""
    tree, parent, own = fit.tree, fit.tree.parents[part], fit.boxes[:, part]
    place, reach = own[:, :2], own[:, 3:5].max(1)
    if tree.joints[part] == Joint.HINGE:
        place, reach = tree.frames(fit.poses)[:, part, :2], np.array(TOUCHING)
        swing = 1 - np.abs(np.exp(1j * fit.poses[:, part, 0]).mean())
        if distances(own[0], place[0]) > TOUCHING and (parent != WORLD or swing < _ARC):
            return False
    if parent == WORLD:
        return True
    others = fit.boxes[:, tree.body(parent) & (np.arange(len(tree)) != part)]
    return bool(np.quantile(distances(others, place[:, None]).min(1) - reach, 0.8) < TOUCHING)


def shades(colours: NDArray[Any], ground: NDArray[Any], darkest: float = 0.0) -> Mask:
    """Which colours are the ground's with less light, but at least the `darkest` share of it."""
    own, lit = np.linalg.norm(colours, axis=-1), np.linalg.norm(ground, axis=-1)
    alike = np.vecdot(colours, ground) >= _SAME_HUE * own * lit
    return np.asarray(alike & (own < lit) & (own >= darkest * lit))


def is_phantom(fit: Fit, part: int) -> bool:
    return rides(fit, part) or _doubles(fit, part) or _is_shadow(fit, part)


def _doubles(fit: Fit, part: int) -> bool:
    """Whether it turns about an earlier part's pivot and lies on it, filling in its jagged edge."""
    hinged = fit.tree.joints == Joint.HINGE
    earlier, frames = np.flatnonzero(hinged[:part]), fit.tree.frames(fit.poses)
    apart = frames[:, earlier] - frames[:, part, None]
    same = (np.linalg.norm(apart[..., :2], axis=-1) < TOUCHING / 2) & (np.cos(apart[..., 2]) > 0.97)
    return bool(hinged[part] and (same.mean(0) > 0.6).any())


def rides(fit: Fit, part: int) -> bool:
    """Whether it is a piece of another part's shape: a spot on it, or hardly shifting on it."""
    tree = fit.tree
    if tree.joints[part] == Joint.HINGE and tree.parents[part] != WORLD:
        return bool(tree.geometry[part, SIZE].max() < _SPOT)
    carriers = np.flatnonzero((tree.joints != Joint.WELD) & ~tree.branch(part))
    if tree.joints[part] != Joint.SHIFT or tree.branch(part).sum() > tree.body(part).sum():
        return False
    places = into_frame(tree.frames(fit.poses)[:, carriers], fit.boxes[:, part, None, :2])
    travel = np.linalg.norm(places - np.median(places, axis=0), axis=-1)
    near = np.median(distances(fit.boxes[:, carriers], fit.boxes[:, part, None, :2]), axis=0)
    touches = near < TOUCHING + fit.boxes[0, part, 3:5].max()
    play = np.maximum(TOUCHING, _PLAY * np.linalg.norm(np.median(places, axis=0), axis=-1))
    return bool((touches & (np.quantile(travel, 0.8, axis=0) < play)).any())


def _is_shadow(fit: Fit, part: int) -> bool:
    """Whether it is pale or darkens the ground, and comes and goes or follows bolder parts."""
    tree, scene = fit.tree, fit.scene
    if tree.joints[part] == Joint.WELD:
        return False
    places = np.rint(projected(scene.to_picture, fit.boxes[..., :2])[..., ::-1]).astype(int)
    rows, columns = np.moveaxis(np.clip(places, 0, np.array(scene.plane.shape[:2]) - 1), -1, 0)
    ground, colours = np.median(scene.background[rows, columns], axis=0), tree.geometry[:, COLOUR]
    contrasts = np.linalg.norm(colours - ground, axis=-1)
    darkens = shades(colours[part], ground[part])
    bolder = ~tree.branch(part) & (contrasts > 1.25 * contrasts[part])
    bolder &= fit.supports.mean(0) > fit.supports[:, part].mean() / 2
    if not (bolder.any() and (darkens or contrasts[part] < _PALE)):
        return False
    if tree.parents[part] != WORLD:
        return bool(contrasts[part] < contrasts[tree.parents[part]] / 3)
    fleeting, usual = np.quantile(fit.supports[:, part], [0.25, 0.75])
    if fleeting < _FLEETING * usual:
        return True
    casters = fit.boxes[:, bolder & (tree.joints != Joint.WELD), :2].reshape(len(places), -1)
    known, own = casters - casters.mean(0), fit.boxes[:, part, :2] - fit.boxes[:, part, :2].mean(0)
    left = np.linalg.norm(own - known @ np.linalg.lstsq(known, own)[0], axis=1)
    return bool(np.median(left) ** 2 < (1 - _FOLLOWS) * np.square(own).sum(1).mean())
