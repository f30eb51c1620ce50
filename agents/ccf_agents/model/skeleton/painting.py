"""Compiled: rounded boxes painted over a background, and how well they explain a picture.

The gain of a painting P, for a picture I with background B, is Σ ρ(I - B) - ρ(I - P) over the
pixels, with ρ(e) = log(1 + |e|²). So shadows and highlights, which no box explains, pull little.
A row of `boxes` is x, y, direction, half length, half width, rounding, and then the colour.
"""

from math import cos, log, sin, sqrt

import numpy as np
from numba import njit

from ccf_agents.core.arrays import Array, Index
from ccf_agents.model.skeleton.scene import Pictures

compiled = njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc"})
_EDGE = 0.8  # Pixels to either side of an outline, over which a box fades.
SHAPE = 6  # Values of a box before its colour.
EMPTY = 0.3  # The evidence against a box of a pixel that shows the background; one for it is 1.


@compiled
def _fade(inside: float) -> tuple[float, float]:
    """The share that is covered so far within an edge, and its slope."""
    t = min(max(inside / _EDGE, -1.0), 1.0)
    return 0.5 + t - t * abs(t) / 2, (1 - abs(t)) / _EDGE


@compiled
def _cover(boxes: Array, k: int, x: float, y: float, slopes: Array) -> float:
    """The share of a pixel at (x, y) of box k's frame that it covers; slopes in its shape."""
    length, width = boxes[k, 3], boxes[k, 4]
    least = min(length, width)
    radius = boxes[k, 5] * least
    along, across = abs(x) - length + radius, abs(y) - width + radius
    if along > 0 and across > 0:
        away = sqrt(along * along + across * across)
        nx, ny = along / away, across / away
    else:
        away, nx, ny = (along, 1.0, 0.0) if along > across else (across, 0.0, 1.0)
    near, rise = _fade(radius - away)
    far, fall = _fade(radius - away - 2 * least)  # A box thinner than a pixel fills none.
    slope, corner = rise - fall, 1 - nx - ny
    dx, dy = -slope * (nx if x > 0 else -nx), -slope * (ny if y > 0 else -ny)
    by_least = slope * corner * boxes[k, 5] + 2 * fall
    slopes[k, 0], slopes[k, 1], slopes[k, 2] = dx, dy, dx * y - dy * x
    slopes[k, 3] = slope * nx + (by_least if length < width else 0.0)
    slopes[k, 4] = slope * ny + (0.0 if length < width else by_least)
    slopes[k, 5] = slope * corner * least
    return near - far


@compiled
def _extents(boxes: Array, view: Array, height: int, width: int) -> Index:
    """(parts, 4): the first and the last column and row that each box touches."""
    extents = np.empty((len(boxes), 4), np.int64)
    for k in range(len(boxes)):
        c, s = cos(boxes[k, 2]), sin(boxes[k, 2])
        left, right, top, bottom = float(width), -1.0, float(height), -1.0
        for corner in range(4):
            a = (boxes[k, 3] + _EDGE) * (corner % 2 * 2 - 1)
            b = (boxes[k, 4] + _EDGE) * (corner // 2 * 2 - 1)
            x, y = in_picture(view, boxes[k, 0] + c * a - s * b, boxes[k, 1] + s * a + c * b)
            left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
        extents[k, 0], extents[k, 1] = int(max(left + 1, 0.0)), int(min(right + 1, width)) - 1
        extents[k, 2], extents[k, 3] = int(max(top + 1, 0.0)), int(min(bottom + 1, height)) - 1
    return extents


@compiled
def in_picture(view: Array, x: float, y: float) -> tuple[float, float]:
    w = 1 / max(view[2, 0] * x + view[2, 1] * y + view[2, 2], 1e-3)
    return (
        (view[0, 0] * x + view[0, 1] * y + view[0, 2]) * w,
        (view[1, 0] * x + view[1, 1] * y + view[1, 2]) * w,
    )


@compiled
def compare(
    picture: Pictures,
    background: Pictures,
    plane: Array,
    view: Array,
    boxes: Array,
    layers: Index,
    warps: Array,
    free: int,
    normal: Array,
    support: Array,
    painting: Pictures,
) -> float:
    """The gain. The last three arguments are filled in, `painting` only if it is not empty.

    `normal` becomes [J'WJ, J'We], with a row for each of the first `free` values of each box,
    then for each of `warps`, the (height, width, 2, count) slopes of `plane`. `support` is the
    gain under each box.
    """
    (height, width, channels), parts, unknowns = picture.shape, len(boxes), len(normal)
    extents, turns = _extents(boxes, view, height, width), np.empty((parts, 2))
    for k in range(parts):
        turns[k, 0], turns[k, 1] = cos(boxes[k, 2]), sin(boxes[k, 2])
    covers, slopes, here = np.empty(parts), np.empty((parts, SHAPE)), np.empty(parts, np.int64)
    below, rows = np.empty((parts + 1, channels)), np.empty((unknowns + 1, channels))
    used, done = np.empty(unknowns + 1, np.int64), np.zeros((height, width), np.bool_)
    gain, cameras = 0.0, unknowns - parts * free
    normal[:], support[:] = 0.0, 0.0
    for owner in range(parts):
        for i in range(extents[owner, 2], extents[owner, 3] + 1):
            for j in range(extents[owner, 0], extents[owner, 1] + 1):
                if done[i, j]:
                    continue
                done[i, j], count = True, 0
                for k in layers:
                    dx, dy = plane[i, j, 0] - boxes[k, 0], plane[i, j, 1] - boxes[k, 1]
                    x, y = turns[k, 0] * dx + turns[k, 1] * dy, turns[k, 0] * dy - turns[k, 1] * dx
                    if abs(y) < boxes[k, 4] + _EDGE and abs(x) < boxes[k, 3] + _EDGE:
                        covers[k], here[count] = _cover(boxes, k, x, y, slopes), k
                        count += 1
                if not count:
                    continue
                before, after = 1.0, 1.0
                for c in range(channels):
                    below[0, c] = background[i, j, c]
                    for n in range(count):
                        change = boxes[here[n], SHAPE + c] - below[n, c]
                        below[n + 1, c] = below[n, c] + covers[here[n]] * change
                    before += (picture[i, j, c] - below[0, c]) ** 2
                    after += (picture[i, j, c] - below[count, c]) ** 2
                    if len(painting):
                        painting[i, j, c] = below[count, c]
                gained = log(before / after)
                gain += gained
                for n in range(count):
                    support[here[n]] += covers[here[n]] * gained
                if not unknowns:
                    continue
                for m in range(cameras):
                    used[m] = parts * free + m
                    for c in range(channels):
                        rows[m, c] = 0.0
                filled, shown = cameras, 1.0
                for n in range(count - 1, -1, -1):
                    k = here[n]
                    dx = turns[k, 0] * slopes[k, 0] - turns[k, 1] * slopes[k, 1]
                    dy = turns[k, 1] * slopes[k, 0] + turns[k, 0] * slopes[k, 1]
                    slopes[k, 0], slopes[k, 1] = -dx, -dy
                    first = 0 if 0 < covers[k] < 1 else SHAPE
                    for c in range(channels):
                        contrast = shown * (boxes[k, SHAPE + c] - below[n, c])
                        for m in range(cameras):
                            moved = dx * warps[i, j, 0, m] + dy * warps[i, j, 1, m]
                            rows[m, c] += contrast * moved
                        for m in range(first, free):
                            tint = shown * covers[k] if m == SHAPE + c else 0.0
                            value = contrast * slopes[k, m] if m < SHAPE else tint
                            rows[filled + m - first, c] = value
                    for m in range(first, free):
                        used[filled] = k * free + m
                        filled += 1
                    shown *= 1 - covers[k]
                used[filled], weight = unknowns, 1 / after
                for c in range(channels):
                    rows[filled, c] = picture[i, j, c] - below[count, c]
                for a in range(filled):
                    for b in range(a, filled + 1):
                        total = 0.0
                        for c in range(channels):
                            total += rows[a, c] * rows[b, c]
                        normal[used[a], used[b]] += weight * total
    for a in range(unknowns):
        for b in range(a):
            normal[a, b] = normal[b, a] = normal[a, b] + normal[b, a]
    return gain


@compiled
def evidence(picture: Pictures, background: Pictures, under: Pictures, colour: Array) -> Pictures:
    """(height, width): how much of each pixel this colour would cover, if painted over `under`.

    It is negative where the background shows, and zero where something else does.
    """
    height, width, channels = picture.shape
    found = np.empty((height, width), np.float32)
    for i in range(height):
        for j in range(width):
            away, left, reach, along = 0.0, 0.0, 1e-9, 0.0
            for c in range(channels):
                miss, paint = picture[i, j, c] - under[i, j, c], colour[c] - under[i, j, c]
                away += (picture[i, j, c] - background[i, j, c]) ** 2
                left, reach, along = left + miss**2, reach + paint**2, along + miss * paint
            cover = min(max(along / reach, 0.0), 1.0)
            left += cover * (cover * reach - 2 * along)
            found[i, j] = (cover / (1 + left) - EMPTY / (1 + away)) * reach / (reach + 1)
    return found


@compiled
def sampled(values: Pictures, view: Array, x: float, y: float) -> float:
    """A map of the picture at a point of the plane, interpolated; zero outside the picture."""
    x, y = in_picture(view, x, y)
    if not (0 <= x < values.shape[1] - 1 and 0 <= y < values.shape[0] - 1):
        return 0.0
    j, i = int(x), int(y)
    top = values[i, j] + (x - j) * (values[i, j + 1] - values[i, j])
    bottom = values[i + 1, j] + (x - j) * (values[i + 1, j + 1] - values[i + 1, j])
    return float(top + (y - i) * (bottom - top))
