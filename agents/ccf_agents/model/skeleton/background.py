"""The background behind things that move, even if they hardly do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt, maximum_filter

from ccf_agents.core.arrays import Array, Index, Mask, thin
from ccf_agents.model.skeleton.scene import Pictures, Scene, pooled

_UNIT = 0.3  # Of the contrast between what moves and the background.
_SHADES = 12  # Of each channel, in the table of colours.
_SELDOM, _SUSPECT, _MOVING = 0.02, 0.1, 0.25  # Shares of the time for which a colour leaves.
_DEEPEST = 8  # Pixels from the rim of a part to its core.
_CONSIDERED = 600
_SIDES = 64, 160  # Frames are averaged down to the larger; to the smaller if what moves is large,
_AMPLE = 330  # as it is with so many pixels.


def varied(observations: NDArray[Any], frames: Index, count: int) -> Index:
    """Some of the `frames`, each drawn by its squared distance from those before it."""
    frames, rng = thin(frames, _CONSIDERED), np.random.default_rng(0)
    n = -(-max(observations.shape[1:3]) // _SIDES[0])
    flat = np.array([pooled(observations[at : at + 1], n).ravel() for at in frames])
    points = flat @ rng.standard_normal((flat.shape[1], 48), np.float32)
    chosen, squares = [len(frames) // 2], np.full(len(frames), np.inf)
    while len(chosen) < count:
        squares = np.minimum(squares, np.square(points - points[chosen[-1]]).sum(1))
        if not squares.any():
            break
        chosen.append(rng.choice(len(frames), p=squares / squares.sum()))
    return frames[chosen]


def first_scene(observations: NDArray[Any]) -> Scene:
    side = max(observations.shape[1:3])
    scene = _scene(observations, -(-side // _SIDES[1]))
    area = np.median((_sizes(scene.pictures(observations) - scene.background) > 1).sum((1, 2)))
    coarser = min(int(np.ceil(scene.pooling * np.sqrt(area / _AMPLE))), side // _SIDES[0])
    return _scene(observations, coarser) if coarser > scene.pooling else scene


def _scene(observations: NDArray[Any], pooling: int) -> Scene:
    """The median frame, but for its pixels whose colour is one that comes and goes.

    A cart that moves by less than its length is in the median. Its colour gives it away.
    """
    pictures = pooled(observations, pooling)
    median = np.median(pictures, axis=0)
    strongest = np.sort(_sizes(pictures - median).reshape(len(pictures), -1), axis=1)
    unit = _UNIT * float(np.median(strongest[:, -3:]))
    if not unit > 0:
        raise ValueError("nothing moves in the frames")
    low, span = pictures.min(), np.ptp(pictures)

    def colours(values: Pictures) -> Index:
        shades = np.rint((values - low) / span * (_SHADES - 1)).astype(np.int32)
        return np.asarray(shades[..., :3] @ _SHADES ** np.arange(3)[: values.shape[-1]])

    seen, usual = colours(pictures), colours(median)
    changed = _sizes(pictures - np.roll(pictures, 1, axis=0)) > unit / 2
    counts = np.bincount(seen.ravel(), minlength=_SHADES**3)
    leaving = (np.bincount(seen.ravel(), changed.ravel(), _SHADES**3) + 0.5) / (counts + 1)
    best = leaving[seen].min(0)
    suspect = (leaving[usual] > _SUSPECT) & (best < leaving[usual] / 3)
    steady = leaving[seen[:, suspect]] <= 1.5 * best[suspect]
    other, around = _median(pictures[:, suspect], steady), _filled(median, suspect)[suspect]
    # A shadow may have a colour that is steady elsewhere, but it is less like what lies around.
    likelier = _sizes(other - around) < _sizes(median[suspect] - around)
    behind = median.copy()
    behind[suspect] = np.where(likelier[:, None], other, median[suspect])
    behind = _flooded(median, behind, leaving[usual] > _SELDOM, unit)
    unknown = (np.where(suspect, best, leaving[usual]) > _MOVING) & (behind == median).all(-1)
    return Scene(_filled(behind, unknown) / np.float32(unit), unit, np.zeros(4), pooling)


def _flooded(median: Pictures, behind: Pictures, possible: Mask, unit: float) -> Pictures:
    """A part's core never uncovers the ground, so that is carried in from the part's rim."""
    for _ in range(_DEEPEST):
        for shift in ((0, 1), (0, -1), (1, 0), (-1, 0)):
            part, ground = (np.roll(each, shift, (0, 1)) for each in (median, behind))
            bold = (_sizes(part - ground) > unit) & (_sizes(median - behind) < unit)
            alike = _sizes(median - part) < _sizes(median - ground) / 2
            behind = np.where((possible & bold & alike)[..., None], ground, behind)
    return behind


def uncovered(background: Pictures, pictures: Pictures, covered: Mask) -> Pictures:
    """The median of each pixel over the frames in which no part is near it, if there are any."""
    clear = ~maximum_filter(covered, (1, 3, 3))
    known = covered.any(0) & (clear.sum(0) >= 3)
    background = background.copy()
    background[known] = _median(pictures[:, known], clear[:, known])
    return background


def _sizes(differences: Pictures) -> Array:
    return np.asarray(np.sqrt(np.einsum("...c,...c->...", differences, differences)))


def _median(values: Pictures, counted: Mask) -> Pictures:
    """Over the first axis of (frames, pixels, channels)."""
    ordered = np.sort(np.where(counted[..., None], values, np.inf), axis=0)
    return np.asarray(ordered[counted.sum(0) // 2, np.arange(values.shape[1])])


def _filled(picture: Pictures, unknown: Mask) -> Pictures:
    """Unknown pixels take the colour of the nearest that is known."""
    if unknown.all():
        raise ValueError("the frames have no still background")
    nearest = distance_transform_edt(unknown, return_distances=False, return_indices=True)
    return np.asarray(picture[tuple(nearest)])
