"""Choose the front end and the delay on held-out data, and start the encoder in closed form."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ccf_agents.model.circles import circle_start
from ccf_agents.model.delay import find_delay
from ccf_agents.model.features import FrontEnd
from ccf_agents.model.layout import Layout
from ccf_agents.model.pictures import descriptions
from ccf_agents.model.request import Job
from ccf_agents.model.start import Relaxation, Start
from ccf_agents.model.windows import Experience, thin

MOST_FEATURES = 250
TRIAL_FRAMES = 6000  # Front ends are compared on this many.
BLOCK_FRAMES = 10_000
GOOD_START = 0.02
"""A held-out loss below which nothing more is to be gained from another encoder."""


class Beginning(NamedTuple):
    front_end: FrontEnd
    features: NDArray[Any]
    delay: int


def begin(data: Experience, job: Job, own: FrontEnd | None) -> Beginning:
    request = job.request
    layout = request.layout(request.orders or (2 if request.positions else 1,) * request.inputs)
    check_length(data, replace(layout, delay=job.settings.delay or 0))
    trial = data.excerpt(TRIAL_FRAMES)
    best: tuple[float, Beginning] | None = None
    for candidate in [own] if own else _candidates(trial):
        job.journal.show("Choosing a front end")
        sample = trial.observations[thin(trial.training.frames(), 3000)]
        front_end = candidate.fitted(sample, min(MOST_FEATURES, max(len(sample) // 5, 8)))
        features, delay = front_end(trial.observations), job.settings.delay
        if delay is None:
            delay = 0 if request.periodic else find_delay(trial, features, layout.lags)
        problem = Relaxation(trial, features, front_end.strength, replace(layout, delay=delay))
        loss = (circle_start(problem) if request.periodic else problem.best()).loss
        if best is None or loss < best[0]:
            best = loss, Beginning(front_end, features, delay)
        if loss < GOOD_START / 10:
            break
    assert best is not None
    chosen = best[1]
    return chosen if trial is data else chosen._replace(features=_all(data, chosen.front_end, job))


def start(data: Experience, beginning: Beginning, layout: Layout) -> Start:
    check_length(data, layout)
    problem = Relaxation(data, beginning.features, beginning.front_end.strength, layout)
    return circle_start(problem) if layout.periodic else problem.best(reweightings=2)


def check_length(data: Experience, layout: Layout) -> None:
    steps = max(layout.history + 1, 2 * layout.periodic)
    if len(data.training.windows(steps)) < 10 or len(data.held_out.windows(steps)) < 2:
        raise ValueError(
            f"the episodes are too short or too few: this model needs many stretches of {steps} "
            f"steps, and the longest episode has {data.episodes.steps.max()}"
        )


def _candidates(data: Experience) -> Iterator[FrontEnd]:
    if not data.pictures:
        return iter([FrontEnd()])
    return map(FrontEnd, descriptions(data.observations[thin(data.training.frames(), 300)]))


def _all(data: Experience, front_end: FrontEnd, job: Job) -> NDArray[Any]:
    def block(at: int) -> dict[str, NDArray[Any]]:
        return {"features": front_end(data.observations[at : at + BLOCK_FRAMES])}

    blocks = []
    for at in range(0, len(data.observations), BLOCK_FRAMES):
        job.journal.show("Reading frames", at, len(data.observations))
        blocks.append(job.journal.step(partial(block, at))["features"])
    return np.concatenate(blocks)
