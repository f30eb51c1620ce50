"""The report's figures. Each function draws on the axes that it is given."""

from typing import Any

import numpy as np

from ccf_agents.model.linearization import linearize
from ccf_agents.model.world_model import WorldModel
from ccf_agents.report.page import COLOURS, GREY, INK, literal
from ccf_agents.report.prediction import Prediction
from ccf_agents.report.readings import hinges, moving_outputs, reads_poses
from ccf_agents.report.residuals import Residuals
from ccf_agents.report.responses import frequency_response, step_response
from ccf_agents.report.tables import input_names, output_names

MOST_CURVES = len(COLOURS)
MOST_INPUTS = 4


def shown_outputs(model: WorldModel) -> list[int]:
    """Of each chain its first latent, which the others only anticipate; or what moves."""
    if model.view == "state":
        return [sum(model.orders[:chain]) for chain in range(len(model.orders))][:MOST_CURVES]
    return list(range(moving_outputs(model)))[:MOST_CURVES]


def errors(axes: Any, prediction: Prediction) -> None:
    steps = np.arange(1, prediction.horizon + 1)
    marker = "o" if prediction.horizon == 1 else ""
    axes.semilogy(steps, np.maximum(prediction.errors, 1e-20), ".-", label="this model")
    for (name, values), style in zip(prediction.trivial.items(), ("-", "--", ":"), strict=False):
        axes.semilogy(steps, np.maximum(values, 1e-20), style + marker, color=GREY, label=name)
    axes.set(xlabel="steps ahead", ylabel="error / variance", title="Mean squared error")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.legend()


def free_run(axes: Any, model: WorldModel, prediction: Prediction) -> None:
    times, shown, lines = np.arange(len(prediction.seen)), shown_outputs(model), []
    angles = hinges(model)
    turning = axes  # Beside pixels, radians would look flat.
    if reads_poses(model) and 0 < angles[shown].sum() < len(shown):
        turning = axes.twinx()
        turning.grid(False)
        turning.set(ylabel="radians")
        axes.set(ylabel="pixels")
    for output, colour in zip(shown, COLOURS, strict=False):
        free, own = prediction.free_run[:, output], turning if angles[output] else axes
        own.plot(times, prediction.seen[:, output], "o", color=colour, markersize=4, mfc="none")
        lines += own.plot(times[-len(free) :], free, "x" if len(free) == 1 else "-", color=colour)
    axes.set(xlabel="step", title="A typical free run (lines) and what was seen (rings)")
    axes.locator_params("x", integer=True)
    _name_outputs(turning, model, lines)


def correlations(own: Any, cross: Any, residuals: Residuals) -> None:
    """The band holds 99% of the correlations of white noise."""
    band, lags = 2.58 / np.sqrt(residuals.counts), np.arange(len(residuals.counts))
    with_inputs = residuals.input_correlation.reshape(len(lags), -1)
    for axes, steps, values, width, title in (
        (own, lags[1:], residuals.autocorrelation, band[1:], "With earlier errors"),
        (cross, lags + 1, with_inputs, band, "With earlier inputs"),
    ):
        axes.bar(steps, 2 * width, 1, -width, color="#e3e7ec")
        if len(steps):
            axes.plot(steps, values, "o", color=COLOURS[0], markersize=3)
        axes.set(xlabel="steps earlier", ylim=(-1, 1), title=title)
        axes.locator_params("x", integer=True, min_n_ticks=1)
    own.set(ylabel="correlation")


def unit_circle(axes: Any) -> None:
    turn = np.linspace(0, 2 * np.pi, 200)
    axes.plot(np.cos(turn), np.sin(turn), color=GREY, linewidth=1)
    axes.set(aspect="equal", xlabel="real part", ylabel="imaginary part")


def poles(axes: Any, model: WorldModel) -> None:
    values = np.linalg.eigvals(linearize(model).plant)
    unit_circle(axes)
    axes.plot(values.real, values.imag, "x", color=INK, markersize=8, markeredgewidth=1.5)


def responses(grid: Any, model: WorldModel) -> None:
    """`grid` has a row for each input: its step response, gain and phase."""
    linear, shown = linearize(model), shown_outputs(model)
    steps, (frequencies, gains) = step_response(linear), frequency_response(linear)
    dt, unit = (model.dt, "s") if model.dt else (1.0, "step")
    for index, (step, gain, phase) in enumerate(grid):
        response = gains[:, shown, index]
        step.plot(np.arange(len(steps)) * dt, steps[:, shown, index], linewidth=1.1)
        gain.loglog(frequencies / dt, np.maximum(np.abs(response), 1e-12))
        phase.semilogx(frequencies / dt, np.degrees(np.unwrap(np.angle(response), axis=0)))
        step.set(
            xlabel="seconds" if model.dt else "steps",
            title=f"Unit step of {literal(input_names(model)[index])}",
        )
        gain.set(xlabel=f"rad/{unit}", title="Gain")
        phase.set(xlabel=f"rad/{unit}", title="Phase, degrees")
    _name_outputs(grid[0, 1], model, grid[0, 1].lines)


def _name_outputs(axes: Any, model: WorldModel, lines: Any) -> None:
    legend = axes.legend(lines, ["name"] * len(lines))  # It would drop names that start with _.
    for text, output in zip(legend.get_texts(), shown_outputs(model), strict=True):
        text.set_text(literal(output_names(model)[output]))
