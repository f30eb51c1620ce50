"""Cycles of gradient training, each longer than the last, for as long as held-out data gains."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ccf_agents.model.as_written import as_written
from ccf_agents.model.beginning import GOOD_START, solve
from ccf_agents.model.draft import Draft
from ccf_agents.model.encoder import Head, remixed, with_head
from ccf_agents.model.layout import Parameters
from ccf_agents.model.quality import one_step_error
from ccf_agents.model.realization import canonical_gauge, linear_rows
from ccf_agents.model.request import Job
from ccf_agents.model.training import Plan, train

CONVERGED = 3e-4
ENCODER = ("head", "bias")


def refine(start: Draft, loss: float, head: Head, job: Job, attempt: int) -> Draft:
    """A better encoder than the `start`, whose held-out loss is `loss`, with its dynamics."""
    rng, rough = np.random.default_rng([job.request.seed, attempt]), not start.data.pictures
    seed = (job.request.seed, attempt)
    steps = min(800, int(start.data.training.steps.sum()))  # A few pictures are soon learned.
    plan = Plan(ENCODER, 3200, 1e-2, 384, seed) if rough else Plan(ENCODER, steps, 4e-3, 256, seed)
    reach = float(np.clip(3 * np.sqrt(loss), 0.1, 1.0))
    emphasis = start.front_end.strength**0.25
    draft = start.but(encoder=with_head(start.encoder, head, emphasis, reach, rng))
    if not job.settings.uses("closed_form"):
        draft = as_written(draft, replace(plan, steps=_budget(draft, job)), job, rng)
        calibrated = job.settings.uses("calibration") and not job.request.nonlinear
        return gauged(draft, job) if calibrated else draft
    if loss > GOOD_START and (rough or not job.request.nonlinear):
        draft = _relaxed_cycles(draft, loss, plan, job)
        if not job.request.nonlinear:
            return gauged(draft, job)
    draft = gauged(draft, job)
    if job.request.nonlinear:
        draft = draft.with_curve("deep", rng)
    draft = _joint_cycles(draft, replace(plan, steps=1600, rate=4e-3, batch=256), job)
    if not start.layout.lags:
        return draft
    # Without shift rows, a gain that may vary lets the encoder bend. The closed form does not.
    draft, now = solve(draft, job)
    return gauged(draft if now < 0.7 * loss else start, job)


def trained_features(draft: Draft, job: Job, attempt: int) -> Draft:
    """The draft after one more cycle of relaxed training, at its layout's orders."""
    draft, seed = solve(draft, job, reweightings=0)[0], (job.request.seed, attempt)
    if "head0" not in draft.encoder:
        emphasis, rng = np.ones(draft.features.shape[1]), np.random.default_rng(seed)
        draft = draft.but(encoder=with_head(draft.encoder, "kinked", emphasis, 1.0, rng))
    plan = Plan(ENCODER, min(3200, job.settings.max_steps), 1e-2, 384, seed)
    return train(draft.but(dynamics=_free_rows(draft)), plan, job)


def _budget(draft: Draft, job: Job) -> int:
    """Steps on pictures cost more, and start nearer to the answer."""
    return job.settings.max_steps // (4 if draft.data.pictures else 1)


def _cycles(plan: Plan, budget: int) -> Iterator[Plan]:
    while budget > 0:
        yield replace(plan, steps=min(plan.steps, budget), seed=(*plan.seed, budget))
        budget, plan = budget - plan.steps, replace(plan, steps=plan.steps * 3 // 2)


def _relaxed_cycles(draft: Draft, loss: float, plan: Plan, job: Job) -> Draft:
    """Gradient steps shape the hidden layers; the closed form then finds the best last layer.

    Alone, they take very long to grow a chain whose input is weak.
    """
    best, error, pictures = draft, one_step_error(gauged(draft, job)), draft.data.pictures
    if draft.layout.lags:  # There is no k(x) for lags: their coefficients train instead.
        plan = replace(plan, trained=(*ENCODER, "linear", "constant"))
    for number, cycle in enumerate(_cycles(plan, _budget(draft, job))):
        draft = draft.but(dynamics=_free_rows(draft))
        draft, now = solve(train(draft, cycle, job), job)
        before, error = error, one_step_error(gauged(draft, job))
        if error < before:
            best = draft
        patient = number == 0 and not pictures
        if job.request.nonlinear and (number or now < 0.3):
            break
        gaining = error < 0.7 * before or (now < 0.8 * loss and not pictures)
        if now < CONVERGED or not (gaining or patient):
            break
        error, loss = min(error, before), now
    return best


def _joint_cycles(draft: Draft, plan: Plan, job: Job) -> Draft:
    trained = (*ENCODER, "linear", "constant", "curve")
    best, error = draft, np.inf
    if job.request.nonlinear:  # An encoder trained against wrong dynamics would bend to suit them.
        best = draft = refit_curve(draft, job, 800)
        error = one_step_error(draft)
    for cycle in _cycles(replace(plan, trained=trained), job.settings.max_steps // 4):
        draft = train(draft, cycle, job)
        before, error = error, one_step_error(draft)
        if error < before:
            best = draft
        if error < CONVERGED or error > 0.6 * before:
            break
    return best


def gauged(draft: Draft, job: Job) -> Draft:
    """The encoder without its k(x), scaled so that its gain is b̂ again, and linear dynamics."""
    layout, columns = draft.layout, draft.encoder["read"].shape[1]
    if layout.periodic or (layout.lags and layout.outputs != layout.inputs):
        return draft.but(dynamics=linear_rows(draft))
    mix = np.eye(columns, layout.outputs)
    if job.settings.uses("calibration"):
        mix @= np.linalg.pinv(linear_rows(draft)["gain"]) if layout.lags else canonical_gauge(draft)
    draft = draft.but(encoder=remixed(draft.encoder, mix, np.zeros(1)))
    return draft.but(dynamics=linear_rows(draft, np.eye(layout.inputs)))


def refit_curve(draft: Draft, job: Job, steps: int, rate: float = 8e-3) -> Draft:
    """Train nonlinear dynamics alone, with their gain free."""
    trained, steps = ("linear", "constant", "curve", "gain"), min(steps, job.settings.max_steps)
    return train(draft, Plan(trained, steps, rate, 256, (job.request.seed,)), job)


def _free_rows(draft: Draft) -> Parameters:
    """Dynamics with b̂ = 1 to train against: none but the shifts where k(x) does the rest."""
    layout = draft.layout
    if layout.lags:
        return linear_rows(draft, np.eye(layout.inputs))
    return {
        "linear": np.zeros_like(layout.wiring["mask"]),
        "constant": np.zeros((1, layout.inputs)),
        "gain": np.eye(layout.inputs),
    }
