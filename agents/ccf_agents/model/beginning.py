"""Choose the front end and the delay on held-out data, and solve for the encoder in closed form."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.model.circles import circle_start
from ccf_agents.model.delay import find_delay
from ccf_agents.model.draft import Draft
from ccf_agents.model.encoder import with_last_layer
from ccf_agents.model.features import FrontEnd
from ccf_agents.model.layout import Layout
from ccf_agents.model.own_encoder import OwnEncoder
from ccf_agents.model.pictures import descriptions, split_descriptions
from ccf_agents.model.request import Job
from ccf_agents.model.start import SHIFT_WEIGHT, Relaxation
from ccf_agents.model.windows import Experience, thin

MOST_FEATURES = 250
TRIAL_FRAMES = 6000  # Front ends are compared on this many.
BLOCK_FRAMES = 10_000
EXCELLENT = 0.003  # A held-out loss that ends the search for a front end.
GOOD_START = 0.02  # One that makes slower front ends and a network needless.


def begin(data: Experience, job: Job) -> Draft:
    """A draft with features and a delay. Its orders are a guess if they are to be found."""
    request, settings = job.request, job.settings
    least = -(-(settings.outputs or 1) // request.inputs)
    guess = (max(2, least) if request.positions else 1,) * request.inputs
    layout = request.layout(request.orders or guess, settings.delay or 0)
    check_length(data, layout)
    trial = data.excerpt(data.affordable(TRIAL_FRAMES)) if data.pictures else data
    sample = trial.observations[thin(trial.training.frames(), data.affordable(3000))]
    by_size = not (data.pictures or request.positions) and settings.uses("size_weight")
    # The start for angles has no ridge to lean on, so it needs more frames for each feature.
    most = min(MOST_FEATURES, max(len(sample) // (5 if request.periodic else 2), 8))
    tried: list[tuple[float, Draft]] = []
    for candidate in _candidates(sample, job, lambda: min(loss for loss, _ in tried)):
        job.journal.show("Choosing a front end")
        front_end = candidate.fitted(sample, most)
        draft = Draft(trial, front_end, front_end(trial.observations), layout, by_size)
        if settings.delay is None:
            # An input moves an angle linearly, but not its cosine and sine.
            shown = solve(draft, job)[0].outputs if request.periodic else draft.features
            draft = draft.but(layout=replace(layout, delay=find_delay(trial, shown, layout.lags)))
        tried.append((solve(draft, job, reweightings=0)[1], draft))
    best = min(tried, key=lambda pair: pair[0])[1]
    return best if trial is data else best.but(data=data, features=_all(data, best.front_end, job))


def relaxation(draft: Draft, job: Job) -> Relaxation:
    """The closed-form problem for the encoder's last layer."""
    weight = SHIFT_WEIGHT if job.settings.uses("shift_weight") else 1.0
    return Relaxation(draft, draft.last_features(), draft.last_strength(), weight)


def solve(draft: Draft, job: Job, reweightings: int = 2) -> tuple[Draft, float]:
    """The draft with its last layer solved for, and the held-out loss: 1 if nothing is learned."""
    check_length(draft.data, draft.layout)
    if draft.layout.periodic:
        solution = circle_start(draft)
    else:
        solution = relaxation(draft, job).best(reweightings * job.settings.uses("unsquared"))
    return draft.but(encoder=with_last_layer(draft.encoder, solution.weights)), solution.loss


def check_length(data: Experience, layout: Layout) -> None:
    steps = max(layout.history + 1, 2 * layout.periodic)
    if len(data.training.windows(steps)) < 10 or len(data.held_out.windows(steps)) < 2:
        raise ValueError(
            f"the episodes are too short or too few: this model needs many stretches of {steps} "
            f"steps, and the longest episode has {data.episodes.steps.max()}"
        )


def _candidates(sample: NDArray[Any], job: Job, best: Callable[[], float]) -> Iterator[FrontEnd]:
    """Front ends to try, for as long as the `best` loss of those before calls for more."""
    if job.settings.encoder is not None:
        yield FrontEnd(embedding=OwnEncoder(job.settings.encoder))
    elif sample.ndim == 2:
        yield FrontEnd()
    else:
        sample = sample[:: max(1, len(sample) // 500)]
        for description in descriptions(sample):
            yield FrontEnd(description)
            if best() < EXCELLENT:
                return
        if best() > GOOD_START:
            yield from map(FrontEnd, split_descriptions(sample))


def _all(data: Experience, front_end: FrontEnd, job: Job) -> NDArray[Any]:
    def block(at: int) -> dict[str, NDArray[Any]]:
        return {"features": front_end(data.observations[at : at + BLOCK_FRAMES])}

    blocks = []
    for at in range(0, len(data.observations), BLOCK_FRAMES):
        job.journal.show("Reading frames", at, len(data.observations))
        blocks.append(job.journal.step(partial(block, at))["features"])
    return np.concatenate(blocks)
