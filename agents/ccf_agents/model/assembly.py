"""Turn a finished draft into a `WorldModel`: units, the reward, and the data's statistics."""

import warnings

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import Cost
from ccf_agents.core.spaces import wrap
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.model.calibration import cover
from ccf_agents.model.draft import Draft
from ccf_agents.model.filtering import frames_needed, run_filter
from ccf_agents.model.layout import Parameters
from ccf_agents.model.provenance import Provenance
from ccf_agents.model.quality import FitWarning, Quality
from ccf_agents.model.request import Request
from ccf_agents.model.reward.fit import fit_reward
from ccf_agents.model.units import Units, choose_units
from ccf_agents.model.windows import Index, thin
from ccf_agents.model.world_model import WorldModel

NOVELTY_MARGIN = 1.3


def assemble(draft: Draft, quality: Quality, rollouts: Rollouts, request: Request) -> WorldModel:
    units = choose_units(draft, _signal_units(draft))
    frames, latents = _latents(draft, units)
    sample = thin(draft.data.episodes.frames(), draft.data.affordable(2000))
    distances = draft.front_end.inspect(draft.data.observations[sample])[1]
    seen = _spreads(draft, units, latents, rollouts) | {
        "furthest": NOVELTY_MARGIN * np.quantile(distances, 0.998)
    }
    return WorldModel(
        observation_shape=rollouts.observations.shape[1:],
        action_bounds=rollouts.action_bounds,
        dt=rollouts.dt,
        view="position" if request.positions else "state",
        cost=_cost(draft, frames, latents),
        quality=quality,
        provenance=Provenance.of(rollouts, request.settings.held_out, request.seed),
        _front_end=draft.front_end,
        _encoder=draft.encoder,
        _layout=draft.layout,
        _dynamics=draft.dynamics,
        _units=units,
        _seen=seen,
    )


def _signal_units(draft: Draft) -> tuple[Array, Array] | None:
    """If the outputs are the measured signals, standardised, the way back to their units."""
    if "signals" not in draft.encoder or "head0" in draft.encoder:
        return None
    return draft.encoder["signals"][0], draft.encoder["signals"][1]


def _latents(draft: Draft, units: Units) -> tuple[Index, Array]:
    """Frames and their planning latents, filtered as the agent's will be."""
    layout, skip = draft.layout, frames_needed(draft.layout) - 1
    windows = cover(draft, draft.data.episodes)
    with np.errstate(all="ignore"):
        filtered = run_filter(
            layout, draft.dynamics, draft.outputs[windows], draft.data.inputs[windows]
        )
    latents = np.nan_to_num(filtered.latents[skip:].reshape(-1, layout.size))
    frames, once = np.unique(windows.T[layout.delay + skip :], return_index=True)
    latents = units.origin[: layout.size] + units.unit[: layout.size] * latents[once]
    if layout.periodic:
        newest = latents[:, : layout.outputs]
        latents[:, : layout.memory] += np.tile(wrap(newest) - newest, layout.lags)
    return frames, latents


def _spreads(draft: Draft, units: Units, latents: Array, rollouts: Rollouts) -> Parameters:
    layout = draft.layout
    covariance, mean = np.atleast_2d(np.cov(latents.T)), latents.mean(0)
    prior = np.zeros_like(covariance)
    prior[: layout.memory, : layout.memory] = 2 * covariance[: layout.memory, : layout.memory]
    mean[layout.memory :] = np.tile(np.clip(0, *rollouts.action_bounds), layout.history)
    return {"covariance": covariance, "prior_mean": mean, "prior_covariance": prior}


def _cost(draft: Draft, frames: Index, latents: Array) -> Cost | None:
    data, layout = draft.data, draft.layout
    if data.rewards is None:
        return None
    rewarded = np.isfinite(data.rewards[frames])
    frames = frames[rewarded]
    if len(frames) < 2 or np.ptp(data.rewards[frames]) == 0:
        warnings.warn("the rewards never change, so the model has no reward", FitWarning, 4)
        return None
    actions = data.input_origin + data.input_unit * data.inputs[frames]
    held_out = np.isin(frames, data.held_out.frames())
    return fit_reward(latents[rewarded], actions, data.rewards[frames], held_out, layout.angles)
