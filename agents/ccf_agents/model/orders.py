"""order="auto": how long each input's chain is, from held-out data."""

from dataclasses import replace

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.limits import MAX_ORDER
from ccf_agents.model.beginning import GOOD_START, relaxation, solve
from ccf_agents.model.calibration import free_run_errors, held_out_error, with_sensor
from ccf_agents.model.draft import Draft
from ccf_agents.model.finishing import canonical_fit
from ccf_agents.model.outputs import measured_signals
from ccf_agents.model.realization import linear_rows
from ccf_agents.model.refinement import trained_features
from ccf_agents.model.request import Job
from ccf_agents.model.start import RIDGES, robust_loss

Evidence = tuple[tuple[float, ...], ...]

FLOOR = 1e-3  # Smaller errors count as this: all of them say that the order fits.
NEARLY_BEST = 2.0
ROUNDS = 3


def find_orders(draft: Draft, job: Job) -> tuple[tuple[int, ...], Evidence]:
    most = min(job.settings.max_order, MAX_ORDER // draft.layout.inputs)
    orders, errors = (_from_positions if job.request.positions else _from_states)(draft, job, most)
    return orders, tuple(map(tuple, errors.tolist()))


def _from_states(draft: Draft, job: Job, most: int) -> tuple[tuple[int, ...], Array]:
    """Any shorter chain fits too, being the end of the true one. A longer one cannot."""
    inputs, room = draft.layout.inputs, draft.features.shape[1]
    longest = min(most, max(room - inputs + 1, 1))
    errors = _chain_errors(draft, job, longest + 1)
    orders = _before_jump(errors, room)
    if draft.data.pictures or not job.settings.max_steps or _clear(errors, orders):
        return orders, errors
    # The features must be learned first, which takes a guess: that the state fills the vector.
    guess = (int(np.clip(room // inputs, 1, longest)),) * inputs
    for attempt in range(ROUNDS):
        layout = replace(job.request.layout(guess, draft.layout.delay), coupled=True)
        draft = trained_features(draft.but(layout=layout), job, attempt)
        errors = _chain_errors(draft, job, longest + 1)
        guess = _before_jump(errors, room)
        if _clear(errors, guess):
            break
    return guess, errors


def _chain_errors(draft: Draft, job: Job, longest: int) -> Array:
    """(inputs, orders): the worst shift row's error, in units of the input's effect.

    A chain of one has no shift row, and its input row's error stands in.
    """
    problem, inputs = relaxation(draft, job), draft.layout.inputs
    gram = problem.gram(np.ones((len(problem.training), 1)))
    design = np.vstack(list(problem.design(problem.held_out)))
    errors = np.empty((inputs, longest))
    for order in range(1, longest + 1):
        job.journal.show(f"Trying order {order}")
        trials = []
        for ridge in RIDGES[::2]:
            maps = problem.chains(gram, ridge, order)
            moments = np.einsum("ic,ci->i", gram[-inputs:], maps[:, -1]) / gram.diagonal()[-inputs:]
            gains = np.maximum(1 + moments, 1e-6)
            squares = np.tensordot(design, maps[:, : max(order - 1, 1)], 1) ** 2 / gains**2
            trials.append(np.apply_along_axis(robust_loss, 0, squares).max(0))
        errors[:, order - 1] = np.min(trials, axis=0)
    return errors


def _before_jump(errors: Array, room: int) -> tuple[int, ...]:
    """The orders after which the errors grow most, of those whose state fits in `room` features."""
    levels = np.maximum(errors, FLOOR)
    levels[:, 0] = np.minimum(levels[:, 0], GOOD_START)  # Noise in the plant raises only this one.
    jumps = levels[:, 1:] / np.maximum.accumulate(levels, axis=1)[:, :-1]
    orders = jumps.argmax(1) + 1
    while orders.sum() > room and orders.max() > 1:
        jumps[orders.argmax(), orders.max() - 1 :] = 0
        orders = jumps.argmax(1) + 1
    return tuple(orders.tolist())


def _clear(errors: Array, orders: tuple[int, ...]) -> bool:
    pairs = [row[order - 1 : order + 1] for row, order in zip(errors, orders, strict=True)]
    return all(fitting < GOOD_START and beyond > 10 * fitting for fitting, beyond in pairs)


def _from_positions(draft: Draft, job: Job, most: int) -> tuple[tuple[int, ...], Array]:
    """More lags never fit worse, so take the least order whose free run is nearly the best."""
    inputs, delay, errors = draft.layout.inputs, draft.layout.delay, []
    least = -(-draft.layout.outputs // inputs)
    for order in range(1, max(min(most, (draft.data.typical_steps() - delay) // 3), least) + 1):
        job.journal.show(f"Trying order {order}")
        layout = job.request.layout((max(order, least),) * inputs, delay)
        errors.append(_free_run_error(draft.but(layout=layout), job) if order >= least else 1.0)
        if errors[-1] < FLOOR / 10 or (
            len(errors) > 3 and min(errors[:-2]) < NEARLY_BEST * min(errors)
        ):
            break
    good = np.array(errors) <= NEARLY_BEST * max(min(errors), FLOOR / 10)
    return (max(int(good.argmax()) + 1, least),) * inputs, np.tile(errors, (inputs, 1))


def _free_run_error(draft: Draft, job: Job) -> float:
    encoded = measured_signals(draft)
    if encoded is None:
        layout = draft.layout
        if not layout.periodic:
            layout = replace(layout, outputs=layout.inputs, lags=max(layout.orders))
        encoded = solve(draft.but(layout=layout), job, reweightings=0)[0]
    if encoded.layout.periodic:
        encoded = with_sensor(encoded.but(dynamics=linear_rows(encoded)))
        return held_out_error(encoded, free_run_errors)
    variance = float(np.square(encoded.spread()).mean())
    return held_out_error(canonical_fit(encoded, job), free_run_errors) / variance
