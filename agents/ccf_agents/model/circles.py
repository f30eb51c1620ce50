"""The closed-form start for angles: pairs of features that are large, slow and lie on a circle."""

import numpy as np

from ccf_agents.model.draft import Draft
from ccf_agents.model.encoder import angles
from ccf_agents.model.layout import Parameters
from ccf_agents.model.leastsquares import minimise
from ccf_agents.model.realization import regress
from ccf_agents.model.start import Solution, robust_loss
from ccf_agents.model.windows import thin
from ccf_agents.statespace import Array


def circle_start(draft: Draft) -> Solution:
    """Features that persist from frame to frame are the system's, and not its input's."""
    count = draft.layout.outputs
    pairs = thin(draft.data.training.windows(1), 20_000)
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
    points = _rounded(features @ read + bias)
    for _ in range(3):  # Whatever changes the radius is no part of the angle.
        turned = angles(points)
        read, bias = regress(features, np.dstack([np.cos(turned), np.sin(turned)]).reshape(points.shape))
        points = features @ read + bias
    windows = draft.data.held_out.windows(2)
    unseen = np.unwrap(angles(draft.features[windows] @ read + bias), axis=1)
    roughness = np.diff(unseen, 2, axis=1)[:, 0] / (np.diff(unseen, axis=1).std((0, 1)) + 1e-12)
    return Solution(np.vstack([read, bias]), robust_loss(np.square(roughness).mean(1)))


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
