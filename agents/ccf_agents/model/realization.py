"""Linear models by regression on the encoder's outputs, and their canonical form."""

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.model.draft import Draft
from ccf_agents.model.layout import Layout, Parameters
from ccf_agents.model.windows import Index, thin

MOST_TRANSITIONS = 200_000


def regress(columns: Array, targets: Array, weights: Array | float = 1.0) -> tuple[Array, Array]:
    """targets ≈ columns @ slopes + intercept."""
    spread = columns.std(0) + 1e-300
    design = np.column_stack([(columns - columns.mean(0)) / spread, np.ones(len(columns))])
    solution = np.linalg.lstsq(design * weights, targets * weights, rcond=1e-9)[0]
    slopes = solution[:-1] / spread[:, None]
    return slopes, solution[-1:] - columns.mean(0) @ slopes


def _training_windows(draft: Draft) -> tuple[Index, Array]:
    """Windows of one transition, with weights that do not look at its outcome."""
    windows = thin(draft.data.training.windows(draft.layout.history + 1), MOST_TRANSITIONS)
    return windows, np.minimum(draft.weights(windows[:, :-1]), 1)


def linear_rows(draft: Draft, gain: Array | None = None) -> Parameters:
    """The free rows by least squares. The gain is estimated unless it is given."""
    wiring, (windows, weights) = draft.layout.wiring, _training_windows(draft)
    latent, inputs, following = draft.transitions(windows)
    v = np.hstack([latent, inputs])
    seen, applied = v @ wiring["select"], v @ wiring["applied"]
    targets = (following - (v @ wiring["shift"])[:, : following.shape[1]])[:, draft.layout.rows]
    if gain is None:
        gain = regress(np.hstack([applied, seen]), targets, weights)[0][: draft.layout.inputs]
    targets = targets - applied @ gain
    rows = [
        regress(seen * allowed, target[:, None], weights)
        for allowed, target in zip(wiring["mask"].T, targets.T, strict=True)
    ]
    linear, constant = (np.hstack(parts) for parts in zip(*rows, strict=True))
    return {"linear": linear, "constant": constant, "gain": gain}


def canonical_basis(A: Array, B: Array, orders: tuple[int, ...]) -> Array:
    """T such that z = T x is in Luenberger's form with these orders and unit gains."""
    powers = [np.linalg.matrix_power(A, k) for k in range(max(orders))]
    reach = np.column_stack([powers[k] @ B[:, i] for i, n in enumerate(orders) for k in range(n)])
    heads = np.linalg.pinv(reach, rcond=1e-12)[np.cumsum(orders) - 1]
    return np.array([heads[i] @ powers[k] for i, n in enumerate(orders) for k in range(n)])


def canonical_gauge(draft: Draft) -> Array:
    """The mix of a full-state encoder's outputs that makes their regression canonical.

    Noise shrinks each chain of the objective's minimiser by var(bu) / (var(bu) + σ²), and mixes
    a little. Neither changes the span of the outputs, so this undoes both.
    """
    layout, (windows, weights) = draft.layout, _training_windows(draft)
    latent, inputs, following = draft.transitions(windows)
    applied = np.hstack([latent, inputs]) @ layout.wiring["applied"]
    slopes = regress(np.hstack([latent[:, : layout.memory], applied]), following, weights)[0].T
    return canonical_basis(slopes[:, : layout.memory], slopes[:, layout.memory :], layout.orders).T


def impulse_response(layout: Layout, p: Parameters, steps: int) -> Array:
    """(steps, outputs, inputs): the outputs 1, 2, ... steps after a unit input."""
    w = layout.wiring
    transition = w["shift"] + (w["select"] @ p["linear"] + w["applied"] @ p["gain"]) @ w["place"]
    responses = [transition[layout.size :]]
    for _ in range(steps - 1):
        responses.append(responses[-1] @ transition[: layout.size])
    return np.array(responses)[..., : layout.outputs].transpose(0, 2, 1)


def realize(response: Array, orders: tuple[int, ...]) -> tuple[Array, Array]:
    """The canonical (A, C) of these orders, with unit gains, nearest to an impulse response.

    Ho and Kalman's method: factor the response's Hankel matrix at rank sum(orders).
    """
    size, (steps, outputs, inputs) = sum(orders), response.shape
    half = steps // 2
    hankel = np.block([[response[i + j] for j in range(half)] for i in range(half + 1)])
    left, values, right = np.linalg.svd(hankel[:-outputs])
    root = np.sqrt(values[:size] + 1e-12 * values[0] + 1e-300)
    A = (left[:, :size] / root).T @ hankel[outputs:] @ (right[:size].T / root)
    B, C = root[:, None] * right[:size, :inputs], left[:outputs, :size] * root
    basis = canonical_basis(A, B, orders)
    inverse = np.linalg.pinv(basis, rcond=1e-12)
    return basis @ A @ inverse, C @ inverse
