"""Where a mechanism's joints meet their stops. Its equations hold only between them."""

from dataclasses import replace

import numpy as np

from ccf_agents.core.arrays import Array, Mask, thin
from ccf_agents.model.joints.readings import Machine
from ccf_agents.model.joints.shooting import Shooting, curvature

_MARGIN = 0.07  # Of a coordinate's range, at either end: where a stop may be.
_STEPS, _WINDOWS = 4, 5000
_NOISY = 0.02  # If this share of the curvature is unexplained, windows are twice as long.
_KNOCK = 2.5  # A window with a collision has this many times the typical error,
_VISIBLE = 0.1  # and this share of the typical curvature.
_QUIET = 0.3  # How much a window without one counts against a stop; one with one counts 1.
_EVIDENCE = 2.5
_SHARP = 0.25  # Just inside a stop, knocks are at most this share as common as beyond it.


def clear_of_ends(begun: Machine) -> Machine:
    """To be trained without the frames near the ends of each range, if enough is left."""
    outputs, training = begun.outputs, begun.data.training
    seen = outputs[begun.data.episodes.frames()]
    shares = (outputs - seen.min(0)) / np.ptp(seen, axis=0)
    inside = (np.abs(shares - 0.5) < 0.5 - _MARGIN) | begun.layout.output_space.angles
    clear = training.within(inside.all(1))
    enough = 4 * len(clear.windows(_STEPS)) > len(training.windows(_STEPS))
    return begun.but(data=replace(begun.data, training=clear)) if enough else begun


def with_stops(found: Machine, fit: Shooting) -> Machine:
    """With a stop at each end of a range beyond which the fit fails, and the data between them."""
    data, delay = found.data, found.layout.delay
    steps = 2 * _STEPS if fit.unexplained.max() > _NOISY else _STEPS
    steps = min(steps, fit.inputs.shape[1])
    outputs, inputs = found.at(
        thin(data.episodes.windows(steps + delay, steps // 4 or 1), _WINDOWS)
    )
    positions = outputs[:, delay:]
    short = Shooting.of(fit.mechanism, positions, inputs[:, :steps])
    errors = np.sqrt(np.square(short.errors.reshape(positions.shape)).mean(1)) * short.scale
    knocked = errors > np.maximum(_KNOCK * short.typical_error, _VISIBLE * curvature(positions))
    stops = [
        (index, side, side * limit)
        for index in np.flatnonzero(~found.layout.output_space.angles).tolist()
        for side in (-1, 1)
        if (limit := _stop(side * positions[..., index], knocked[:, index])) is not None
    ]
    encoder = replace(found.encoder, stops=tuple(stops))
    low, high = encoder.limits
    inside = ((found.outputs >= low) & (found.outputs <= high)).all(1)
    parts = [part.within(inside) for part in (data.episodes, data.training, data.held_out)]
    if not stops or min(len(part.windows(2 * _STEPS + delay)) for part in parts) < 2:
        return found
    clear = replace(data, episodes=parts[0], training=parts[1], held_out=parts[2])
    return found.but(encoder=encoder, data=clear)


def _stop(positions: Array, knocked: Mask) -> float | None:
    """The upper limit that best parts the (windows, time) positions with knocks from the rest."""
    furthest, width = positions.max(1), np.ptp(positions)
    inwards = np.argsort(-furthest, kind="stable")
    depths, knocked = (furthest.max() - furthest[inwards]) / width, knocked[inwards]
    evidence = np.cumsum(np.where(knocked, 1.0, -_QUIET))[depths < _MARGIN]
    last = int(evidence.argmax())
    within = knocked[last + 1 :][depths[last + 1 :] < 2 * _MARGIN]
    # Knocks end at a stop, whereas the errors of wrong equations fade gradually.
    if evidence[last] < _EVIDENCE or within.sum() > _SHARP * knocked[: last + 1].mean() * len(
        within
    ):
        return None
    return float(furthest[inwards[last]] - 1e-3 * width)
