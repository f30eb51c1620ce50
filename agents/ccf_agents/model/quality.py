"""What held-out data says about a fit, without the truth."""

from dataclasses import dataclass

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.model.draft import Draft
from ccf_agents.model.filtering import frames_needed, run_filter
from ccf_agents.model.start import robust_loss
from ccf_agents.model.windows import Index, thin

HORIZON = 10
WORST_SHIFT = 0.02
WORST_GAIN = 0.1
WORST_PREDICTION = 0.3
LEAST_EXPLAINED = 0.002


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
    """Of the outputs 10 steps ahead; without shift rows, as far as short episodes reach."""
    order_evidence: tuple[tuple[float, ...], ...] = ()
    """With order="auto": the held-out error of each order 1, 2, ..., for each input."""
    gain_error: float = 0.0
    """How far an input's effect on its chain is from the model's, beyond chance, as a share."""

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
        if not self.gain_error <= WORST_GAIN:
            found.append(
                f"an input's effect is {self.gain_error:.0%} off the model's: a chain has shrunk, "
                "which spoils the coefficients"
            )
        if self.prediction_error is not None and not self.prediction_error <= WORST_PREDICTION:
            found.append(
                f"predictions of several steps miss by {self.prediction_error:.0%} of the "
                "variance: the plant may be noisy, nonlinear, or of another order"
            )
        return found


def assess(draft: Draft, positions: bool) -> Quality:
    """The quality of a calibrated draft."""
    shift_error = None if positions else _shift_error(draft)
    figures = shift_error, _input_share(draft), _prediction_error(draft, shift_error)
    return Quality(*figures, gain_error=0.0 if positions else _gain_error(draft))


def one_step_error(draft: Draft) -> float:
    """The geometric mean of the rows' held-out errors, for choosing between drafts with b̂ = 1.

    Unlike their sum it notices better shift rows even when noise fills the input rows.
    """
    with np.errstate(all="ignore"):
        squares = np.square(_weighted_residuals(draft)[2])
    errors = [robust_loss(column) + 1e-9 for column in np.nan_to_num(squares, nan=1e30).T]
    return float(np.exp(np.log(errors).mean()))


def _weighted_residuals(draft: Draft) -> tuple[Index, Array, Array]:
    windows = thin(draft.data.held_out.windows(draft.layout.history + 1), 5000)
    weights = np.minimum(draft.weights(windows[:, :-1]), 1)
    return windows, weights, draft.residuals(windows) * weights


def _shift_error(draft: Draft) -> float | None:
    shifted = np.setdiff1d(np.arange(draft.layout.outputs), draft.layout.rows)
    if not shifted.size:
        return None
    windows, weights, residuals = _weighted_residuals(draft)
    before = draft.outputs[windows[:, -2]]
    centred = (before - np.average(before, axis=0, weights=weights[:, 0] ** 2)) * weights
    errors = [
        robust_loss(residuals[:, k] ** 2) / (robust_loss(centred[:, k + 1] ** 2) + 1e-300)
        for k in shifted
    ]
    return float(max(errors))


def _gain_error(draft: Draft) -> float:
    """The slope of each input row's residual on its input, less four standard errors."""
    windows, weights, residuals = _weighted_residuals(draft)
    applied = draft.data.inputs[windows[:, 0]] * weights
    rows = residuals[:, draft.layout.rows]
    products, power = applied * (rows - rows.mean(0)), np.square(applied).mean(0)
    beyond = np.abs(products.mean(0)) - 4 * products.std(0) / np.sqrt(len(windows))
    return float(np.max(beyond / (power * np.abs(draft.dynamics["gain"].diagonal())), initial=0))


def _input_share(draft: Draft) -> float:
    """1 - (error of a prediction) / (its error had one input been at its mean), for the worst."""
    layout = draft.layout
    seen = layout.delay + frames_needed(layout)
    ahead = min(frames_needed(layout), draft.data.typical_steps() - seen + 1)
    windows = thin(draft.data.held_out.windows(seen + max(ahead, 1) - 1), 5000)
    outputs, inputs = draft.outputs[windows], draft.data.inputs[windows]
    weights = np.minimum(draft.weights(windows[:, :seen]), 1)

    def errors(hidden: Array) -> Array:
        changed = inputs.copy()
        changed[:, seen - 1 - layout.delay :] *= 1 - hidden
        with np.errstate(all="ignore"):
            predicted = run_filter(layout, draft.dynamics, outputs[:, :seen], changed).predicted[-1]
            return np.asarray(np.square((predicted - outputs[:, -1]) * weights).mean(0))

    known = errors(np.zeros(layout.inputs))
    shares = [np.max(1 - known / (errors(one) + 1e-300)) for one in np.eye(layout.inputs)]
    return float(np.nan_to_num(shares).min())


def _prediction_error(draft: Draft, shift_error: float | None) -> float | None:
    layout = draft.layout
    seen = layout.delay + frames_needed(layout) + 2 * (layout.outputs < layout.memory)
    ahead = HORIZON
    if shift_error is None:  # Nothing else would notice a wrong model, so make do with less.
        ahead = min(HORIZON, draft.data.typical_steps() - seen + 1)
    windows = thin(draft.data.held_out.windows(seen + max(ahead, 2) - 1), 1000)
    if not len(windows):
        return None
    outputs = draft.outputs[windows]
    with np.errstate(all="ignore"):
        filtered = run_filter(layout, draft.dynamics, outputs[:, :seen], draft.data.inputs[windows])
        squares = np.square((filtered.predicted[-1] - outputs[:, -1]) / draft.spread()).mean(1)
    return float(np.minimum(np.nan_to_num(squares, nan=np.inf), 10).mean())
