"""`fit`: start in closed form, train if that is not enough, calibrate, and judge."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle, islice
from typing import Literal

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from ccf_agents.data.rollouts import Rollouts
from ccf_agents.model.assembly import assemble
from ccf_agents.model.beginning import GOOD_START, Beginning, begin, start
from ccf_agents.model.draft import Draft
from ccf_agents.model.encoder import Head
from ccf_agents.model.finishing import finish
from ccf_agents.model.journal import open_journal
from ccf_agents.model.quality import FitWarning, Quality, assess
from ccf_agents.model.refinement import refine, with_first_dynamics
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
    data = Experience.split(rollouts, settings.held_out, request.seed)
    described = repr(replace(request, settings=replace(settings, checkpoint=None, progress=False)))
    with (
        _threads(settings.threads),
        open_journal(settings.checkpoint, rollouts, described, settings.progress) as journal,
    ):
        job = Job(request, journal)
        beginning = begin(data, job, None)
        draft, quality = _best(data, beginning, job, request.orders)
        model = assemble(draft, beginning.front_end, quality, rollouts, request)
    if quality.problems:
        warnings.warn(f"this model is doubtful: {'; '.join(quality.problems)}", FitWarning, 2)
    return model


def _best(data: Experience, beginning: Beginning, job: Job, orders: tuple[int, ...]) -> tuple[Draft, Quality]:
    layout = job.request.layout(orders, beginning.delay)
    first = start(data, beginning, layout)
    draft = Draft(data, beginning.features, beginning.front_end.strength, layout, first.encoder)
    draft = with_first_dynamics(draft, job)
    import os; V=os.environ.get("V")
    if (first.loss > GOOD_START or job.request.nonlinear and not layout.lags) and not os.environ.get("NOSGD"):
        draft = refine(draft, job, first.loss, "smooth" if data.pictures else "kinked")
    if V: print("start", first.loss, first.ridge, beginning.delay)
    draft = finish(draft, job)
    return draft, assess(draft)


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    try:
        with threadpool_limits(count):
            torch.set_num_threads(count)
            yield
    finally:
        torch.set_num_threads(before)
