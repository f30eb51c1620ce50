"""95% intervals for the modes, from windows that the model has not seen.

One Gauss-Newton step on the filter's surprises refits the dynamics and the sensor on those
windows. Leaving out one group of them at a time (the jackknife) gives that step's covariance,
which is scaled to the amount of data that the model was trained on. Whatever of the step is too
large to be chance is bias, and widens the interval.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ccf_agents.core.arrays import Array
from ccf_agents.model.linearization import Linearization, Mode, latent_spread, linearize, modes
from ccf_agents.model.world_model import parts_of
from ccf_agents.report.tracks import Tracks

LEVEL = 0.95
FEWEST_GROUPS, MOST_GROUPS = 5, 30
MOST_ENTRIES = 1e7  # Of the Jacobian; windows beyond it are left out.


class Margin(NamedTuple):
    """Half widths of a mode's intervals."""

    frequency: float
    damping: float


def margins(tracks: Tracks) -> list[Margin] | None:
    """One for each of `modes(model)`; None if there are too few windows to tell."""
    model, linear = tracks.model, linearize(tracks.model)
    refits = _refits(tracks, linear)
    if refits is None:
        return None
    changes, transitions = refits
    moves = np.array([_moves(mode, linear.plant, changes, model.dt) for mode in modes(model)])
    groups = len(changes) - 1
    chance = stdtrit(groups - 1, (1 + LEVEL) / 2) * np.sqrt(groups - 1) * moves[:, 1:].std(1)
    bias = np.maximum(np.abs(moves[:, 0]) - chance, 0)
    trained = model.provenance.transitions * (1 - model.provenance.held_out)
    return [Margin(*map(float, row)) for row in chance * np.sqrt(transitions / trained) + bias]


def _moves(mode: Mode, plant: Array, changes: Array, dt: float | None) -> Array:
    """(changes, 2): of frequency and damping, to first order. δpole = w δA v, where w v = 1."""
    poles, right = np.linalg.eig(plant)
    index = np.abs(poles - mode.pole).argmin()
    pole = complex(poles[index]) or 1e-300
    ds = np.linalg.pinv(right)[index] @ changes @ right[:, index] / pole
    s = np.log(complex(pole)) or 1e-300
    relative = ds / s  # With s = |s| exp(iφ), this is δ|s| / |s| + i δφ; and ζ = -cos φ.
    return np.column_stack([relative.real * abs(s) / (dt or 1), relative.imag * s.imag / abs(s)])


def _refits(tracks: Tracks, linear: Linearization) -> tuple[Array, int] | None:
    """Changes of the plant's matrix (on all windows, then without each group); the steps used."""
    jacobian, errors = _whitened(tracks, *_slopes(tracks, linear))
    windows, count = len(errors), jacobian.shape[-1]
    if windows < FEWEST_GROUPS or errors.size < 2 * count:
        return None
    groups = np.array_split(np.arange(windows), min(windows, MOST_GROUPS))
    blocks = [(jacobian[g].reshape(-1, count), errors[g].ravel()) for g in groups]
    grams, pulls = np.array([J.T @ J for J, _ in blocks]), np.array([e @ J for J, e in blocks])
    gram, pull = grams.sum(0), pulls.sum(0)
    gram = gram + np.diag(1e-9 * gram.diagonal() + 1e-300)
    grams, pulls = np.concatenate([gram[None], gram - grams]), np.vstack([pull, pull - pulls])
    changes = _plant_changes(tracks, linear, np.linalg.solve(grams, pulls[..., None])[..., 0])
    return changes, windows * (tracks.outputs.shape[1] - 1)


def _free_rows(linear: Linearization) -> Array:
    """(size, rows): the entries of the next latent that are computed, not copied."""
    computed = np.count_nonzero(np.hstack([linear.A, linear.B]), axis=1) > 1
    return np.eye(len(computed))[:, computed & ~linear.queued]


def _terms(tracks: Tracks, linear: Linearization) -> Array:
    """(windows, time, terms) that a free row may add: first the latent's distance from rest.

    The slope of a nonlinear model at rest is known only from the data near rest, so it gets the
    same distance again, faded out further away.
    """
    model, away = tracks.model, _away(tracks, linear, tracks.filtered.latents)
    terms = [away[..., ~linear.queued]]
    if not model.is_linear:
        distance = np.square(away / latent_spread(model))[..., ~linear.queued].mean(-1)
        terms.append(terms[0] * np.exp(-distance / 2)[..., None])
    rest = away[..., linear.queued], tracks.inputs, np.ones_like(away[..., :1])
    return np.concatenate([*terms, *rest], -1)


def _away(tracks: Tracks, linear: Linearization, latents: Array) -> Array:
    return parts_of(tracks.model).plant.dynamics.layout.space.difference(latents, linear.latent)


def _plant_changes(tracks: Tracks, linear: Linearization, parameters: Array) -> Array:
    rows, size = _free_rows(linear)[~linear.queued], len(linear.plant)
    count = _terms(tracks, linear).shape[-1]
    slopes = parameters[:, : rows.shape[1] * count].reshape(len(parameters), -1, count)
    copies = 1 if tracks.model.is_linear else 2
    return np.asarray(rows @ sum(slopes[..., k * size : (k + 1) * size] for k in range(copies)))


def _slopes(tracks: Tracks, linear: Linearization) -> tuple[Array, int]:
    """(windows, time, outputs, parameters): how the filter's predictions move, at fixed gains."""
    filtered, terms, rows = tracks.filtered, _terms(tracks, linear), _free_rows(linear)
    expected = filtered.latents - np.einsum("wtij,wtj->wti", filtered.gains, filtered.surprises)
    shown = np.concatenate([_away(tracks, linear, expected), terms[..., -1:]], -1)
    shown = shown[..., np.append(~linear.queued, True)]
    _, times, outputs = tracks.outputs.shape
    split, sensed = rows.shape[1] * terms.shape[-1], outputs * shown.shape[-1]
    windows = min(len(terms), int(MOST_ENTRIES / (times * outputs * (split + sensed))))
    latent, slopes = np.zeros((windows, len(rows), split + sensed)), []
    for time in range(times):
        slope = linear.C @ latent
        slope[..., split:] += np.kron(np.eye(outputs), shown[:windows, time, None])
        slopes.append(slope)
        latent = latent - filtered.gains[:windows, time] @ slope
        latent = filtered.transitions[:windows, time] @ latent
        latent[..., :split] += np.kron(rows, terms[:windows, time, None])
    return np.stack(slopes, axis=1), windows


def _whitened(tracks: Tracks, slopes: Array, windows: int) -> tuple[Array, Array]:
    """The Jacobian and the surprises at unit variance, with wild windows weighted down."""
    used = np.s_[:windows, tracks.known + 1 :]
    values, vectors = np.linalg.eigh(tracks.filtered.covariances[used])
    whitening = vectors.mT / np.sqrt(np.abs(values) + 1e-14 * values[..., -1:])[..., None]
    errors = whitening @ tracks.filtered.surprises[used][..., None]
    squares = np.square(errors).mean((1, 2, 3), keepdims=True)
    weights = (1 + squares / (2 * np.median(squares) + 1e-300)) ** -0.5 if windows else squares
    return weights * (whitening @ slopes[used]), (weights * errors)[..., 0]
