"""Guesses of one more part, from the pixels that a tree leaves unexplained."""

from collections.abc import Iterator
from dataclasses import replace
from math import cos, pi, sin
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.ndimage import gaussian_filter

from ccf_agents.core.arrays import Array
from ccf_agents.model.skeleton.fitting import Fit
from ccf_agents.model.skeleton.painting import EMPTY, compiled, evidence, sampled
from ccf_agents.model.skeleton.scene import Pictures
from ccf_agents.model.skeleton.tree import WORLD, Joint, distances, from_frame, into_frame

_COLOURS = 4
DISTINCT = 1.3  # Colours that are nearer to each other are one.
_PIVOTS = 120
_SIEVE = (8, 10, 60), (1, None, 120)  # Pivots that are kept, from so many pictures and rays.
_BLOBS = 0.7, 1.5, 3.0  # Radii of the blurs at which a part that does not turn is looked for.
TOUCHING = 3.0  # Pixels between a part and its joint.


class Proposal(NamedTuple):
    promise: float
    """About the gain that it adds."""
    fit: Fit
    """With the new part last."""


def proposals(fit: Fit) -> Iterator[Proposal]:
    """For each colour that is left, the best part on each kind of joint to each parent."""
    tree, background = fit.tree, fit.scene.background
    bodies = np.flatnonzero(tree.joints != Joint.WELD).tolist()
    for colour, worth in _colours(fit):
        pairs = zip(fit.pictures, fit.paintings, strict=True)
        maps = np.array([evidence(each, background, under, colour) for each, under in pairs])
        guesser = _Guesser(fit, maps, colour, worth)
        for parent in [WORLD, *bodies]:
            yield from guesser.on(parent)


def _colours(fit: Fit) -> list[tuple[Array, float]]:
    """Those of the unexplained pixels, each with the gain of explaining one such pixel."""
    missed, away = (
        np.einsum("...c,...c->...", each, each)
        for each in (fit.pictures - fit.paintings, fit.pictures - fit.scene.background)
    )
    left = (missed > 1) & (away > 0.8)
    if left.sum() < 2 * len(fit.pictures):
        return []
    values, weights, rng = fit.pictures[left], missed[left], np.random.default_rng(0)
    drawn = rng.choice(len(values), 600, p=weights / weights.sum())
    values, weights = values[drawn] + 1e-3 * rng.normal(size=values[drawn].shape), weights[drawn]
    centres, labels = kmeans2(values, _COLOURS, minit="++", seed=rng)
    found: list[tuple[Array, float]] = []
    for label in np.argsort(-np.bincount(labels, weights, _COLOURS)):
        others = (np.linalg.norm(centres[label] - colour) for colour, _ in found)
        if (labels == label).mean() > 0.04 and min(others, default=np.inf) > DISTINCT:
            found.append((centres[label], float(np.log1p(np.median(weights[labels == label])))))
    return found


class _Guesser:
    def __init__(self, fit: Fit, maps: Pictures, colour: Array, worth: float) -> None:
        self._fit, self._maps, self._colour, self._worth = fit, maps, colour, worth
        self._frames, self._view = fit.tree.frames(fit.poses), fit.scene.to_picture
        self._reach = max(maps.shape[1:]) // 2
        blurs = [gaussian_filter(maps, (0, radius, radius), truncate=2.5) for radius in _BLOBS]
        self._smooth = blurs[0]  # The middle of a thick rod then counts most.
        peaks = [each.max((1, 2)).mean() * r for each, r in zip(blurs, _BLOBS, strict=True)]
        at = blurs[int(np.argmax(peaks))].reshape(len(maps), -1).argmax(1)
        self._blobs = fit.scene.plane.reshape(-1, 2)[at]

    def on(self, parent: int) -> Iterator[Proposal]:
        frames, still = self._frames[:, parent], np.zeros((len(self._maps), 2))
        yield self._hinged(parent)
        middle = np.array(self._maps.shape[:0:-1]) / 2 * (parent == WORLD)
        promise, centre, size = self._rectangle(frames + np.append(middle, 0))
        yield self._proposal(promise, parent, Joint.WELD, [*centre + middle, 0, 0, 0, *size], still)
        # A shift on a part that does not turn is the same as one on the ground.
        turns = np.ptp(frames[:, 2]) > 0
        if parent == WORLD or (turns and np.median(self._gaps(parent, self._blobs)) < 2 * TOUCHING):
            yield self._shifted(parent)

    def _hinged(self, parent: int) -> Proposal:
        """The pivot and the length at which the best ray of each picture finds most."""
        frames, pivots = self._frames[:, parent], self._pivots(parent)
        places = from_frame(frames, pivots[:, None])
        for kept, pictures, rays in _SIEVE:
            some = np.ascontiguousarray(places[:, :pictures])
            totals, directions = _rays(self._smooth[:pictures], self._view, some, self._reach, rays)
            best = np.argsort(-totals.max(1))[:kept]
            pivots, places = pivots[best], places[best]
        turns = directions[best[0], :, totals[best[0]].argmax()]
        promise, centre, size = self._rectangle(np.column_stack([places[0], turns]))
        poses = np.column_stack([turns - frames[:, 2], 0 * turns])
        anchor = pivots[0]
        return self._proposal(promise, parent, Joint.HINGE, [*anchor, 0, *centre, *size], poses)

    def _pivots(self, parent: int) -> Array:
        """The points of the parent near which the colour is most often seen."""
        if parent == WORLD:
            points = self._fit.scene.plane.reshape(-1, 2)
            seen = gaussian_filter(np.maximum(self._maps, 0).mean(0), 1.0).ravel()
        else:
            steps = np.arange(-self._reach, self._reach + 1.0)
            points = np.stack(np.meshgrid(steps, steps, indexing="ij"), -1).reshape(-1, 2)
            near = self._gaps(parent, from_frame(self._frames[0, parent], points[:, None]), 1)
            average = self._average(self._frames[:, parent], self._reach, positive=True)
            seen = gaussian_filter(average, 3.0).ravel() - 10 * (near[:, 0] > TOUCHING)
        return np.asarray(points[np.argsort(-seen)[: np.clip((seen > -1).sum(), 1, _PIVOTS)]])

    def _gaps(self, parent: int, points: Array, pictures: int | None = None) -> Array:
        boxes = self._fit.boxes[:pictures, self._fit.tree.body(parent)]
        return np.asarray(distances(boxes, points[..., None, :]).min(-1))

    def _shifted(self, parent: int) -> Proposal:
        base = self._frames[:, parent]
        frames, radius = np.column_stack([self._blobs, base[:, 2]]), self._reach // 3
        weights = np.maximum(self._average(frames, radius), 0).ravel() ** 2 + 1e-12
        spread = np.cov(np.indices((2 * radius + 1,) * 2).reshape(2, -1), aweights=weights, ddof=0)
        tilt = np.arctan2(2 * spread[0, 1], spread[0, 0] - spread[1, 1]) / 2
        frames[:, 2] += tilt
        promise, centre, size = self._rectangle(frames)
        poses = into_frame(base, from_frame(frames, centre))
        return self._proposal(promise, parent, Joint.SHIFT, [0, 0, tilt, 0, 0, *size], poses)

    def _average(self, frames: Array, radius: int, positive: bool = False) -> Array:
        return _average(self._maps, self._view, np.ascontiguousarray(frames), radius, positive)

    def _rectangle(self, frames: Array) -> tuple[float, Array, Array]:
        """The most evidence that a box fixed in these frames holds; its centre and half size."""
        total, *edges = _best_rectangle(self._average(frames, self._reach) - 0.05)
        low, high = np.reshape(edges, (2, 2)) - self._reach
        return total, (low + high) / 2, np.maximum((high - low + 0.7) / 2, 0.5)

    def _proposal(
        self, promise: float, parent: int, joint: Joint, shape: list[float], poses: Array
    ) -> Proposal:
        tree = self._fit.tree.with_part(parent, joint, np.array([*shape, 0.5, *self._colour]))
        posed = np.concatenate([self._fit.poses, poses[:, None]], axis=1)
        return Proposal(promise * self._worth, replace(self._fit, tree=tree, poses=posed))


@compiled
def _rays(maps: Pictures, view: Array, places: Array, reach: int, rays: int) -> tuple[Array, Array]:
    """For (pivots, pictures, 2) places and each length: the best rays' total, and directions."""
    totals, directions = np.zeros((len(places), reach)), np.zeros((len(places), len(maps), reach))
    best = np.empty(reach)
    for p in range(len(places)):
        for t in range(len(maps)):
            best[:], values = -np.inf, maps[t]
            for n in range(rays):
                turn = 2 * pi * n / rays
                c, s, total, most = cos(turn), sin(turn), 0.0, 0.0
                for r in range(reach):
                    x, y = places[p, t, 0] + c * (r + 1), places[p, t, 1] + s * (r + 1)
                    total += sampled(values, view, x, y)
                    most = max(most, total)
                    if total > best[r]:
                        best[r], directions[p, t, r] = total, turn
                    if total < most - 3 * EMPTY:
                        break
            for r in range(reach):
                if r and best[r - 1] - EMPTY > best[r]:
                    best[r], directions[p, t, r] = best[r - 1] - EMPTY, directions[p, t, r - 1]
                totals[p, r] += best[r]
    return totals, directions


@compiled
def _average(maps: Pictures, view: Array, frames: Array, radius: int, positive: bool) -> Array:
    """The mean of the maps at [x + radius, y + radius] of each one's frame."""
    mean = np.zeros((2 * radius + 1, 2 * radius + 1))
    for t in range(len(maps)):
        c, s, values = cos(frames[t, 2]), sin(frames[t, 2]), maps[t]
        for x in range(-radius, radius + 1):
            for y in range(-radius, radius + 1):
                at = frames[t, 0] + c * x - s * y, frames[t, 1] + s * x + c * y
                value = sampled(values, view, at[0], at[1])
                mean[x + radius, y + radius] += (max(value, 0.0) if positive else value) / len(maps)
    return mean


@compiled
def _best_rectangle(values: Array) -> tuple[float, int, int, int, int]:
    """The largest sum over a rectangle, and its first and last indices, by Kadane's method."""
    best, sums = (-np.inf, 0, 0, 0, 0), np.empty(values.shape[1])
    for top in range(len(values)):
        sums[:] = 0.0
        for bottom in range(top, len(values)):
            run, left = 0.0, 0
            for right in range(len(sums)):
                sums[right] += values[bottom, right]
                if run <= 0:
                    run, left = 0.0, right
                run += sums[right]
                if run > best[0]:
                    best = run, top, left, bottom, right
    return best
