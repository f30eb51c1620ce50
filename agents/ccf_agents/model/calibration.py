"""With the encoder fixed, fit the dynamics and the noise on whole stretches of frames.

The objective treats the encoder's errors as if they were the plant's, which biases it. Here they
are told apart, by the likelihood of a Kalman filter's innovations. Letting that filter run free
after a few frames gives the simulation error instead.
"""

from collections.abc import Callable

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.core.least_squares import minimise
from ccf_agents.model.draft import Draft
from ccf_agents.model.filtering import frames_needed, run_filter
from ccf_agents.model.layout import Layout, Parameters
from ccf_agents.model.start import robust_loss
from ccf_agents.model.windows import Index, Stretches, thin

LONGEST_WINDOW = 100
JACOBIAN_ENTRIES = 3e6  # Bounds the time of one iteration; more data than this is thinned.
MOST_FRAMES = 20_000
SEARCH_FRAMES = 8000  # For each of the networks that are tried.
MOST_PARAMETERS = 400
SMALL_NETWORK = 400


def with_sensor(draft: Draft, C: Array | None = None) -> Draft:
    """Add first guesses of the sensor and the noise. Without `C`, outputs are the newest memory."""
    layout, p = draft.layout, draft.dynamics
    outputs = draft.outputs[thin(draft.data.training.frames(), 20_000)]
    scatter, typical = np.zeros((layout.size, layout.size)), np.zeros((1, layout.size))
    memory, offset = slice(layout.memory), np.zeros((1, layout.outputs))
    if C is None:
        windows = thin(draft.data.training.windows(layout.history + 1), 20_000)
        latent = draft.transitions(windows)[0]
        errors = draft.residuals(windows) * np.minimum(draft.weights(windows[:, :-1]), 1)
        C, typical[0, memory] = np.eye(layout.size, layout.outputs), latent.mean(0)[memory]
        scatter[memory, memory] = np.cov(latent[:, memory].T)
        process = errors[:, layout.rows].std(0)
        noise = np.full(layout.outputs, 0.3) * np.minimum(errors.std(0), np.median(errors.std(0)))
    else:
        offset[0] = outputs.mean(0)
        scatter[memory, memory] = np.eye(layout.memory) * outputs.var(0).sum() / np.square(C).sum()
        process, noise = np.full(layout.inputs, 0.1), 0.02 * outputs.std(0)
    scatter[memory, memory] += 1e-6 * np.diag(scatter.diagonal()[memory]) + 1e-30
    spread = draft.spread()
    sensor = {
        "C": C,
        "D": np.zeros((layout.inputs, layout.outputs)),
        "offset": offset,
        "noise": np.diag(noise + 1e-6 * spread),
        "floor": np.diag(1e-10 * spread**2),
        "process": np.diag(process + 1e-9),
        "typical": typical,
        "scatter": scatter,
    }
    return draft.but(dynamics=p | sensor)


def window_steps(draft: Draft) -> int:
    return min(draft.data.typical_steps(), LONGEST_WINDOW + draft.layout.delay)


def long_enough(draft: Draft) -> bool:
    """Whether windows can tell the encoder's errors from the plant's noise."""
    return window_steps(draft) >= draft.layout.delay + frames_needed(draft.layout) + 4


def cover(draft: Draft, stretches: Stretches, most_frames: float = MOST_FRAMES) -> Index:
    steps = window_steps(draft)
    return thin(stretches.windows(steps, steps), max(4, int(most_frames / steps)))


def maximise_likelihood(draft: Draft, noise_only: bool = False) -> Draft:
    p, free = draft.dynamics, {} if noise_only else _free_dynamics(draft, same_row=False)
    if draft.layout.lags:  # An earlier fit may have left one at zero, where it has no gradient.
        sizes = {name: np.linalg.norm(p[name], axis=0) for name in ("noise", "process")}
        least = 0.2 * np.maximum(*sizes.values())
        p = p | {name: np.diag(np.maximum(size, least)) for name, size in sizes.items()}
    for name in ("noise", "process"):
        free[name] = np.triu(np.ones_like(p[name])) * np.linalg.norm(p[name], axis=0)
    return _noise_rescaled(_minimise(draft.but(dynamics=p), free, innovations, 12, 2e-4))


def minimise_simulation_error(draft: Draft, same_row: bool = False) -> Draft:
    return _minimise(draft, _free_dynamics(draft, same_row), free_run_errors, 30, 1e-3)


def polish(draft: Draft) -> Draft:
    """More of the same, on more of the data than the search for a structure could afford."""
    free = _free_dynamics(draft, same_row=bool(draft.dynamics["D"].any()))
    return _minimise(draft, free, free_run_errors, 9, 1e-3, MOST_FRAMES)


Errors = Callable[[Layout, Parameters, Array, Array], Array]


def innovations(layout: Layout, p: Parameters, outputs: Array, inputs: Array) -> Array:
    """(..., windows, values) whose sum of squares falls as the likelihood rises.

    They are the whitened innovations times the geometric mean of their predicted sizes: that
    is the likelihood with the noise's overall scale maximised out.
    """
    whitened, size = _whitened(layout, p, outputs, inputs)
    return whitened * size[..., None, None]


def _whitened(layout: Layout, p: Parameters, outputs: Array, inputs: Array) -> tuple[Array, Array]:
    filtered, skip = run_filter(layout, p, outputs, inputs), frames_needed(layout)
    errors = _errors(filtered.predicted[skip:], outputs[:, layout.delay + skip :])
    values, vectors = np.linalg.eigh(np.nan_to_num(filtered.covariances[skip:], posinf=1e30))
    values = np.maximum(values, 1e-14 * values[..., -1:] + 1e-300)
    whitening = (vectors / np.sqrt(values)[..., None, :]) @ vectors.mT
    if whitening.ndim < errors.ndim:
        whitening = whitening[:, None]
    return _by_window(errors @ whitening), np.exp(np.log(values).mean((0, -1)) / 2)


def free_run_errors(layout: Layout, p: Parameters, outputs: Array, inputs: Array) -> Array:
    """(..., windows, values): the errors of running free after each window's first frames."""
    seen = layout.delay + max(frames_needed(layout), min(outputs.shape[1] // 4, 12))
    predicted = run_filter(layout, p, outputs[:, :seen], inputs).predicted[seen - layout.delay :]
    return _by_window(_errors(predicted, outputs[:, seen:]))


def _errors(predicted: Array, outputs: Array) -> Array:
    """Time first, as `predicted` has it."""
    return np.moveaxis(outputs.swapaxes(0, 1) - np.moveaxis(predicted, 0, -3), -3, 0)


def _by_window(values: Array) -> Array:
    moved = np.moveaxis(values, 0, -2)
    return moved.reshape(*moved.shape[:-2], -1)


def held_out_error(draft: Draft, errors: Errors) -> float:
    windows = cover(draft, draft.data.held_out)
    outputs, inputs = draft.outputs[windows], draft.data.inputs[windows]
    with np.errstate(all="ignore"):
        squares = np.square(errors(draft.layout, draft.dynamics, outputs, inputs)).mean(-1)
    rounding = 1e-12 * float(np.square(draft.spread()).mean())  # Smaller errors are ties.
    return robust_loss(np.nan_to_num(squares, nan=1e60, posinf=1e60)) + rounding


def _free_dynamics(draft: Draft, same_row: bool) -> dict[str, Array | float]:
    layout, p = draft.layout, draft.dynamics
    free: dict[str, Array | float] = {"linear": layout.wiring["mask"], "constant": 1.0}
    size = float(np.abs(p["gain"] if layout.lags else p["C"]).max())
    if layout.lags:
        free |= {"gain": size, "constant": size}
    else:
        free |= {
            "C": np.outer(np.arange(layout.size) < layout.memory, np.full(layout.outputs, size))
        }
        free["offset"] = size
    if same_row:
        free["D"] = size
    network = [name for name in p if name.startswith("curve")]
    if sum(p[name].size for name in network) <= SMALL_NETWORK:
        free |= {name: p.get(name.replace("curve", "wires"), 1.0) for name in network}
    return free


def _minimise(
    draft: Draft,
    free: dict[str, Array | float],
    errors: Errors,
    iterations: int,
    tolerance: float,
    curved_frames: int = SEARCH_FRAMES,
) -> Draft:
    """Two rounds, each with the windows that fit worst weighted down."""
    layout, p = draft.layout, draft.dynamics
    count = sum(np.count_nonzero(np.broadcast_to(free[name], p[name].shape)) for name in free)
    if count > MOST_PARAMETERS:
        return draft
    most = curved_frames if "curve0" in p else MOST_FRAMES
    windows = cover(
        draft, draft.data.training, min(JACOBIAN_ENTRIES / count / layout.outputs, most)
    )
    outputs, inputs = draft.outputs[windows], draft.data.inputs[windows]

    def improve(start: Parameters, steps: int) -> Parameters:
        with np.errstate(all="ignore"):
            squares = np.square(errors(layout, start, outputs, inputs)).mean(-1, keepdims=True)
        squares = np.nan_to_num(squares, nan=1e60, posinf=1e60)
        weights = (1 + squares / (2 * np.median(squares) + 1e-300)) ** -0.5

        def residuals(sets: Parameters) -> Array:
            values = errors(layout, sets, outputs, inputs) * weights
            return np.asarray(values.reshape(len(values), -1))

        return minimise(residuals, start, free, steps, tolerance)

    return draft.but(dynamics=improve(improve(p, iterations // 3), iterations - iterations // 3))


def _noise_rescaled(draft: Draft) -> Draft:
    """Set the noise's overall scale, which the likelihood above leaves free, on held-out data."""
    windows, p = cover(draft, draft.data.held_out), draft.dynamics
    with np.errstate(all="ignore"):
        whitened = _whitened(draft.layout, p, draft.outputs[windows], draft.data.inputs[windows])[0]
    scale = np.sqrt(robust_loss(np.square(whitened).mean(-1)))
    if not np.isfinite(scale):
        return draft
    return draft.but(dynamics=p | {name: p[name] * scale for name in ("noise", "process")})
