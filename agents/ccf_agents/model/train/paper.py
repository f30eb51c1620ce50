"""The paper's objective as it is written, and its baseline of first-order integrators."""

from dataclasses import replace

import numpy as np

from ccf_agents.model.dynamics.canonical import CanonicalDynamics
from ccf_agents.model.dynamics.layouts import WiredLayout, Wiring
from ccf_agents.model.job import Job
from ccf_agents.model.one_step import Learned, with_layout, with_network
from ccf_agents.model.train.plan import NETWORK, Plan
from ccf_agents.model.train.trainer import train


def as_written(
    start: Learned, plan: Plan, job: Job, nonlinear: bool, rng: np.random.Generator
) -> Learned:
    """Train from nothing, in one cycle. The start only tells a drift network its scale."""
    layout, data = start.dynamics.layout, start.data
    encoder = start.encoder.remixed(np.eye(start.encoder.weights.shape[1], layout.outputs))
    candidate = with_layout(start.but(encoder=encoder), layout)
    if nonlinear:
        candidate = with_network(candidate, "deep", rng)
    uncentred = (data.input_origin / data.input_unit)[None]
    dynamics: CanonicalDynamics = replace(candidate.dynamics, constant=uncentred)
    if job.settings.objective == "integrators":
        dynamics = replace(dynamics, wiring=_integrators(layout))
    else:
        plan = replace(plan, trained=(*plan.trained, "dynamics.linear", *NETWORK))
    encoder = replace(encoder, weights=0 * encoder.weights, bias=0 * encoder.bias)
    return train(candidate.but(encoder=encoder, dynamics=dynamics), plan, job)


def _integrators(layout: WiredLayout) -> Wiring:
    """f(x') = f(x) + u, in each input's block of latents."""
    wiring = layout.wiring()
    wiring.shift[:, : layout.memory] = np.eye(len(wiring.shift), layout.memory)
    wiring.place[:, : layout.memory] = np.repeat(np.eye(layout.inputs), layout.orders, axis=1)
    return wiring
