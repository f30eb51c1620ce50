"""The order of work: start in closed form, train if that is not enough, calibrate, and judge."""

from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from ccf_agents.model.beginning import GOOD_START, begin, relaxation, solve
from ccf_agents.model.draft import Draft
from ccf_agents.model.encoder import Head
from ccf_agents.model.finishing import CLEARLY_LESS, finish
from ccf_agents.model.layout import Layout
from ccf_agents.model.orders import Evidence, find_orders
from ccf_agents.model.outputs import measured_signals, more_outputs
from ccf_agents.model.quality import Quality, assess, one_step_error
from ccf_agents.model.refinement import gauged, refine
from ccf_agents.model.request import Job
from ccf_agents.model.windows import Experience

FINE_SIGNALS = 0.01  # Signals predicted this well are taken as they are.
FINE_PICTURES = 0.002  # A closed form that predicts this well may need no network.
MUCH_BETTER = 0.25

Judged = tuple[Draft, Quality]


def learn(data: Experience, job: Job) -> Judged:
    draft = begin(data, job)
    evidence: Evidence = ()
    if job.request.orders is None:
        orders, evidence = find_orders(draft, job)
        draft = draft.but(layout=job.request.layout(orders, draft.layout.delay))
    signals = measured_signals(draft)
    if signals is None:
        draft, quality = _with_learned_encoder(draft, job)
    else:
        draft, quality = _signals_or_better(draft, signals, job)
    return draft, replace(quality, order_evidence=evidence)


def _signals_or_better(draft: Draft, signals: Draft, job: Job) -> Judged:
    """Measured signals are the outputs, unless a learned function of them is far more lawful."""
    plain = _judged(signals, job)
    error = plain[1].prediction_error
    if (error is not None and error < FINE_SIGNALS) or draft.layout.outputs != draft.layout.inputs:
        return plain
    learned = _with_learned_encoder(draft, job)
    if error is None:
        return max(plain, learned, key=lambda pair: pair[1].input_share)
    return learned if (learned[1].prediction_error or 0) < MUCH_BETTER * error else plain


def _with_learned_encoder(draft: Draft, job: Job) -> Judged:
    wanted = draft.layout
    if wanted.lags and not wanted.periodic:  # One output for each input has its scale fixed by b̂.
        draft = draft.but(layout=replace(wanted, outputs=wanted.inputs, lags=max(wanted.orders)))
    start, loss = solve(draft, job)

    def untrained() -> Judged:
        return _judged(more_outputs(gauged(start, job), wanted), job)

    if not _needs_training(wanted, loss, job):
        return untrained()
    if job.request.nonlinear or not (draft.data.pictures and job.settings.uses("closed_form")):
        return _trained(start, loss, wanted, job)
    plain = untrained()
    if _miss(plain) < FINE_PICTURES and relaxation(start, job).least_loss() < GOOD_START:
        return plain  # The start lacked data, which a network cannot mend, and calibration has.
    trained = _trained(start, loss, wanted, job)
    return plain if _miss(plain) < CLEARLY_LESS * _miss(trained) else trained


def _miss(judged: Judged) -> float:
    """The prediction error; infinite if there is none, or the fit is doubted."""
    error = judged[1].prediction_error
    return np.inf if error is None or judged[1].problems else error


def _trained(start: Draft, loss: float, wanted: Layout, job: Job) -> Judged:
    results = []
    heads: list[Head] = ["smooth", "kinked"] if start.data.pictures else ["kinked", "smooth"]
    attempts = job.settings.attempts if job.settings.objective == "robust" else 1
    for attempt, head in enumerate(islice(cycle(heads), attempts)):
        refined = refine(start, loss, head, job, attempt)
        judged = _judged(more_outputs(refined, wanted), job)
        results.append((bool(judged[1].problems), one_step_error(refined), judged))
        if not judged[1].problems:
            break
    return min(results, key=lambda result: result[:2])[2]


def _needs_training(layout: Layout, loss: float, job: Job) -> bool:
    if layout.periodic:  # Gradient steps squeeze the circle where it is busiest.
        return False
    if job.request.nonlinear and not layout.lags:
        return True
    return job.settings.max_steps > 0 and (
        loss > GOOD_START or not job.settings.uses("closed_form")
    )


def _judged(draft: Draft, job: Job) -> Judged:
    with np.errstate(over="ignore", invalid="ignore"):
        finished = finish(draft, job)
        return finished, assess(finished, job.request.positions)
