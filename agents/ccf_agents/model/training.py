"""One cycle of gradient descent on the objective: warm up, hold the rate, and cool to zero."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ccf_agents.model.draft import Draft
from ccf_agents.model.layout import Parameters
from ccf_agents.model.objective import Batch, Objective
from ccf_agents.model.own_encoder import OwnEncoder
from ccf_agents.model.request import Job
from ccf_agents.model.soap import Soap
from ccf_agents.model.start import SHIFT_WEIGHT
from ccf_agents.model.windows import Index

ROUND = 400  # Steps between checkpoints.
WARM_UP = 50


@dataclass(frozen=True)
class Plan:
    trained: tuple[str, ...]
    """Parameters whose names start with one of these are trained."""
    steps: int
    rate: float
    batch: int
    seed: tuple[int, ...]


def train(draft: Draft, plan: Plan, job: Job) -> Draft:
    trainer = Trainer(draft, plan, job)
    for done in range(0, plan.steps, ROUND):
        job.journal.show("Training", done, plan.steps)
        trainer.restore(job.journal.step(partial(trainer.round, done)))
    return trainer.finished()


class Trainer:
    def __init__(self, draft: Draft, plan: Plan, job: Job) -> None:
        self._draft, self._plan, self._settings = draft, plan, job.settings
        given = draft.layout.wiring | draft.encoder | draft.dynamics
        self._p = {name: self._tensor(value).clone() for name, value in given.items()}
        self._weights = {
            name: value.requires_grad_()
            for name, value in self._p.items()
            if name.startswith(plan.trained)
        }
        self._encoding = bool(self._weights.keys() & draft.encoder.keys())
        self._own: OwnEncoder | None = None
        own = draft.front_end.embedding
        if self._encoding and own is not None and own.trainable:
            self._own = own.copy(job.settings.device)
            self._weights |= self._own.trainable
            self._p |= {
                f"front.{k}": self._tensor(v) for k, v in draft.front_end.parameters.items()
            }
        self._objective = Objective(draft.layout, self._encoding)
        self._optimiser = Soap(self._weights, rotate=job.settings.uses("soap"))
        self._features = self._tensor(draft.features if self._encoding else draft.outputs)
        self._inputs = self._tensor(draft.data.inputs)
        self._windows = draft.data.training.windows(draft.layout.history + 1)
        known = self._windows if self._encoding else self._windows[:, :-1]
        self._sizes = draft.weights(known)
        rows = np.full(
            draft.layout.outputs, SHIFT_WEIGHT if job.settings.uses("shift_weight") else 1
        )
        rows[draft.layout.rows] = 1
        self._row_weights = self._tensor(rows)

    def round(self, done: int) -> Parameters:
        """Take the next `ROUND` steps, and return all that later ones depend on."""
        plan, weights = self._plan, list(self._weights.values())
        rng = np.random.default_rng([*plan.seed, done])
        for count in range(done + 1, min(done + ROUND, plan.steps) + 1):
            left = 2 * (plan.steps - count + 1) / plan.steps
            squares, penalty = self._objective(self._p, self._batch(rng))
            sizes = squares @ self._row_weights
            if left < 0.8 and self._settings.uses("unsquared"):
                sizes = (sizes + 1e-8).sqrt()
            loss = sizes.mean() + penalty
            gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
            self._optimiser.step(gradients, plan.rate * min(1, count / WARM_UP, left), count)
        tensors = self._optimiser.state | self._weights
        return {name: value.detach().cpu().numpy().copy() for name, value in tensors.items()}

    def restore(self, state: Parameters) -> None:
        for name, value in (self._optimiser.state | self._weights).items():
            value.detach().copy_(self._tensor(state[name]))

    def finished(self) -> Draft:
        def taken(old: Parameters) -> Parameters:
            changed = old.keys() & self._weights.keys()
            return old | {name: self._p[name].detach().cpu().double().numpy() for name in changed}

        draft = self._draft.but(dynamics=taken(self._draft.dynamics))
        if self._own is not None:
            front_end = draft.front_end.through(self._own.copy("cpu"))
            draft = draft.but(front_end=front_end, features=front_end(draft.data.observations))
        return draft.but(encoder=taken(draft.encoder)) if self._encoding else draft

    def _batch(self, rng: np.random.Generator) -> Batch:
        count = self._plan.batch // (8 if self._own else 1)
        picks = rng.integers(len(self._windows), size=count)
        windows = self._windows[picks]
        frames = torch.as_tensor(windows.ravel(), device=self._settings.device)
        features, inputs = self._looked_up(windows, frames), self._inputs.index_select(0, frames)
        shape = (*windows.shape, -1)
        return Batch(features.view(shape), inputs.view(shape), self._tensor(self._sizes[picks]))

    def _looked_up(self, windows: Index, frames: Tensor) -> Tensor:
        if self._own is None:
            return self._features.index_select(0, frames)
        described = self._own.forward(self._draft.data.observations[windows.ravel()])
        mean, unit, basis = (self._p[f"front.{name}"] for name in ("mean", "unit", "basis"))
        return (described - mean) / unit @ basis

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._settings.device)
