"""From an encoder to a whole model: canonical dynamics, a sensor, and the noise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ccf_agents.model.calibration import (
    Errors,
    free_run_errors,
    held_out_error,
    innovations,
    long_enough,
    maximise_likelihood,
    minimise_simulation_error,
    with_sensor,
)
from ccf_agents.model.draft import Draft
from ccf_agents.model.dynamics import Curve, new_curve
from ccf_agents.model.encoder import remixed
from ccf_agents.model.quality import one_step_error
from ccf_agents.model.realization import impulse_response, linear_rows, realize
from ccf_agents.model.refinement import refit_curve
from ccf_agents.model.request import Job
from ccf_agents.model.windows import thin

CLEARLY_LESS = 0.8  # A richer model must bring the held-out error below this share.
EXTRA_LAGS = 2


def finish(draft: Draft, job: Job) -> Draft:
    job.journal.show("Calibrating")
    if not draft.layout.lags:
        return _full_state(draft, job) if job.settings.uses("calibration") else with_sensor(draft)
    if job.request.nonlinear or draft.layout.periodic:
        return _lagged(draft, job)
    return _linear_from_positions(draft, job)


def _full_state(draft: Draft, job: Job) -> Draft:
    if job.request.nonlinear:  # Noise has shrunk the latents, which a free gain allows for.
        draft = min(draft, refit_curve(draft, job, 1200, 3e-3), key=one_step_error)
    draft = with_sensor(draft)
    if not long_enough(draft):
        return draft
    draft = _better(draft, _step(job, maximise_likelihood, draft), innovations)
    # The sensor found what mix of the state the outputs are: undo it.
    p, outputs = draft.dynamics, draft.layout.outputs
    inverse = np.linalg.pinv(p["C"][:outputs])
    sensor = {
        "C": np.eye(*p["C"].shape),
        "offset": 0 * p["offset"],
        "noise": p["noise"] @ inverse,
        "floor": inverse.T @ p["floor"] @ inverse,
    }
    encoder = remixed(draft.encoder, inverse, -p["offset"] @ inverse)
    return draft.but(encoder=encoder, dynamics=p | sensor)


def _linear_from_positions(draft: Draft, job: Job) -> Draft:
    best = canonical_fit(draft, job)
    for delay in range(draft.layout.delay - 1, -1, -1) if job.settings.delay is None else ():
        # An input that first reaches a velocity looks delayed, but needs no queue.
        sooner = canonical_fit(draft.but(layout=replace(draft.layout, delay=delay)), job)
        if _error(best) < CLEARLY_LESS**2 * _error(sooner):
            break
        best = sooner
    return _for_simulation(best, job)


def canonical_fit(draft: Draft, job: Job) -> Draft:
    """Realise the outputs' impulse response in canonical form, with no poles for the lags."""
    return _step(job, maximise_likelihood, _realized(draft))


def _realized(draft: Draft) -> Draft:
    layout = draft.layout
    # More lags than the order absorb the encoder's errors, which would bias the response.
    room = (draft.data.typical_steps() - layout.delay) // 3
    long = replace(layout, lags=max(layout.lags, min(3 * layout.lags, room)))
    rows = linear_rows(draft.but(layout=long))
    response = impulse_response(long, rows, layout.delay + 4 * sum(layout.orders) + 8)
    A, C = realize(response[layout.delay :], layout.orders)
    chains = replace(layout, lags=0)
    dynamics = {
        "linear": A[chains.rows].T * chains.wiring["mask"],
        "constant": np.zeros((1, layout.inputs)),
        "gain": np.eye(layout.inputs),
    }
    sensor = np.eye(chains.size, chains.memory) @ C.T
    return with_sensor(draft.but(layout=chains, dynamics=dynamics), sensor)


def _lagged(draft: Draft, job: Job) -> Draft:
    """Search the kind of network and the lags, each kept only if held-out data is clear."""

    def fitted(curve: Curve | None, lags: int) -> Draft:
        job.journal.show(f"Trying {lags} lags")
        layout = replace(draft.layout, lags=lags)
        trial = draft.but(layout=layout)
        dynamics = linear_rows(trial)
        if curve is not None:
            windows = thin(draft.data.training.windows(layout.history + 1), 5000)
            v = np.hstack(trial.transitions(windows)[:2])
            dynamics |= new_curve(layout, curve, v, np.random.default_rng(job.request.seed))
        trial = _step(job, maximise_likelihood, with_sensor(trial.but(dynamics=dynamics)))
        return _for_simulation(trial, job)

    curves: list[Curve | None] = ["cubic", "shallow"] if job.request.nonlinear else [None]
    lags = draft.layout.lags
    trials = [fitted(curve, lags) for curve in curves]
    chosen = len(trials) - 1 if _error(trials[-1]) < CLEARLY_LESS * _error(trials[0]) else 0
    best, room = trials[chosen], draft.data.typical_steps() // 4
    for more in range(lags + 1, min(lags + EXTRA_LAGS * job.request.nonlinear, room) + 1):
        longer = fitted(curves[chosen], more)
        if _error(longer) >= CLEARLY_LESS * _error(best):
            break
        best = longer
    return best


def _for_simulation(draft: Draft, job: Job) -> Draft:
    """Fit on simulation error, and let signals answer the input in their own row, if they help."""
    best = _better(draft, _step(job, minimise_simulation_error, draft), free_run_errors, 0.95)
    if draft.data.pictures:  # A picture is taken before the input is chosen.
        return best
    direct = _step(job, lambda trial: minimise_simulation_error(trial, same_row=True), best)
    return _better(best, direct, free_run_errors, CLEARLY_LESS)


def _step(job: Job, improve: Callable[[Draft], Draft], draft: Draft) -> Draft:
    if not long_enough(draft):
        return draft
    return draft.but(dynamics=job.journal.step(lambda: improve(draft).dynamics))


def _error(draft: Draft) -> float:
    return held_out_error(draft, free_run_errors)


def _better(old: Draft, new: Draft, errors: Errors, share: float = 1.0) -> Draft:
    return new if held_out_error(new, errors) < share * held_out_error(old, errors) else old
