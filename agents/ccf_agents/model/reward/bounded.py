"""A product of tolerances, fitted to rewards that level off.

It has one peak, and a few numbers for each coordinate. So it points to the best place even when
no sample has had all coordinates right at once.
"""

import numpy as np
from scipy.optimize import least_squares

from ccf_agents.core.arrays import Array, Mask, thin
from ccf_agents.core.costs import BoundedCost, SmoothCost, falls
from ccf_agents.core.regression import regress
from ccf_agents.core.spaces import wrap
from ccf_agents.model.reward.samples import Samples

_MOST_SAMPLES = 2000
_EVALUATIONS = 30
_NUDGE = 1e-6
# How hard a change of one spread is resisted, against errors in units of the costs' range.
_LEAD_PULL, _PULL = 5e-3, 3e-4
_LEAST_INPUT_DEPTH = 0.01


def fit_bounded(samples: Samples, smooth: SmoothCost) -> BoundedCost:
    """On the coordinates of `smooth`, but with each free to lead by a multiple of the others.

    A step's reward may be for where the step ends, and that is such a lead.
    """
    rows = thin(np.arange(len(samples.costs)), _MOST_SAMPLES)
    worst, span = samples.costs.max(), float(np.ptp(samples.costs)) or 1.0
    circular = smooth.wrapped & (np.count_nonzero(smooth.mixing, axis=1) == 1)
    s = samples.points[rows] @ smooth.mixing.T - smooth.origin
    s = np.where(smooth.wrapped, wrap(s), s)
    spread = np.where(circular | (s.std(axis=0) == 0), 1.0, s.std(axis=0))
    problem = _Problem(s / spread, (worst - samples.costs[rows]) / span, circular, samples.size)
    found = least_squares(
        problem.residuals,
        problem.start,
        problem.jacobian,
        problem.bounds,
        ftol=1e-3,
        max_nfev=_EVALUATIONS,
    )
    (base, height), centre, sharpness, depths, lead = problem.unpack(found.x)
    return BoundedCost(
        smooth.mixing,
        smooth.origin,
        smooth.wrapped,
        circular,
        lead / spread[:, None],
        centre,
        sharpness,
        depths,
        bounds=worst - span * np.array([base + height, base]),
    )


class _Problem:
    """rewards ≈ base + height Π (1 - depth · fall), as least squares with weak priors."""

    def __init__(self, s: Array, rewards: Array, circular: Mask, size: int) -> None:
        self._s, self._rewards, self._circular = s, rewards, circular
        m = len(circular)
        self._leads = ~circular[:, None] & ~np.eye(m, dtype=bool)
        leads, inputs = int(self._leads.sum()), np.arange(m) >= size
        centre = np.where(inputs, 0.0, np.average(s, 0, rewards**2 + 1e-9))
        harmonics = np.hstack([np.cos(s[:, circular]), np.sin(s[:, circular])])
        cosines, sines = regress(harmonics, rewards[:, None])[0].reshape(2, -1)
        centre[circular] = np.arctan2(sines, cosines)

        def packed(*values: Array | float) -> Array:
            """From base, height, centres, log sharpnesses, depths and leads."""
            counts = 1, 1, m, m, m, leads
            return np.concatenate(
                [np.broadcast_to(*each) for each in zip(values, counts, strict=True)]
            )

        self.start = packed(0.0, 1.0, centre, -1.0, np.where(circular, 0.8, 0.3), 0.0)
        least_depths = np.where(inputs, _LEAST_INPUT_DEPTH, 0.0)
        self.bounds = (
            packed(-np.inf, 0.0, -np.inf, -6.0, least_depths, -np.inf),
            packed(np.inf, np.inf, np.inf, 8.0, 1.0, np.inf),
        )
        self._pulls = packed(*[_PULL] * 5, _LEAD_PULL) * np.sqrt(len(s))

    def unpack(self, p: Array) -> tuple[Array, Array, Array, Array, Array]:
        m = len(self._circular)
        levels, centre, log_sharpness, depths, leads = np.split(p, 2 + m * np.arange(4))
        lead = np.eye(m)
        lead[self._leads] = leads
        return levels, centre, np.exp(log_sharpness), depths, lead

    def residuals(self, p: Array) -> Array:
        (base, height), centre, sharpness, depths, lead = self.unpack(p)
        met = (1 - depths * falls(self._s @ lead - centre, sharpness, self._circular)).prod(axis=1)
        return np.append(base + height * met - self._rewards, self._pulls * (p - self.start))

    def jacobian(self, p: Array) -> Array:
        (_, height), centre, sharpness, depths, lead = self.unpack(p)
        t, circular = self._s @ lead - centre, self._circular
        fall = falls(t, sharpness, circular)
        factors = np.maximum(1 - depths * fall, 1e-12)
        met = factors.prod(axis=1, keepdims=True)
        others = -height * met / factors
        by_t = others * depths * (falls(t + _NUDGE, sharpness, circular) - fall) / _NUDGE
        by_sharpness = (
            others * depths * (falls(t, sharpness * (1 + _NUDGE), circular) - fall) / _NUDGE
        )
        sources, led = np.nonzero(self._leads)
        by_lead = self._s[:, sources] * by_t[:, led]
        columns = [np.ones_like(met), met, -by_t, by_sharpness, others * fall, by_lead]
        return np.vstack([np.hstack(columns), np.diag(self._pulls)])
