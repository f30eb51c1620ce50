"""`fit`: from rollouts to a world model."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import torch

from ccf_agents.data.rollouts import Rollouts
from ccf_agents.model.assembly import assemble
from ccf_agents.model.hardware import check_device, limited_threads
from ccf_agents.model.journal import open_journal
from ccf_agents.model.learning import learn
from ccf_agents.model.quality import FitWarning
from ccf_agents.model.request import Job, Request
from ccf_agents.model.settings import FitSettings
from ccf_agents.model.windows import Experience
from ccf_agents.model.world_model import WorldModel


def fit(
    rollouts: Rollouts,
    order: int | Sequence[int] | Literal["auto"] = "auto",
    *,
    dynamics: Literal["linear", "nonlinear"] = "linear",
    view: Literal["state", "position"] = "state",
    periodic: bool = False,
    seed: int = 0,
    settings: FitSettings | None = None,
) -> WorldModel:
    """Learn an encoder, canonical latent dynamics and a reward from observations and actions.

    A `FitWarning` is issued if held-out data says that the result is poor; `model.quality`
    has the figures.

    Args:
        rollouts: The data. True states in it are never read.
        order: The length of every input's chain, one length per input for uncoupled chains, or
            "auto" to find them.
        dynamics: "nonlinear" adds networks for the drift and the input gain.
        view: "state" if one observation shows the whole state, "position" if it takes several.
        periodic: The positions are angles.
        seed: Fixes the held-out part and the training.
        settings: Everything else.
    """
    settings = FitSettings() if settings is None else settings
    request = Request.checked(rollouts, order, dynamics, view, periodic, seed, settings)
    check_device(settings.device)
    data = Experience.split(rollouts, settings.held_out, request.seed)
    described = repr(replace(request, settings=replace(settings, checkpoint=None, progress=False)))
    with (
        limited_threads(settings.threads),
        torch.enable_grad(),
        open_journal(settings.checkpoint, rollouts, described, settings.progress) as journal,
    ):
        job = Job(request, journal)
        draft, quality = learn(data, job)
        model = assemble(draft, quality, rollouts, request)
    if quality.problems:
        warnings.warn(f"this model is doubtful: {'; '.join(quality.problems)}", FitWarning, 2)
    return model
