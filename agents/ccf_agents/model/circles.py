"""The closed-form start for angles.

First find pairs of features that are large, slow and lie on a circle. Their angle goes round once
per turn, but unevenly. Then straighten it, until speeds follow from earlier speeds linearly.
"""

import numpy as np

from ccf_agents.model.draft import Draft
from ccf_agents.model.encoder import angles
from ccf_agents.model.layout import Parameters
from ccf_agents.model.leastsquares import minimise
from ccf_agents.model.realization import regress
from ccf_agents.model.start import Solution, robust_loss
from ccf_agents.model.windows import Index, thin
from ccf_agents.statespace import Array

FAIRNESS = (0.0, 0.0, 0.5, 1.0, 1.0)
STRIDE_ANGLE = 0.6
LONGEST_STRIDE = 12
HARMONICS = 3
RIDGE = 1e-9
MOST_WINDOWS = 10_000


def circle_start(draft: Draft) -> Solution:
    frames = thin(draft.data.training.frames(), 2 * MOST_WINDOWS)
    weights = _rough_circles(draft)
    windows = thin(draft.data.training.windows(_span(draft, weights)), MOST_WINDOWS)
    for fair in FAIRNESS:
        bend = _straightening(draft, weights, windows, fair)
        straight = _angles(draft, weights, frames) + draft.features[frames] @ bend
        weights = _onto_circles(draft, frames, straight)
    weights = _from_neighbours(draft, weights)
    held_out = draft.data.held_out.windows(draft.layout.lags)
    speeds, known = _motion(draft, weights, held_out)
    left = speeds[:, -1] - _explained(speeds, known)[0]
    return Solution(weights, robust_loss(np.square(left / (speeds.std((0, 1)) + 1e-12)).mean(1)))


def _span(draft: Draft, weights: Array) -> int:
    """A window's steps: its frames are a stride apart, so that unevenness outweighs noise."""
    pairs, lags = thin(draft.data.training.windows(1), MOST_WINDOWS), draft.layout.lags
    motion = np.diff(np.unwrap(_angles(draft, weights, pairs), axis=1), axis=1).std()
    longest = min(LONGEST_STRIDE, max(1, draft.data.typical_steps() // (2 * lags)))
    return lags * int(np.clip(round(STRIDE_ANGLE / (motion + 1e-12)), 1, longest))


def _angles(draft: Draft, weights: Array, frames: Index) -> Array:
    return angles(draft.features[frames] @ weights[:-1] + weights[-1])  # type: ignore[no-any-return]


def _onto_circles(draft: Draft, frames: Index, turned: Array) -> Array:
    points = np.dstack([np.cos(turned), np.sin(turned)]).reshape(len(turned), -1)
    return np.vstack(regress(draft.features[frames].astype(np.float64), points))


def _from_neighbours(draft: Draft, weights: Array) -> Array:
    """Relearn each angle from the frames around it, which know nothing of an input drawn in it."""
    windows = thin(draft.data.training.windows(4), MOST_WINDOWS)
    if len(windows) < 3 * draft.features.shape[1]:
        return weights
    turned = np.unwrap(_angles(draft, weights, windows), axis=1)
    between = np.array([-1, 4, 0, 4, -1]) / 6 @ turned
    if np.abs(between - turned[:, 2]).mean() > 0.02:  # Too fast to interpolate.
        return weights
    return _onto_circles(draft, windows[:, 2], between)


def _motion(draft: Draft, weights: Array, windows: Index) -> tuple[Array, Array]:
    """Each window's speeds, and what else may explain the last: the angles, and the inputs."""
    turned = np.unwrap(_angles(draft, weights, windows), axis=1)[:, _strided(draft, windows)]
    waves = [wave(k * turned[:, -2]) for k in range(1, HARMONICS + 1) for wave in (np.cos, np.sin)]
    inputs = draft.data.inputs[windows[:, :-1]].reshape(len(windows), -1)
    return np.diff(turned, axis=1), np.hstack([*waves, inputs])


def _strided(draft: Draft, windows: Index) -> slice:
    return slice(None, None, (windows.shape[1] - 1) // draft.layout.lags)


def _explained(speeds: Array, known: Array) -> tuple[Array, Array]:
    """The regression of the last speeds on the earlier ones and `known`, and its slopes."""
    columns = np.hstack([speeds[:, :-1].reshape(len(speeds), -1), known])
    slopes, intercept = regress(columns, speeds[:, -1])
    return columns @ slopes + intercept, slopes


def _straightening(draft: Draft, weights: Array, windows: Index, fair: float) -> Array:
    """The change of each angle, linear in the features, that best explains its last speed.

    When `fair`, errors are divided by how much the change stretches the circle where they are
    made, or else squeezing its busiest part would fit better. That only holds near the answer.
    """
    speeds, known = _motion(draft, weights, windows)
    fitted, slopes = _explained(speeds, known)
    changes = np.diff(draft.features[windows[:, _strided(draft, windows)]].astype(np.float64), axis=1)
    free = np.column_stack([speeds[:, :-1].reshape(len(speeds), -1), known, np.ones(len(known))])
    count, earlier, bends = speeds.shape[2], speeds.shape[1] - 1, []
    for angle, left in enumerate((speeds[:, -1] - fitted).T):
        carried = slopes[angle : count * earlier : count, angle]
        effect = changes[:, -1] - changes[:, :-1].swapaxes(1, 2) @ carried
        own = speeds[..., angle, None]
        stretch = (own * changes).sum(1) / (np.square(own).sum(1) + 0.01 * own.var())
        design = np.hstack([effect - fair * left[:, None] * stretch, free])
        trust = 1 / np.sqrt(1 + np.square(left) / (4 * np.median(np.square(left)) + 1e-300))
        penalty = np.pad(RIDGE / draft.front_end.strength, (0, free.shape[1])) + 1e-12
        normal = (design.T * trust) @ design / len(design) + np.diag(penalty)
        step = np.linalg.solve(normal, -(trust * left) @ design / len(design))
        bends.append(step[: changes.shape[2]])
    return np.column_stack(bends)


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
        return ((radii - 1) / np.sqrt(spread)).reshape(len(mapped), -1)  # type: ignore[no-any-return]

    start = {"map": np.eye(design.shape[1], points.shape[1]) / np.sqrt(2)}
    return design @ minimise(residuals, start, {"map": 1.0}, 20, 1e-3)["map"]  # type: ignore[no-any-return]
