"""What discrete actions do, found from how observations answer them.

An action a is taken to move the plant by G(obs) level(a), for any smooth G. Regression gives each
action's effect at each frame. The levels are the principal components of those effects.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from ccf_agents.core.arrays import Array, Index, thin
from ccf_agents.core.levels import Levels
from ccf_agents.core.regression import random_features, ridge, standard, unexplained
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.model.experience import Stretches

MOST_ACTIONS = 32
_MOST_STEPS = 5000
_PAST, _AHEAD = 3, 2  # Frames before an action, and steps in which its effect is sought.
_COMPONENTS, _SAMPLE = 12, 256  # Of pictures and of many signals, and the frames that give them.
_GAINS = 24  # Features of which G is a sum.
_SLIGHT = 0.2  # An effect of this share of the strongest is no input of its own.
_SAME = 0.1  # Levels that differ by this share of their spread are taken to be the same.


def as_inputs(rollouts: Rollouts, levels: Levels | None) -> Rollouts:
    """The rollouts with each action's level in its place. Continuous ones stay as they are."""
    if levels is None or not rollouts.discrete:
        return rollouts
    return replace(
        rollouts,
        actions=levels.inputs(rollouts.actions).reshape(rollouts.transitions, -1),
        action_bounds=(levels.values.min(0), levels.values.max(0)),
        input_names=rollouts.input_names if levels.values.shape[1] == 1 else None,
        discrete=False,
    )


def first_levels(rollouts: Rollouts) -> Levels:
    """From the observations themselves. Where they show nothing, in the actions' order."""
    first, last = (int(bound[0]) for bound in rollouts.action_bounds)
    if last - first >= MOST_ACTIONS:
        raise ValueError(
            f"at most {MOST_ACTIONS} discrete actions can be modelled, not {last - first + 1:,}"
        )
    if (untaken := np.setdiff1d(np.arange(first, last + 1), rollouts.actions)).size:
        raise ValueError(f"action {untaken[0]} is never taken, so its effect cannot be learned")
    in_order = Levels.in_order(first, last - first + 1)
    if len(in_order.values) <= 2:
        return in_order
    return revised(in_order, rollouts, _components(rollouts))


def revised(levels: Levels, rollouts: Rollouts, signals: Array) -> Levels:
    """`levels` itself, unless `signals`, of each frame, show others."""
    count, lengths = len(levels.values), rollouts.lengths
    windows = Stretches(np.cumsum(lengths + 1) - lengths - 1, lengths).windows(_PAST - 1 + _AHEAD)
    windows = thin(windows[np.isfinite(signals).all(1)[windows].all(1)], _MOST_STEPS)
    if count <= 2 or len(windows) < 20 * count:
        return levels
    taken = np.insert(rollouts.actions[:, 0] - levels.first, np.cumsum(lengths), 0)
    signal, noise = _products(signals[windows], taken[windows[:, :-1]], count)
    squares, directions = (each[..., ::-1] for each in np.linalg.eigh(signal))
    clear = squares > np.maximum(
        _SLIGHT**2 * squares[0], np.vecdot(directions.T @ noise, directions.T)
    )
    found = directions[:, : np.argmin(np.append(clear[:-1], False))]
    if not found.size or _alike(found, levels.values):
        return levels
    if found.shape[1] == 1 and _alike(found, evenly := rankdata(found, axis=0)):
        found = evenly
    found = found * np.where(found[-1] < found[0], -1, 1)
    return Levels(levels.first, 2 * (found - found.min(0)) / np.ptp(found, axis=0) - 1)


def _products(signals: Array, taken: Index, count: int) -> tuple[Array, Array]:
    """The mean products of the actions' effects with each other, and those of their errors.

    Each half of the windows gives an estimate of its own, so that noise cancels in the product.
    """
    moves = np.diff(signals, axis=1)
    usual = np.quantile(np.abs(moves), 0.9, axis=(0, 1)) + 1e-300
    plain = (np.abs(moves) < 5 * usual).all((1, 2))  # Not where an angle jumps by a turn.
    plain |= plain.mean() < 0.5
    signals, moves, taken = signals[plain], moves[plain] / usual, taken[plain]
    rows, now = len(signals), _PAST - 1
    chosen = np.eye(count)[taken]
    before = np.hstack([signals[:, now], moves[:, :now].reshape(rows, -1)])
    others = np.delete(chosen, now, axis=1).reshape(rows, -1)
    both = np.hstack([chosen[:, now], moves[:, now:].reshape(rows, -1)])
    # What the past predicts is taken from the choices too, as a controller may have made them.
    choices, answers = np.hsplit(
        unexplained(both, before, others, random_features(before)), [count]
    )
    gains = 0.3 * standard(random_features(signals[:, now])[:, :_GAINS])
    gains = np.column_stack([np.ones(rows), gains])
    design = (choices[:, :, None] * gains[:, None]).reshape(rows, -1)
    first, second = (
        gains @ ridge(design[k::2], answers[k::2], 1e-3 / count).reshape(count, gains.shape[1], -1)
        for k in (0, 1)
    )
    mean, error = ((first + sign * second).reshape(count, -1) / 2 for sign in (1, -1))
    mean, error = mean - mean.mean(0), error - error.mean(0)
    return (mean @ mean.T - error @ error.T) / rows, error @ error.T / rows


def _components(rollouts: Rollouts) -> Array:
    """A few numbers for each frame: its principal components."""
    flat = rollouts.observations.reshape(len(rollouts.observations), -1)
    if flat.shape[1] <= _COMPONENTS:
        return np.asarray(flat, dtype=np.float64)
    sample = flat[thin(np.arange(len(flat)), _SAMPLE)].astype(np.float32)
    sample -= sample.mean(0)
    basis = np.linalg.eigh(sample @ sample.T)[1][:, -_COMPONENTS:].T @ sample
    parts = np.array_split(flat, len(flat) // _SAMPLE + 1)
    return np.vstack([part.astype(np.float32) @ basis.T for part in parts], dtype=np.float64)


def _alike(found: Array, known: Array) -> bool:
    """Whether one is an affine map of the other. The columns of `found` have a length of one."""
    if found.shape != known.shape:
        return False
    basis = np.linalg.qr(known - known.mean(0))[0]
    return bool(np.linalg.norm(found - basis @ (basis.T @ found), axis=0).max() < _SAME)
