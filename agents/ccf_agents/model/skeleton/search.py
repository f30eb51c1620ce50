"""Grow a tree of parts until the pictures are explained, and prune what was a wrong start."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.model.skeleton.fitting import Fit
from ccf_agents.model.skeleton.free_bodies import freed
from ccf_agents.model.skeleton.plausibility import attached, is_phantom, rides
from ccf_agents.model.skeleton.proposals import DISTINCT, Proposal, proposals
from ccf_agents.model.skeleton.tree import ANCHOR, COLOUR, TILT, WORLD, Joint

MOST_PARTS = 9
# Shares of all that differs from the background, which a box and a coordinate must explain.
_BOX, _COORDINATE = 0.012, 0.015
_TRIED = 3
_RIVAL = 0.35  # A shift's replacement must start with this share of the gain of a box that it had.


@dataclass(frozen=True)
class Search:
    total: float
    """The gain of a perfect painting."""

    def value(self, fit: Fit) -> float:
        price = _BOX * len(fit.tree) + _COORDINATE * fit.tree.joints.sum()
        return float(fit.gain / self.total - price)

    def best(self, start: Fit) -> Fit:
        """A shift can follow anything for a while, so each is also grown again as another joint."""
        fit = self.grown(start)
        for part in reversed(range(len(fit.tree))):
            if part < len(fit.tree) > 1 and fit.tree.joints[part] == Joint.SHIFT:
                cut = fit.only(~fit.tree.branch(part))
                options = self._extensions(cut, fit.tree.geometry[part, COLOUR])
                lost = (fit.gain - cut.gain) / (len(fit.tree) - len(cut.tree))
                if options and options[0].gain - cut.gain > _RIVAL * lost:
                    other = self.grown(options[0].reposed().adjusted(12))
                    fit = max(fit, other, key=self.value)
        return fit

    def grown(self, fit: Fit) -> Fit:
        for _ in range(2 * MOST_PARTS):
            options = self._extensions(fit) if len(fit.tree) < MOST_PARTS else []
            finished = (each.reposed().adjusted(12) for each in options[:2])
            plausible = (each for each in finished if _plausible(each))
            larger = next((f for f in plausible if self.value(f) > self.value(fit) + 1e-3), None)
            if larger is None:
                break
            fit = self._pruned(freed(larger))
        return fit

    def _extensions(self, fit: Fit, unshifted: Array | None = None) -> list[Fit]:
        """With one more part each, the best first. None shifts that has the `unshifted` colour."""
        ranked, new = sorted(proposals(fit), key=self._net_promise, reverse=True), len(fit.tree)
        least = max(_BOX * self.total / 2, 0.2 * ranked[0].promise) if ranked else 0
        kinds: dict[tuple[int, int], Fit] = {}
        for each in (proposal.fit for proposal in ranked if proposal.promise > least):
            if each.tree.parents[new] != WORLD and rides(each, new):
                each = _frozen(each, new)
            banned = unshifted is not None and _shifts(each, unshifted)
            if not (banned or is_phantom(each, new)):
                kinds.setdefault((each.tree.parents[new], each.tree.joints[new]), each)
        # A box on the ground only mends the background, yet could pass for a sluggish part.
        patch = kinds.pop((WORLD, Joint.WELD), None)
        welds = [each for (_, joint), each in kinds.items() if joint == Joint.WELD]
        jointed = [each for (_, joint), each in kinds.items() if joint != Joint.WELD]
        found = self._improvements(fit, welds[:1] + jointed[:_TRIED])
        return found or self._improvements(fit, [patch] if patch and new else [])

    def _improvements(self, fit: Fit, guesses: list[Fit]) -> list[Fit]:
        tried = (_layered(each.adjusted(6, 2e-3)) for each in guesses)
        kept = (f for f in tried if self.value(f) > self.value(fit) - _BOX / 2 and _plausible(f))
        return sorted(kept, key=self.value, reverse=True)

    def _net_promise(self, proposal: Proposal) -> float:
        return float(proposal.promise / self.total - _COORDINATE * proposal.fit.tree.joints[-1])

    def _pruned(self, fit: Fit) -> Fit:
        """Without the parts and the joints whose work others now do."""
        for part in reversed(range(len(fit.tree))):
            if is_phantom(fit, part):
                fit = fit.only(~fit.tree.branch(part))
                continue
            for simpler in _simplified(fit, part):
                if self.value(simpler) > self.value(fit) - 0.05:
                    simpler = simpler.adjusted(4)
                    if self.value(simpler) > self.value(fit):
                        fit = simpler
                        break
        return fit


def _simplified(fit: Fit, part: int) -> Iterator[Fit]:
    """Without the part; and with its joint frozen, if nothing hangs on it."""
    tree, kept = fit.tree, ~fit.tree.branch(part)
    if kept.any() and part < len(tree) - 1:
        yield fit.only(kept)
    if (~kept).sum() == 1 and tree.joints[part] != Joint.WELD:
        yield _frozen(fit, part)


def _frozen(fit: Fit, part: int) -> Fit:
    """With the part welded to its parent, in its usual pose."""
    geometry, poses = fit.tree.geometry.copy(), fit.poses.copy()
    if fit.tree.joints[part] == Joint.HINGE:
        geometry[part, TILT] += np.angle(np.exp(1j * poses[:, part, 0]).mean())
    else:
        geometry[part, ANCHOR] += np.median(poses[:, part], axis=0)
    poses[:, part] = 0
    return replace(fit, tree=replace(fit.tree, geometry=geometry).welded(part), poses=poses)


def _shifts(fit: Fit, colour: Array) -> bool:
    """Whether the newest part is one of about this colour that shifts."""
    apart = np.linalg.norm(fit.tree.geometry[-1, COLOUR] - colour)
    return bool(fit.tree.joints[-1] == Joint.SHIFT and apart < DISTINCT)


def _plausible(fit: Fit) -> bool:
    return attached(fit, len(fit.tree) - 1) and not is_phantom(fit, len(fit.tree) - 1)


def _layered(fit: Fit) -> Fit:
    """With the newest part at the depth that suits best."""
    new = len(fit.tree) - 1
    others = fit.tree.layers[fit.tree.layers != new]
    orders = (np.insert(others, depth, new) for depth in range(new, -1, -1))
    layered = (replace(fit, tree=replace(fit.tree, layers=each)) for each in orders)
    return max(layered, key=lambda each: each.gain)
