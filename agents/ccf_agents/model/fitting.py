"""`fit`: from rollouts to a world model."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import torch
from threadpoolctl import threadpool_limits

from ccf_agents.data.rollouts import Rollouts
from ccf_agents.model.assembly import assemble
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
    _check_device(settings.device)
    data = Experience.split(rollouts, settings.held_out, request.seed)
    described = repr(replace(request, settings=replace(settings, checkpoint=None, progress=False)))
    with (
        _threads(settings.threads),
        torch.enable_grad(),
        open_journal(settings.checkpoint, rollouts, described, settings.progress) as journal,
    ):
        job = Job(request, journal)
        draft, quality = learn(data, job)
        model = assemble(draft, quality, rollouts, request)
    if quality.problems:
        warnings.warn(f"this model is doubtful: {'; '.join(quality.problems)}", FitWarning, 2)
    return model


def _check_device(device: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise ValueError(
            f'device must be "cpu", or a "cuda" or "mps" that this torch can use, not {device!r}'
        ) from error


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """Limit threads and flush denormal numbers, which are slow; then put both back."""
    before, flushing = torch.get_num_threads(), float(torch.tensor(1e-30) * 1e-10) == 0
    try:
        with threadpool_limits(count):
            torch.set_num_threads(count)
            torch.set_flush_denormal(True)
            yield
    finally:
        torch.set_flush_denormal(flushing)
        torch.set_num_threads(before)
