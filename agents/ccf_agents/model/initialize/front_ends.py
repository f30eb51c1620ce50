"""Choose the front end and the delay: those that give the closed form its least held-out loss."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import tee
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array, Index
from ccf_agents.model.candidate import AnyCandidate, Candidate
from ccf_agents.model.dynamics.canonical import CanonicalDynamics
from ccf_agents.model.dynamics.layouts import Chains, WiredLayout
from ccf_agents.model.encoders.blur import SplitBlur, blurs
from ccf_agents.model.encoders.front_end import Description, FrontEnd, Vector
from ccf_agents.model.encoders.readout import AngleEncoder, LearnedEncoder
from ccf_agents.model.experience import Experience
from ccf_agents.model.initialize.angles import solve_angles
from ccf_agents.model.initialize.closed_form import GOOD_START, closed_form
from ccf_agents.model.initialize.delay import find_delay
from ccf_agents.model.job import Job
from ccf_agents.model.one_step import Learned, with_layout
from ccf_agents.model.score import Score

MOST_FEATURES = 250
TRIAL_FRAMES = 6000  # Front ends are compared on this many.
BLOCK_FRAMES = 10_000
EXCELLENT = 0.003  # A held-out loss that ends the search.


def begin(job: Job, layout: WiredLayout, rivals: Sequence[WiredLayout] = ()) -> Learned:
    """A candidate with features and a delay, whose encoder is not solved for yet.

    The search also ends when a front end suits one of the `rivals`: a wrong view suits none.
    """
    layout = replace(layout, delay=job.settings.delay or 0)
    job.data.check_length(max(layout.history + 1, 2 * bool(layout.angles)))
    tried: list[tuple[float, Learned]] = []
    least = np.inf
    for description in _descriptions(job):
        if isinstance(description, SplitBlur) and least <= GOOD_START:
            break
        tried.append(_trial(job, description, layout))
        least = min(least, tried[-1][0])
        for rival in rivals if least >= EXCELLENT else ():
            least = min(least, trial_loss(job, tried[-1][1], rival))
        if least < EXCELLENT:
            break
    best = min(tried, key=lambda pair: pair[0])[1]
    if best.data is job.data:
        return best
    front_end = best.encoder.front_end
    features = job.once(("features", front_end), partial(_all_features, job, front_end))
    return best.but(data=job.data, features=features)


def trial_loss(job: Job, candidate: Learned, layout: WiredLayout) -> float:
    """Of the closed form for this `layout`, on the candidate's front end."""
    layout = replace(layout, delay=job.settings.delay or 0)
    if layout.history >= _trial_data(job).typical_steps():
        return np.inf
    return _trial(job, candidate.encoder.front_end.describe, layout)[0]


def first_look(job: Job, layout: WiredLayout) -> Learned:
    """A candidate on the first front end and an excerpt of the data, with nothing solved for."""
    return _blank(job, next(_descriptions(job)), layout)


def scored(job: Job, candidate: AnyCandidate) -> Score:
    """Every candidate of a job answers for the same features: the first front end's strongest."""

    def reference(frames: Index) -> Array:
        first = first_look(job, Chains(orders=(1,), outputs=1))
        front_end, whole = first.encoder.front_end, first.data is job.data
        features = first.features[frames] if whole else front_end(job.data.observations[frames])
        return front_end.strongest(features)

    return job.once(("score", candidate), lambda: Score(candidate, reference))


def _descriptions(job: Job) -> Iterator[Description]:
    """Each is made when it is first asked for, and is the same object on every pass."""

    def made() -> Iterator[Description]:
        if job.front_end is not None:
            yield job.front_end.describe
        elif job.settings.encoder is not None:
            from ccf_agents.model.encoders.own import OwnNetwork

            yield OwnNetwork(job.settings.encoder)
        elif job.data.pictures:
            sample = _trial_data(job).sample()
            yield from blurs(sample[:: max(1, len(sample) // 500)])
        else:
            yield Vector()

    return copy(job.once("descriptions", lambda: tee(made(), 1)[0]))


def _trial_data(job: Job) -> Experience:
    data = job.data
    frames = data.affordable(TRIAL_FRAMES) if data.pictures else len(data.observations)
    return job.once("excerpt", lambda: data.excerpt(frames))


def _blank(job: Job, description: Description, layout: WiredLayout) -> Learned:
    data, state = _trial_data(job), layout.canonical
    frames = min(len(data.training.frames()), data.affordable(3000))
    # The start for angles has a weak ridge, so it needs more frames for each feature.
    most = min(MOST_FEATURES, max(frames // (5 if layout.angles else 2), 8))

    def seen() -> tuple[FrontEnd, NDArray[Any]]:
        job.journal.show("Choosing a front end")
        front_end = job.front_end or FrontEnd.of(description, data.sample(), most)
        return front_end, front_end(data.observations)

    front_end, features = job.once(("front end", description, most), seen)
    return Candidate(
        data,
        (AngleEncoder if layout.angles else LearnedEncoder).blank(front_end),
        features,
        CanonicalDynamics.blank(layout),
        view="state" if state else "position",
        by_size=state and not data.pictures and job.settings.uses("size_weight"),
    )


def _trial(job: Job, description: Description, layout: WiredLayout) -> tuple[float, Learned]:
    def solved(candidate: Learned) -> tuple[Learned, float]:
        if layout.angles:
            return job.once(
                ("angles", description, candidate.layout), lambda: solve_angles(candidate)
            )
        return closed_form(candidate, job.settings).solved(reweightings=0)

    def tried() -> tuple[float, Learned]:
        candidate, lags = _blank(job, description, layout), layout.frames_needed
        if job.settings.delay is None:
            # An input moves an angle linearly, but not its cosine and sine.
            shown = solved(candidate)[0].outputs if layout.angles else candidate.features
            key = "delay", description, lags, layout.angles
            delay = job.once(key, lambda: find_delay(candidate.data, shown, lags))
            candidate = with_layout(candidate, replace(layout, delay=delay))
        return solved(candidate)[1], candidate

    return job.once(("trial", description, layout), tried)


def _all_features(job: Job, front_end: FrontEnd) -> NDArray[Any]:
    observations, blocks = job.data.observations, []

    def block(at: int) -> dict[str, NDArray[Any]]:
        return {"features": front_end(observations[at : at + BLOCK_FRAMES])}

    for at in range(0, len(observations), BLOCK_FRAMES):
        job.journal.show("Reading frames", at, len(observations))
        blocks.append(job.journal.step(partial(block, at))["features"])
    return np.concatenate(blocks)
