"""The paper's objective as it is written, and its baseline of first-order integrators."""

from dataclasses import replace

import numpy as np

from ccf_agents.model.draft import Draft
from ccf_agents.model.encoder import remixed
from ccf_agents.model.layout import Layout, Parameters
from ccf_agents.model.request import Job
from ccf_agents.model.training import Plan, train


def as_written(draft: Draft, plan: Plan, job: Job, rng: np.random.Generator) -> Draft:
    """Train from nothing, in one cycle. The start only tells a dynamics network its scale."""
    layout, data = draft.layout, draft.data
    without_k = np.eye(draft.encoder["read"].shape[1], layout.outputs)
    draft = draft.but(encoder=remixed(draft.encoder, without_k, np.zeros(1)))
    if job.request.nonlinear:
        draft = draft.with_curve("deep", rng)
    encoder = draft.encoder | {name: 0 * draft.encoder[name] for name in ("read", "bias")}
    dynamics = draft.dynamics | {
        "linear": np.zeros_like(layout.wiring["mask"]),
        "constant": (data.input_origin / data.input_unit)[None],  # Undoes the inputs' centring.
        "gain": np.eye(layout.inputs),
    }
    if job.settings.objective == "integrators":
        dynamics |= _integrators(layout)
    else:
        plan = replace(plan, trained=(*plan.trained, "linear", "curve"))
    return train(draft.but(encoder=encoder, dynamics=dynamics), plan, job)


def _integrators(layout: Layout) -> Parameters:
    """Wiring for f(x') = f(x) + u, in each input's block of latents."""
    shift, place = layout.wiring["shift"].copy(), layout.wiring["place"].copy()
    shift[:, : layout.memory] = np.eye(len(shift), layout.memory)
    place[:, : layout.memory] = np.eye(layout.inputs)[layout.chain_of].T
    return {"shift": shift, "place": place}
