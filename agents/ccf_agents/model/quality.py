"""What held-out data says about a fit, without the truth."""

from dataclasses import dataclass

import numpy as np

from ccf_agents.model.draft import Draft
from ccf_agents.model.filtering import frames_needed, run_filter
from ccf_agents.model.start import robust_loss
from ccf_agents.model.windows import thin

HORIZON = 10
WORST_SHIFT = 0.02
WORST_PREDICTION = 0.3
LEAST_EXPLAINED = 0.01


class FitWarning(UserWarning):
    """Held-out data says that the fitted model should not be trusted."""


@dataclass(frozen=True)
class Quality:
    """Errors are mean squares on held-out data, as shares of the variance of what is predicted."""

    shift_error: float | None
    """Of the worst shift row. Noise in the plant cannot raise it; a wrong encoder does."""
    input_share: float
    """How much of one step's surprise the weakest input explains. It is 1 without any noise."""
    prediction_error: float | None
    """Of the outputs 10 steps ahead, if the episodes are that long."""
    order_evidence: tuple[tuple[float, ...], ...] = ()
    """With order="auto": the held-out error of each order 1, 2, ..., for each input."""

    @property
    def problems(self) -> list[str]:
        """Why the model should not be trusted. Empty if nothing was found."""
        found = []
        if self.shift_error is not None and not self.shift_error <= WORST_SHIFT:
            found.append(
                f"the latents do not form chains (error {self.shift_error:.1%} of their variance): "
                'the order may be too high, or frames show positions only (view="position")'
            )
        if not self.input_share >= LEAST_EXPLAINED:
            found.append("an input has no visible effect: it may be too weak, or act late")
        if self.prediction_error is not None and not self.prediction_error <= WORST_PREDICTION:
            found.append(
                f"predictions {HORIZON} steps ahead miss by {self.prediction_error:.0%} of the "
                "variance: the plant may be noisy, nonlinear, or of another order"
            )
        return found


def assess(draft: Draft) -> Quality:
    layout = draft.layout
    if layout.outputs != layout.memory or layout.lags or "offset" in draft.dynamics and draft.dynamics["offset"].any():
        return Quality(None, _filtered_share(draft), _prediction_error(draft))
    windows = thin(draft.data.held_out.windows(layout.history + 1), 5000)
    weights = np.minimum(draft.weights(windows[:, :-1]), 1)
    squares = np.square(draft.residuals(windows) * weights).mean(0)
    before = draft.outputs[windows[:, -2]]
    centre = np.average(before, axis=0, weights=weights[:, 0] ** 2)
    variances = np.square((before - centre) * weights).mean(0) + 1e-300
    shifted = np.setdiff1d(np.arange(layout.outputs), layout.rows)
    shift_error = float((squares[shifted] / variances[shifted + 1]).max()) if shifted.size else None
    effects = np.square(draft.dynamics["gain"]).sum(0) * np.square(weights).mean()
    share = _least_explained(draft) if False else float((effects / (effects + squares[layout.rows])).min())
    return Quality(shift_error, share, _prediction_error(draft))


def _filtered_share(draft: Draft) -> float:
    return 1.0


def _prediction_error(draft: Draft) -> float | None:
    layout = draft.layout
    seen = layout.delay + frames_needed(layout) + 2 * (layout.outputs < layout.memory)
    windows = thin(draft.data.held_out.windows(seen + HORIZON - 1), 1000)
    if len(windows) < 5:
        return None
    outputs = draft.outputs[windows]
    with np.errstate(all="ignore"):
        filtered = run_filter(layout, draft.dynamics, outputs[:, :seen], draft.data.inputs[windows])
        errors = filtered.predicted[-1] - outputs[:, -1]
    reference = draft.outputs[thin(draft.data.episodes.frames(), 20_000)]
    spread = reference.std(0) + 1e-300
    if layout.periodic:
        spread = np.sqrt(2 - 2 * np.abs(np.exp(1j * reference).mean(0))) + 1e-12
    squares = np.nan_to_num(np.square(errors / spread).mean(1), nan=1e30, posinf=1e30)
    return robust_loss(squares) * 1.3
