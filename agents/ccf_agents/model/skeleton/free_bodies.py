"""A body that both moves and turns, as a car on a hill does, is a hinge on a shift."""

from dataclasses import replace

import numpy as np

from ccf_agents.model.skeleton.fitting import Fit
from ccf_agents.model.skeleton.tree import (
    ANCHOR,
    CENTRE,
    COLOUR,
    ROUNDING,
    SIZE,
    WORLD,
    Joint,
    nearest_half_turn,
    usual_axis,
)

_INSIDE = 0.4  # Of half a part's length: a pivot so near its middle is no joint between two things.


def freed(fit: Fit) -> Fit:
    """A part that has taken over its parent's pixels turns about its own middle.

    The parent becomes a disc that is hidden there, by whose colour the body is found in a frame.
    """
    for part in np.flatnonzero(~fit.tree.free_bodies).tolist():
        if _has_taken_over(fit, part):
            fit = _about_its_middle(fit, part)
    return fit


def _has_taken_over(fit: Fit, part: int) -> bool:
    tree, parent = fit.tree, fit.tree.parents[part]
    if parent == WORLD or (tree.joints[parent], tree.joints[part]) != (Joint.SHIFT, Joint.HINGE):
        return False
    if tree.parents[parent] != WORLD or tree.branch(parent).sum() > tree.body(part).sum() + 1:
        return False
    off, size = np.linalg.norm(tree.geometry[part, CENTRE]), tree.geometry[part, SIZE].max()
    supports = fit.supports.mean(0)
    return bool(off < _INSIDE * size or supports[parent] < supports[part] / 20)


def _about_its_middle(fit: Fit, part: int) -> Fit:
    tree, parent = fit.tree, fit.tree.parents[part]
    geometry, poses, welds = tree.geometry.copy(), fit.poses.copy(), tree.parents == part
    geometry[parent, SIZE], geometry[parent, ROUNDING] = geometry[part, SIZE].min() / 2, 1
    geometry[parent, COLOUR] = geometry[part, COLOUR]
    geometry[welds, ANCHOR] -= geometry[part, CENTRE]
    geometry[part, ANCHOR] = geometry[part, CENTRE] = 0
    poses[:, parent] = fit.boxes[:, part, :2] - geometry[parent, ANCHOR]
    if not welds.any():
        poses[:, part, 0] = nearest_half_turn(poses[:, part, 0], usual_axis(poses[:, part, 0]))
    layers = np.append(parent, tree.layers[tree.layers != parent])
    return replace(fit, tree=replace(tree, geometry=geometry, layers=layers), poses=poses)
