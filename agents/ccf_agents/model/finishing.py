"""From an encoder to a whole model: canonical dynamics, a sensor, and the noise."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ccf_agents.model.calibration import (
    SEARCH_FRAMES,
    Errors,
    free_run_errors,
    held_out_error,
    innovations,
    long_enough,
    maximise_likelihood,
    minimise_simulation_error,
    polish,
    with_sensor,
)
from ccf_agents.model.draft import Draft
from ccf_agents.model.dynamics import Curve
from ccf_agents.model.encoder import remixed
from ccf_agents.model.quality import one_step_error
from ccf_agents.model.realization import impulse_response, linear_rows, realize
from ccf_agents.model.refinement import refit_curve
from ccf_agents.model.relearning import relearned
from ccf_agents.model.request import Job

CLEARLY_LESS = 0.8  # A richer model must bring the held-out error below this share.
AMPLE = 2000  # With fewer held-out transitions, chance is larger and so must the gain be.
EXTRA_LAGS = 2
POLISHES = 8
RELEARNINGS = 4
# Errors of a free run, as shares of the variance.
LOST = 0.3  # Such runs can teach the encoder nothing.
QUIET_PLANT = 0.05  # It rules out much noise in the plant.
GOOD_ENOUGH = 1e-4  # It ends the search for a better structure.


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
    return _unmixed(draft if job.request.nonlinear else _with_better_encoder(draft, job))


def _with_better_encoder(draft: Draft, job: Job) -> Draft:
    """If a linear plant has little noise of its own, its free runs can teach the encoder."""
    if "signals" in draft.encoder or not long_enough(draft):
        return draft
    share = _free_run_share(draft)
    for _ in range(RELEARNINGS if 1e-9 < share < LOST else 0):
        trial = _step(job, maximise_likelihood, relearned(draft))
        before, share = share, _free_run_share(trial)
        # A large error may be the plant's own noise. Only a large gain shows that it was not.
        if not share < (before if before < QUIET_PLANT else before / 2):
            break
        draft = trial
        if share < 10 * GOOD_ENOUGH or share > CLEARLY_LESS * before:
            break
    return draft


def _free_run_share(draft: Draft) -> float:
    """Of the outputs' variance. Undoing their mix first keeps a lost direction from hiding."""
    if draft.layout.outputs == draft.layout.memory:
        draft = _unmixed(draft)
    return _error(draft) / float(np.square(draft.spread()).mean())


def _unmixed(draft: Draft) -> Draft:
    """Outputs that show the whole state are a mix of it, which the sensor has found: undo it."""
    p, outputs = draft.dynamics, draft.layout.outputs
    inverse = np.linalg.pinv(p["C"][:outputs])
    sensor = {
        "C": np.eye(*p["C"].shape),
        "D": p["D"] @ inverse,
        "offset": 0 * p["offset"],
        "noise": p["noise"] @ inverse,
        "floor": inverse.T @ p["floor"] @ inverse,
    }
    encoder = remixed(draft.encoder, inverse, -p["offset"] @ inverse)
    encoder.pop("signals", None)
    return draft.but(encoder=encoder, dynamics=p | sensor)


def _linear_from_positions(draft: Draft, job: Job) -> Draft:
    best = canonical_fit(draft, job)
    for delay in range(draft.layout.delay - 1, -1, -1) if job.settings.delay is None else ():
        # An input that first reaches a velocity looks delayed, but needs no queue.
        sooner = canonical_fit(draft.but(layout=replace(draft.layout, delay=delay)), job)
        if _better(sooner, best, innovations, CLEARLY_LESS**2) is best:
            break
        best = sooner
    best = _settled(_for_simulation(_with_better_encoder(best, job), job), job)
    return _unmixed(best) if best.layout.outputs == best.layout.memory else best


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
    curves: list[Curve | None] = ["cubic", "shallow"] if job.request.nonlinear else [None]
    lags, room = draft.layout.lags, draft.data.typical_steps() // 4
    enough = GOOD_ENOUGH * np.square(draft.spread()).mean()
    clearly = CLEARLY_LESS ** max(1, np.sqrt(AMPLE / draft.data.held_out.steps.sum()))
    curve, best = curves[0], _with_lags(draft, curves[0], lags, job)
    for other in curves[1:]:
        if _error(best) > enough:
            trial = _with_lags(draft, other, lags, job)
            if _error(trial) < clearly * _error(best):
                curve, best = other, trial
    for more in range(lags + 1, min(lags + EXTRA_LAGS * job.request.nonlinear, room) + 1):
        if _error(best) < enough:
            break
        trial = _with_lags(draft, curve, more, job)
        if _error(trial) >= clearly * _error(best):
            break
        best = trial
    best = _settled(best, job)
    for _ in range(POLISHES if draft.data.training.steps.sum() > SEARCH_FRAMES else 0):
        before, best = best, _better(best, _step(job, polish, best), free_run_errors)
        if _error(best) > 0.97 * _error(before):
            break
    return best


def _with_lags(draft: Draft, curve: Curve | None, lags: int, job: Job) -> Draft:
    job.journal.show(f"Trying {lags} lags")
    draft = draft.but(layout=replace(draft.layout, lags=lags))
    draft = draft.but(dynamics=linear_rows(draft))
    if curve is not None:
        draft = draft.with_curve(curve, np.random.default_rng(job.request.seed))
    first = with_sensor(draft)
    # The likelihood cares for single steps, and may well end at a model that diverges.
    likely = _better(first, _step(job, maximise_likelihood, first), free_run_errors)
    return _for_simulation(likely, job)


def _for_simulation(draft: Draft, job: Job, same_row: bool = True) -> Draft:
    """Fit on simulation error, if that helps. Signals may answer the input in their own row."""
    same_row = same_row and "signals" in draft.encoder
    fitted = _step(job, partial(minimise_simulation_error, same_row=same_row), draft)
    return _better(draft, fitted, free_run_errors, 0.95)


def _settled(draft: Draft, job: Job) -> Draft:
    """Drop a same-row input that buys little, and fit the noise to the dynamics as they end up."""
    if draft.dynamics["D"].any():
        without = draft.but(dynamics=draft.dynamics | {"D": 0 * draft.dynamics["D"]})
        without = _for_simulation(without, job, same_row=False)
        draft = _better(without, draft, free_run_errors, CLEARLY_LESS)
    noisy = _step(job, partial(maximise_likelihood, noise_only=True), draft)
    return _better(draft, noisy, innovations)


def _step(job: Job, improve: Callable[[Draft], Draft], draft: Draft) -> Draft:
    if not long_enough(draft):
        return draft
    return draft.but(dynamics=job.journal.step(lambda: improve(draft).dynamics))


def _error(draft: Draft) -> float:
    return held_out_error(draft, free_run_errors)


def _better(old: Draft, new: Draft, errors: Errors, share: float = 1.0) -> Draft:
    return new if held_out_error(new, errors) < share * held_out_error(old, errors) else old
