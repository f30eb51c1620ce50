"""order="auto": how long each input's chain is, from held-out data."""

from collections.abc import Callable

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.core.regression import robust_loss
from ccf_agents.limits import MAX_ORDER
from ccf_agents.model.candidate import AnyCandidate, Evidence
from ccf_agents.model.initialize.closed_form import GOOD_START, RIDGES, ChainForm
from ccf_agents.model.job import Job
from ccf_agents.model.one_step import Learned
from ccf_agents.model.score import free_run_error

FLOOR = 1e-3  # Smaller errors count as this: all of them say that the order fits.
NEARLY_BEST = 2.0

Orders = tuple[int, ...]


def longest_order(job: Job) -> int:
    return min(job.settings.max_order, MAX_ORDER // job.request.inputs)


def chain_orders(candidate: Learned, job: Job) -> tuple[Orders, Evidence]:
    """Any shorter chain fits too, being the end of the true one. A longer one cannot."""
    room = candidate.features.shape[1]
    longest = min(longest_order(job), max(room - job.request.inputs + 1, 1))
    errors = _chain_errors(candidate, job, longest + 1)
    return before_jump(errors, room), tuple(map(tuple, errors.tolist()))


def clear_jump(orders: Orders, evidence: Evidence) -> bool:
    pairs = [row[order - 1 : order + 1] for row, order in zip(evidence, orders, strict=True)]
    return all(fitting < GOOD_START and beyond > 10 * fitting for fitting, beyond in pairs)


def _chain_errors(candidate: Learned, job: Job, longest: int) -> Array:
    """(inputs, orders): the worst shift row's error, in units of the input's effect.

    A chain of one has no shift row, and its input row's error stands in. Once every chain has
    clearly broken, longer ones are not tried.
    """
    problem, inputs = ChainForm(candidate, job.settings), candidate.layout.inputs
    gram, design = problem.gram(), np.vstack(list(problem.design(problem.held_out)))
    errors = np.empty((inputs, 0))
    for order in range(1, longest + 1):
        job.journal.show(f"Trying order {order}")
        trials = []
        for ridge in RIDGES[::2]:
            maps = problem.chains(gram, ridge, order)
            moments = np.einsum("ic,ci->i", gram[-inputs:], maps[:, -1]) / gram.diagonal()[-inputs:]
            gains = np.maximum(1 + moments, 1e-6)
            squares = np.tensordot(design, maps[:, : max(order - 1, 1)], 1) ** 2 / gains**2
            trials.append(np.apply_along_axis(robust_loss, 0, squares).max(0))
        errors = np.column_stack([errors, np.min(trials, axis=0)])
        best = np.maximum(errors.min(1), FLOOR)
        if order > 1 and (errors[:, -1] > np.maximum(30 * best, GOOD_START)).all():
            break
    return errors


def before_jump(errors: Array, room: int) -> Orders:
    """The orders after which the errors grow most, of those whose state fits in `room` features."""
    levels = np.maximum(errors, FLOOR)
    levels[:, 0] = np.minimum(levels[:, 0], GOOD_START)  # Noise in the plant raises only this one.
    jumps = levels[:, 1:] / np.maximum.accumulate(levels, axis=1)[:, :-1]
    orders = jumps.argmax(1) + 1
    while orders.sum() > room and orders.max() > 1:
        jumps[orders.argmax(), orders.max() - 1 :] = 0
        orders = jumps.argmax(1) + 1
    return tuple(orders.tolist())


def lag_orders(
    job: Job, quick_fit: Callable[[Orders], AnyCandidate], least: int, delay: int
) -> tuple[Orders, Evidence]:
    """More lags never fit worse, so take the least order whose free run is nearly the best."""
    inputs, errors = job.request.inputs, [1.0] * (least - 1)
    most = min(longest_order(job), (job.data.typical_steps() - delay) // 2)
    for order in range(least, max(most, least) + 1):
        job.journal.show(f"Trying order {order}")
        errors.append(free_run_error(quick_fit((order,) * inputs)))
        stalled = len(errors) > 3 and min(errors[:-2]) < NEARLY_BEST * min(errors)
        if stalled or errors[-1] < FLOOR / 10:
            break
    good = np.array(errors) <= NEARLY_BEST * max(min(errors), FLOOR / 10)
    return (max(int(good.argmax()) + 1, least),) * inputs, (tuple(errors),) * inputs
