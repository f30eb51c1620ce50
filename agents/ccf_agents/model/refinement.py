"""Gradient training of the encoder together with the dynamics, from the closed-form start."""

import numpy as np

from ccf_agents.model.draft import Draft
from ccf_agents.model.dynamics import new_curve
from ccf_agents.model.encoder import Head, with_head
from ccf_agents.model.realization import linear_rows
from ccf_agents.model.request import Job
from ccf_agents.model.training import Plan, train
from ccf_agents.model.windows import thin


def refine(draft: Draft, job: Job, loss: float, head: Head, attempt: int = 0) -> Draft:
    """Add networks to a start whose held-out loss is `loss`, and train them."""
    settings, layout = job.settings, draft.layout
    rng = np.random.default_rng([job.request.seed, attempt])
    rough = not draft.data.pictures or not settings.uses("start")
    emphasis = draft.strength ** (0.25 if draft.data.pictures else 0.0)
    reach = 0.1 if layout.periodic else float(np.clip(3 * np.sqrt(loss), 0.1, 2.0))
    draft = draft.but(encoder=with_head(draft.encoder, head, emphasis, reach, rng))
    trained = ["head", "bias"]
    if settings.objective != "integrators":
        trained += ["linear", "curve"] + ["constant"] * (settings.objective == "robust")
        trained += ["gain"] * layout.periodic
    if job.request.nonlinear:
        draft = with_deep_curve(draft, rng)
    plan = Plan(
        tuple(trained),
        rate=1.5e-2 if rough else 4e-3,
        batch=512 if rough else 256,
        least_steps=3000 if rough else 1200 if job.request.nonlinear else 600,
        most_steps=settings.max_steps if rough else settings.max_steps // 4,
        seed=(job.request.seed, attempt),
    )
    if job.request.nonlinear:  # A step takes about twice as long.
        plan = Plan(**vars(plan) | {"most_steps": plan.most_steps // 2})
    return train(draft, plan, settings, job.journal)


def with_deep_curve(draft: Draft, rng: np.random.Generator) -> Draft:
    windows = thin(draft.data.training.windows(draft.layout.history + 1), 5000)
    v = np.hstack(draft.transitions(windows)[:2])
    return draft.but(dynamics=draft.dynamics | new_curve(draft.layout, "deep", v, rng))


def refit_curve(draft: Draft, job: Job) -> Draft:
    """Train nonlinear dynamics alone, their gain free: noise has shrunk the encoder's outputs."""
    plan = Plan(
        ("linear", "constant", "curve", "gain"),
        rate=2e-3,
        batch=512,
        least_steps=400,
        most_steps=min(1200, job.settings.max_steps),
        seed=(job.request.seed,),
    )
    return train(draft, plan, job.settings, job.journal)


def with_first_dynamics(draft: Draft, job: Job) -> Draft:
    """Dynamics for the start's encoder, with b̂ = 1 where that is what fixes its scale."""
    layout, inputs = draft.layout, draft.layout.inputs
    anchored = not layout.periodic and len(layout.rows) == inputs
    if job.settings.uses("start") or not anchored:
        return draft.but(dynamics=linear_rows(draft, np.eye(inputs) if anchored else None))
    dynamics = {
        "linear": np.zeros_like(layout.wiring["mask"]),
        "constant": (draft.data.input_origin / draft.data.input_unit)[None],  # Undoes centring.
        "gain": np.eye(inputs),
    }
    if job.settings.objective == "integrators":  # f(x') = f(x) + u, in each input's block.
        shift, place = layout.wiring["shift"].copy(), layout.wiring["place"].copy()
        shift[:, : layout.memory] = np.eye(len(shift), layout.memory)
        place[:, : layout.memory] = np.eye(inputs)[layout.chain_of].T
        dynamics |= {"shift": shift, "place": place}
    nothing = {name: np.zeros_like(value) for name, value in draft.encoder.items()}
    return draft.but(encoder=nothing, dynamics=dynamics)
