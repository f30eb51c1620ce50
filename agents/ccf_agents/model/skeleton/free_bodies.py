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


def freed(fit: Fit) -> Fit:
    """If the newest part has taken over its parent's pixels, it turns about its own middle.

    The parent becomes a disc that is hidden there, by whose colour the body is found in a frame.
    """
    tree, part, parent = fit.tree, len(fit.tree) - 1, fit.tree.parents[-1]
    if parent == WORLD or (tree.joints[parent], tree.joints[part]) != (Joint.SHIFT, Joint.HINGE):
        return fit
    if tree.parents[parent] != WORLD or tree.branch(parent).sum() > 2:
        return fit
    own, supports = fit.boxes[:, part], fit.supports.mean(0)
    if not (tree.centred(part) or supports[parent] < supports[part] / 20):
        return fit
    geometry, poses = tree.geometry.copy(), fit.poses.copy()
    geometry[parent, SIZE], geometry[parent, ROUNDING] = geometry[part, SIZE].min() / 2, 1
    geometry[parent, COLOUR] = geometry[part, COLOUR]
    geometry[part, ANCHOR] = geometry[part, CENTRE] = 0
    poses[:, parent] = own[:, :2] - geometry[parent, ANCHOR]
    poses[:, part, 0] = nearest_half_turn(poses[:, part, 0], usual_axis(poses[:, part, 0]))
    layers = np.append(parent, tree.layers[tree.layers != parent])
    return replace(fit, tree=replace(tree, geometry=geometry, layers=layers), poses=poses)
