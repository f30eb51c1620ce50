"""From the standardised units of fitting to the user's: b̂ = 1, and rest at the origin."""

from dataclasses import dataclass

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.core.dynamics import Sensor
from ccf_agents.model.draft import Draft
from ccf_agents.model.dynamics import advance
from ccf_agents.model.filtering import covariance
from ccf_agents.model.layout import Layout, Parameters


@dataclass(frozen=True, eq=False)
class Units:
    """user's value = origin + unit * fitting's value."""

    origin: Array
    """Of [latent, action]."""
    unit: Array
    output_origin: Array
    output_unit: Array


def choose_units(draft: Draft, signals: tuple[Array, Array] | None) -> Units:
    """`signals` are the origin and unit of measured outputs, which keep their own."""
    layout, data, p = draft.layout, draft.data, draft.dynamics
    rest, idle = _rest(draft), -data.input_origin / data.input_unit
    output_unit = np.ones(layout.outputs)
    if not layout.lags and layout.outputs == layout.memory:
        output_unit = data.input_unit[layout.chain_of]
    elif layout.outputs == layout.inputs and not layout.periodic:
        output_unit = data.input_unit
    output_origin = -output_unit * (rest @ p["C"] + idle @ p["D"] + p["offset"][0])
    if signals is not None:
        output_origin, output_unit = signals
    if layout.periodic:
        output_origin = np.zeros(layout.outputs)
    if layout.lags:
        origin, unit = np.tile(output_origin, layout.lags), np.tile(output_unit, layout.lags)
    else:
        unit = data.input_unit[layout.chain_of]
        origin = -unit * rest[: layout.memory]
    return Units(
        np.concatenate([origin, np.tile(data.input_origin, layout.history + 1)]),
        np.concatenate([unit, np.tile(data.input_unit, layout.history + 1)]),
        output_origin,
        output_unit,
    )


def sensor_in_units(layout: Layout, p: Parameters, units: Units, seen: Parameters) -> Sensor:
    size, scale = layout.size, units.output_unit
    both = np.vstack([p["C"], p["D"]]).T * (scale[:, None] / units.unit)
    process = p["process"] @ (layout.wiring | p)["place"] * units.unit[:size]
    return Sensor(
        C=both[:, :size],
        D=both[:, size:],
        offset=units.output_origin + scale * p["offset"][0] - both @ units.origin,
        noise=(covariance(p["noise"]) + p["floor"]) * np.outer(scale, scale),
        process_noise=covariance(process),
        prior_mean=seen["prior_mean"],
        prior_covariance=seen["prior_covariance"],
        angles=layout.periodic,
    )


def _rest(draft: Draft) -> Array:
    """The latent that stays put without input, by Newton's method from the typical one.

    Along a direction in which the plant rests anywhere (the paper's Remark 1), it stays typical.
    """
    layout, p = draft.layout, draft.layout.wiring | draft.dynamics
    idle = -draft.data.input_origin / draft.data.input_unit
    rows = len(layout.rows)
    owner = np.tile(np.arange(rows), layout.lags) if layout.lags else layout.chain_of
    queue = np.tile(idle, layout.history)
    spread = np.sqrt(p["scatter"].diagonal()[layout.rows]) + np.abs(idle).max()

    def latents(levels: Array) -> Array:
        return np.hstack([levels[:, owner], np.tile(queue, (len(levels), 1))])

    typical = level = p["typical"][0, layout.rows]
    for _ in range(20 if "curve0" in p else 2):
        levels = level + 1e-4 * np.eye(rows + 1, rows)
        drift = advance(p, latents(levels), np.tile(idle, (rows + 1, 1)))[:, layout.rows] - levels
        left, slopes, right = np.linalg.svd(np.nan_to_num((drift[:-1] - drift[-1]).T / 1e-4))
        steps = (drift[-1] @ left) / np.maximum(slopes, 1e-300)
        settled = (slopes > 1e-2) | (slopes > 1e-9) & (np.abs(steps) < 5 * spread.max())
        level = level - np.where(settled, steps, 0) @ right
    if "curve0" in p and not np.abs(drift[-1] / spread).max() < 1e-3:
        level = typical
    return np.asarray(latents(level[None])[0])
