"""Canonical dynamics with a network, compiled for planning: the equations of `canonical.py`.

A plan steps a few latents twenty times in a row, so in numpy its time goes to the calls. Scalar
loops compile several times as fast as array expressions do.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from ccf_agents.core.arrays import Array, Index

_compile = njit(cache=True, error_model="numpy", fastmath={"contract", "reassoc"})
_FEW = 8  # With fewer rows, BLAS spends most of its time in packing the matrix.


class Weights(NamedTuple):
    """Matrices act on columns v = ([latent, action] - origin) / unit, and are C-contiguous."""

    origin: Array
    unit: Array
    first: Array
    """v to, stacked: the next latent's linear part, what the network sees (each angle twice, for
    its cosine and its sine), and the applied inputs."""
    constant: Array
    centre: Array
    spread: Array
    layers: Array
    """The network's, flat, each followed by its bias."""
    widths: Index
    mix: Array
    """[drift, applied inputs times their gain] to the free rows."""
    place: Array
    """The free rows to the next latent."""
    angles: int
    cubic: bool
    clip: float
    log_gain_bound: float


class CompiledNetwork:
    """It is a `CompiledDynamics`. A latent and its action must have the same leading axes."""

    def __init__(self, weights: Weights) -> None:
        self._weights = tuple(weights)  # numba takes a plain tuple several times as fast.

    def step(self, latent: Array, action: Array) -> Array:
        return _step(self._weights, _points(latent, action), False)[0].reshape(latent.shape)

    def linearize(self, latent: Array, action: Array) -> tuple[Array, Array]:
        F = _jacobians(self._weights, _points(latent, action)).reshape(*latent.shape, -1)
        return F[..., : latent.shape[-1]], F[..., latent.shape[-1] :]

    def simulate(self, latent: Array, guides: Array, gains: Array, limits: Array) -> Array:
        return _simulate(self._weights, *map(np.ascontiguousarray, (latent, guides, gains, limits)))


def _points(latent: Array, action: Array) -> Array:
    points = np.concatenate([latent, action], -1)
    return np.ascontiguousarray(points.reshape(-1, points.shape[-1]), np.float64)


@_compile
def _tanh(x: float) -> float:
    """To 1e-14, and unlike the C library's it vectorises: Padé at x / 16, doubled four times."""
    y = (20.0 if x > 20.0 else -20.0 if x < -20.0 else x) * 0.0625
    s = y * y
    p = y * (34459425.0 + s * (4729725.0 + s * (135135.0 + s * (990.0 + s))))
    q = 34459425.0 + s * (16216200.0 + s * (945945.0 + s * (13860.0 + s * 45.0)))
    for _ in range(4):
        p, q = 2 * p * q, p * p + q * q
    return p / q


@_compile
def _times(x: Array, W: Array) -> Array:
    """x W'."""
    (batch, inner), outer = x.shape, len(W)
    if batch >= _FEW:
        return np.asarray(np.dot(x, W.T))
    product = np.empty((batch, outer))
    for b in range(batch):
        for j in range(0, outer - 3, 4):
            first = second = third = fourth = 0.0
            for i in range(inner):
                first += x[b, i] * W[j, i]
                second += x[b, i] * W[j + 1, i]
                third += x[b, i] * W[j + 2, i]
                fourth += x[b, i] * W[j + 3, i]
            product[b, j], product[b, j + 1] = first, second
            product[b, j + 2], product[b, j + 3] = third, fourth
        for j in range(outer - outer % 4, outer):
            total = 0.0
            for i in range(inner):
                total += x[b, i] * W[j, i]
            product[b, j] = total
    return product


@_compile
def _network(x: Array, layers: Array, widths: Index, cubic: bool, slopes: Array) -> Array:
    """If `slopes` has rows, one for each layer, they get the slopes of its inputs' activations."""
    start = 0
    for depth in range(len(widths) - 1):
        before, after, flat = widths[depth], widths[depth + 1], x.reshape(-1)
        if depth:
            for i in range(len(flat) if len(slopes) and cubic else 0):
                slopes[depth, i] = 2 * flat[i]
            for i in range(len(flat)):
                flat[i] = flat[i] * flat[i] if cubic else _tanh(flat[i])
            for i in range(len(flat) if len(slopes) and not cubic else 0):
                slopes[depth, i] = 1 - flat[i] * flat[i]
        end = start + before * after
        x = _times(x, layers[start:end].reshape(after, before))
        bias, start = layers[end : end + after], end + after
        for b in range(len(x)):
            for j in range(after):
                x[b, j] += bias[j]
    return x


@_compile
def _step(weights: Any, points: Array, sloped: Any) -> tuple[Array, Array, Array, Array, Array]:
    """The next latents, and on the way: `first` v, the network's inputs, outputs and slopes.

    `sloped` is numpy's bool, because numba would compile it anew for each literal.
    """
    origin, unit, first, constant, centre, spread, layers, widths, mix, place = weights[:10]
    angles, cubic, clip, bound = weights[10:]
    (batch, width), size, seen, rows = points.shape, len(constant), len(centre), len(mix)
    v = np.empty((batch, width))
    for b in range(batch):
        for j in range(width):
            v[b, j] = (points[b, j] - origin[j]) / unit[j]
    parts = _times(v, first)
    x, clipped = np.empty((batch, seen)), np.empty((batch, seen))
    for b in range(batch):
        for j in range(seen):
            value = parts[b, size + j]
            if j >= seen - 2 * angles:
                value = np.cos(value) if j < seen - angles else np.sin(value)
            x[b, j] = (value - centre[j]) / spread[j]
            clipped[b, j] = min(max(x[b, j], -clip), clip)
    slopes = np.empty((len(widths) if sloped else 0, batch * widths.max()))
    hidden = _network(clipped, layers, widths, cubic, slopes)
    bent = np.empty((batch, mix.shape[1]))
    for b in range(batch):
        for row in range(rows):
            total = hidden[b, row * (seen + 1) + seen]
            for j in range(seen):
                total += hidden[b, row * (seen + 1) + j] * x[b, j]
            bent[b, row] = total
        for j in range(width - size):
            log_gain = bound * _tanh(hidden[b, rows * (seen + 1) + j] / bound)
            bent[b, rows + j] = parts[b, size + seen + j] * np.exp(log_gain)
    following = _times(_times(bent, mix), place)
    for b in range(batch):
        for j in range(size):
            following[b, j] = origin[j] + unit[j] * (following[b, j] + parts[b, j] + constant[j])
    return following, parts, x, hidden, slopes


@_compile
def _jacobians(weights: Any, points: Array) -> Array:
    """[A B] at each point, by one backward pass for each free row."""
    _, unit, first, constant, centre, spread, layers, widths, mix, place = weights[:10]
    angles, _, clip, bound = weights[10:]
    (batch, width), size, seen, rows = points.shape, len(constant), len(centre), len(mix)
    _, parts, x, hidden, slopes = _step(weights, points, np.bool_(True))
    back, by_parts = np.zeros((batch * rows, widths[-1])), np.zeros((batch * rows, len(first)))
    for k in range(batch * rows):
        b, row = divmod(k, rows)
        for j in range(seen + 1):
            back[k, row * (seen + 1) + j] = mix[row, row] * (x[b, j] if j < seen else 1.0)
        for j in range(width - size):
            t = _tanh(hidden[b, rows * (seen + 1) + j] / bound)
            by_parts[k, size + seen + j] = gain = mix[row, rows + j] * np.exp(bound * t)
            back[k, rows * (seen + 1) + j] = gain * parts[b, size + seen + j] * (1 - t * t)
    end = len(layers)
    for depth in range(len(widths) - 2, -1, -1):
        before, after = widths[depth], widths[depth + 1]
        end -= (before + 1) * after
        back = np.dot(back, layers[end : end + before * after].reshape(after, before))
        for k in range(len(back) if depth else 0):
            slope = slopes[depth, k // rows * before :]
            for j in range(before):
                back[k, j] *= slope[j]
    for k in range(batch * rows):
        b, row = divmod(k, rows)
        for j in range(seen):
            by_x = mix[row, row] * hidden[b, row * (seen + 1) + j]
            by_x += back[k, j] if abs(x[b, j]) < clip else 0.0
            if j >= seen - 2 * angles:
                angle = parts[b, size + j]
                by_x *= -np.sin(angle) if j < seen - angles else np.cos(angle)
            by_parts[k, size + j] = by_x / spread[j]
    by_v, F = np.dot(by_parts, first), np.empty((batch, size, width))
    for b in range(batch):
        for i in range(size):
            for j in range(width):
                total = first[i, j]
                for row in range(rows):
                    total += place[i, row] * by_v[b * rows + row, j]
                F[b, i, j] = total * unit[i] / unit[j]
    return F


@_compile
def _simulate(weights: Any, latent: Array, guides: Array, gains: Array, limits: Array) -> Array:
    (batch, steps, width), size = guides.shape, len(latent)
    trials, points = np.zeros((batch, steps, width)), np.empty((batch, width))
    latents = np.empty((batch, size))
    for k in range(steps):
        for b in range(batch):
            for j in range(size):
                trials[b, k, j] = points[b, j] = latents[b, j] if k else latent[j]
            for i in range(width - size if k < steps - 1 else 0):
                wanted, before = guides[b, k, size + i], points[b, size + i] if k else limits[3, i]
                for j in range(size):
                    wanted += gains[k, b % gains.shape[1], i, j] * (points[b, j] - guides[b, k, j])
                wanted = min(max(wanted, before - limits[2, i]), before + limits[2, i])
                wanted = min(max(wanted, limits[0, i]), limits[1, i])
                trials[b, k, size + i] = points[b, size + i] = wanted
        if k < steps - 1:
            latents = _step(weights, points, np.bool_(False))[0]
    return trials
