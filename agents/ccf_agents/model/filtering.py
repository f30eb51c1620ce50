"""A Kalman filter over many windows and many parameter sets at once.

The sensor is outputs = latent C + input D + offset + noise. Means move by the full dynamics, and
covariances by one linearisation, so that all windows share their gains.
"""

from typing import NamedTuple

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.model.dynamics import advance
from ccf_agents.model.layout import Layout, Parameters

VAGUE = 1e4  # A window's prior covariance, as a multiple of the latents' own.


class Filtered(NamedTuple):
    """For frames `delay`, `delay` + 1, ... of each window."""

    predicted: Array
    """(time, ..., windows, outputs), before the frame is seen."""
    latents: Array
    """(time, ..., windows, size), after it."""
    covariances: Array
    """(time, ..., outputs, outputs) of the predictions' errors, for the frames that are seen."""


def frames_needed(layout: Layout) -> int:
    """How many frames it takes to know the latent."""
    return layout.lags or -(-layout.memory // layout.outputs)


def run_filter(layout: Layout, p: Parameters, outputs: Array, inputs: Array) -> Filtered:
    """Follow (windows, time, ...) `outputs`, then run free for the remaining `inputs`."""
    p = layout.wiring | p
    sets = np.broadcast_shapes(*(value.shape[:-2] for value in p.values()))
    gains, covariances = _gains(layout, p, outputs.shape[1] - layout.delay)
    latent = np.broadcast_to(
        _first_guess(layout, p, outputs, inputs), (*sets, len(inputs), layout.size)
    )
    predicted, latents = [], []
    for step, time in enumerate(range(layout.delay, inputs.shape[1])):
        now = np.broadcast_to(inputs[:, time], (*sets, *inputs[:, time].shape))
        predicted.append(latent @ p["C"] + (inputs[:, time] @ p["D"] + p["offset"]))
        if step < len(gains):
            latent = latent + (outputs[:, time] - predicted[-1]) @ gains[step]
        latents.append(latent)
        latent = advance(p, latent, now)
    return Filtered(np.array(predicted), np.array(latents), np.array(covariances))


def _first_guess(layout: Layout, p: Parameters, outputs: Array, inputs: Array) -> Array:
    latent = np.repeat(p["typical"], len(inputs), axis=0)
    if layout.lags:
        latent[:, : layout.memory] = np.tile(outputs[:, layout.delay], layout.lags)
    queue = inputs[:, : layout.delay][:, ::-1].reshape(len(inputs), -1)
    latent[:, layout.memory : layout.memory + queue.shape[1]] = queue
    return latent


def covariance(root: Array) -> Array:
    return root.mT @ root


def _gains(layout: Layout, p: Parameters, steps: int) -> tuple[list[Array], list[Array]]:
    """The Riccati recursion in Joseph's form, for latents as rows."""
    F, C, identity = transition(layout, p), p["C"], np.eye(layout.size)
    noise = covariance(p["noise"]) + p["floor"]
    process = covariance(p["process"] @ p["place"])
    P = VAGUE * p["scatter"] + 0 * (F + process + C @ noise @ C.mT)
    gains, covariances = [], []
    for _ in range(steps):
        covariances.append(C.mT @ P @ C + noise)
        gains.append(_solve(covariances[-1], C.mT @ P))
        kept = identity - C @ gains[-1]
        P = F.mT @ (kept.mT @ P @ kept + gains[-1].mT @ noise @ gains[-1]) @ F + process
    return gains, covariances


def _solve(covariances: Array, targets: Array) -> Array:
    try:
        return np.asarray(np.linalg.solve(covariances, targets), dtype=np.float64)
    except np.linalg.LinAlgError:  # Too high an order makes some outputs copies of others.
        return np.linalg.pinv(np.nan_to_num(covariances, posinf=0, neginf=0)) @ targets


def transition(layout: Layout, p: Parameters) -> Array:
    """F such that a small change δ of the typical latent becomes δ F."""
    points = p["typical"] + 1e-2 * np.eye(layout.size + 1, layout.size)
    moved: Array = advance(p, points, np.zeros((len(points), layout.inputs)))
    return (moved[..., :-1, :] - moved[..., -1:, :]) / 1e-2
