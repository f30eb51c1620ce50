"""The closed-form start for angles.

First find pairs of features that are large, slow and lie on a circle. Their angle goes round once
per turn, but unevenly, and is then straightened.
"""

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.core.least_squares import minimise
from ccf_agents.model.draft import Draft
from ccf_agents.model.encoder import angles
from ccf_agents.model.layout import Parameters
from ccf_agents.model.realization import regress
from ccf_agents.model.start import Solution, penalty, robust_loss
from ccf_agents.model.straightening import (
    by_appearance,
    by_motion,
    unexplained_motion,
    without_jitter,
)
from ccf_agents.model.windows import Index, Stretches, thin

STRIDE_ANGLE = 0.8  # Between the frames compared, so that unevenness outweighs noise.
LONGEST_STRIDE = 12
MOST_WINDOWS = 10_000
RIDGE = 3e-6  # Without it the encoder leaps across angles that the data skips.


def circle_start(draft: Draft) -> Solution:
    frames, data = thin(draft.data.training.frames(), 2 * MOST_WINDOWS), draft.data
    weights, lags = _rough_circles(draft), draft.layout.lags
    pixels = draft.features[frames] * np.sqrt(draft.front_end.strength)
    for _ in range(4 if data.pictures else 0):
        even = [by_appearance(angle, pixels) for angle in _angles(draft, weights, frames).T]
        weights = _steadied(draft, _onto_circles(draft, frames, np.column_stack(even)))
    steps = lags * _stride(draft, weights)
    windows, inputs = _driven(draft, data.training, steps, MOST_WINDOWS // 4)
    for _ in range(2):
        turned = np.unwrap(_angles(draft, weights, windows), axis=1)
        straighten = by_motion(turned, inputs, lags)
        weights = _onto_circles(draft, frames, straighten(_angles(draft, weights, frames)))
    weights = _from_neighbours(draft, weights)
    held_out, inputs = _driven(draft, data.held_out, lags)
    turned = np.unwrap(_angles(draft, weights, held_out), axis=1)
    return Solution(weights, robust_loss(unexplained_motion(turned, inputs)))


def _driven(
    draft: Draft, stretches: Stretches, steps: int, most: int = MOST_WINDOWS
) -> tuple[Index, Array]:
    """Windows of frames, and the inputs that act between them."""
    windows = thin(stretches.windows(draft.layout.delay + steps), most)
    return windows[:, draft.layout.delay :], draft.data.inputs[windows[:, :steps]]


def _stride(draft: Draft, weights: Array) -> int:
    pairs = thin(draft.data.training.windows(1), MOST_WINDOWS)
    motion = np.diff(np.unwrap(_angles(draft, weights, pairs), axis=1), axis=1).std()
    room = draft.data.typical_steps() - draft.layout.delay
    longest = min(LONGEST_STRIDE, max(1, room // (2 * draft.layout.lags)))
    return int(np.clip(round(STRIDE_ANGLE / (motion + 1e-12)), 1, longest))


def _angles(draft: Draft, weights: Array, frames: Index) -> Array:
    return np.asarray(angles(draft.features[frames] @ weights[:-1] + weights[-1]))


def _onto_circles(draft: Draft, frames: Index, turned: Array) -> Array:
    points = np.dstack([np.cos(turned), np.sin(turned)]).reshape(len(turned), -1)
    features = np.column_stack([draft.features[frames], np.ones(len(frames))])
    gram = features.T @ features / len(frames)
    normal = gram + np.diag(penalty(gram, draft.front_end.strength, RIDGE))
    return np.asarray(np.linalg.solve(normal, features.T @ points / len(frames)), np.float64)


def _steadied(draft: Draft, weights: Array) -> Array:
    """Take out of the angles what else the picture shows, such as the last input."""
    windows, inputs = _driven(draft, draft.data.training, draft.layout.lags)
    turned = np.unwrap(_angles(draft, weights, windows), axis=1)
    features = draft.features[windows].astype(np.float64)
    steady = without_jitter(turned, features, inputs, draft.front_end.strength)
    return _onto_circles(draft, windows.ravel(), steady.reshape(windows.size, -1))


def _from_neighbours(draft: Draft, weights: Array) -> Array:
    """Relearn each angle from the frames around it, whose errors have nothing to do with it."""
    windows = thin(draft.data.training.windows(4), MOST_WINDOWS)
    if len(windows) < 3 * draft.features.shape[1]:
        return weights
    turned = np.unwrap(_angles(draft, weights, windows), axis=1)
    between = np.array([-1, 4, 0, 4, -1]) / 6 @ turned
    if np.abs(between - turned[:, 2]).mean() > 0.02:  # Too fast to interpolate.
        return weights
    # Frames at an episode's ends keep their angles: they may be the only ones of their kind.
    ends = np.setdiff1d(windows, windows[:, 2])
    frames = np.concatenate([windows[:, 2], ends])
    return _onto_circles(draft, frames, np.vstack([between, _angles(draft, weights, ends)]))


def _rough_circles(draft: Draft) -> Array:
    """Features that persist from frame to frame are the system's, and not its input's."""
    count = draft.layout.outputs
    pairs = thin(draft.data.training.windows(1), MOST_WINDOWS)
    before, after = (draft.features[frames].astype(np.float64) for frames in pairs.T)
    if before.shape[1] < 2 * count:
        raise ValueError(
            f"periodic=True needs two observed values for each of the {count} angles, such as "
            f"cosine and sine, but the observations vary in {before.shape[1]} directions"
        )
    scale = np.sqrt(draft.front_end.strength)
    lagged = ((before - before.mean(0)) * scale).T @ ((after - after.mean(0)) * scale)
    slow = np.linalg.eigh(lagged + lagged.T)[1][:, ::-1][:, : 2 * count] * scale[:, None]
    features = np.vstack([before, after])
    read, bias = regress(features, np.vstack([after, before]) @ slow)
    return np.vstack(regress(features, _rounded(features @ read + bias)))


def _rounded(points: Array) -> Array:
    """The affine image of `points` whose pairs lie nearest to unit circles."""
    design = np.column_stack([(points - points.mean(0)) / points.std(0), np.ones(len(points))])
    sample = design[:: max(1, len(design) // 2000)]

    def residuals(p: Parameters) -> Array:
        mapped = sample @ p["map"]
        radii = np.hypot(mapped[..., ::2], mapped[..., 1::2])
        # The spread keeps all points from gathering at one place on the circle.
        spread = np.sqrt(mapped.var(-2, keepdims=True).reshape(len(mapped), 1, -1, 2).prod(-1))
        return np.asarray(((radii - 1) / np.sqrt(spread)).reshape(len(mapped), -1))

    start = {"map": np.eye(design.shape[1], points.shape[1]) / np.sqrt(2)}
    return np.asarray(design @ minimise(residuals, start, {"map": 1.0}, 20, 1e-3)["map"])
