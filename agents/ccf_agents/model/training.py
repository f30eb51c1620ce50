"""Gradient descent on the objective: at a constant rate while it helps, then down to zero."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ccf_agents.model.draft import Draft
from ccf_agents.model.dynamics import curve_inputs
from ccf_agents.model.journal import Journal
from ccf_agents.model.layout import Parameters
from ccf_agents.model.objective import Batch, Fit, Objective
from ccf_agents.model.settings import FitSettings
from ccf_agents.model.soap import Soap
from ccf_agents.model.windows import Index, thin

ROUND = 200
SHIFT_WEIGHTS = (3.0, 30.0)
JUDGED_SHIFT_WEIGHT = 10.0


@dataclass(frozen=True)
class Plan:
    trained: tuple[str, ...]
    """Parameters whose names start with one of these are trained."""
    rate: float
    batch: int
    least_steps: int
    most_steps: int
    horizon: int = 1
    seed: tuple[int, ...] = (0,)


def train(draft: Draft, plan: Plan, settings: FitSettings, journal: Journal) -> Draft:
    """The draft with the parameters that did best on held-out data."""
    trainer = Trainer(draft, plan, settings)
    best, losses = trainer.snapshot(), []
    most = max(1, round(plan.most_steps / ROUND))
    cooling_from, rounds = most, most
    while len(losses) < rounds:
        done = len(losses)
        if cooling_from == most and (done >= 0.7 * most or _stalled(losses, plan)):
            cooling_from, rounds = done, min(most, done + max(2, round(0.45 * done)))
        journal.show("Training", done, rounds)
        state = journal.step(partial(trainer.round, done, cooling_from, rounds))
        trainer.restore(state)
        losses.append(float(state["loss"]))
        if not best["loss"] <= state["loss"]:
            best = state
    return trainer.finished(best)


def _stalled(losses: list[float], plan: Plan) -> bool:
    """Whether the last third of the rounds gained little of what was left to gain."""
    recent = max(2, len(losses) // 3)
    if len(losses) * ROUND < plan.least_steps or len(losses) <= recent:
        return False
    before, now = min(losses[:-recent]), min(losses[-recent:])
    # Near 1 the loss is mostly noise or a slow beginning, and small gains matter.
    return now < 1e-4 or now > before * (1 - max(0.002, 0.2 * (1 - now) ** 4 * (now < 1)))


class Trainer:
    def __init__(self, draft: Draft, plan: Plan, settings: FitSettings) -> None:
        self._draft, self._plan, self._settings = draft, plan, settings
        layout = draft.layout
        given = layout.wiring | draft.encoder | draft.dynamics
        self._p = {name: self._tensor(value).clone() for name, value in given.items()}
        self._weights = {
            name: value.requires_grad_()
            for name, value in self._p.items()
            if name.startswith(plan.trained)
        }
        self._objective = Objective(layout, bool(self._weights.keys() & draft.encoder.keys()))
        self._optimiser = Soap(self._weights, rotate=settings.uses("soap"))
        self._features = self._tensor(
            draft.features if self._objective.encoder_trains else draft.outputs
        )
        self._inputs = self._tensor(draft.data.inputs)
        steps = layout.history + plan.horizon
        self._training = self._indexed(draft.data.training.windows(steps))
        self._held_out = self._indexed(thin(draft.data.held_out.windows(steps), 5000))
        self._shifted = torch.ones(layout.outputs, dtype=torch.bool, device=settings.device)
        self._shifted[layout.rows.tolist()] = False
        self._shift_weight = SHIFT_WEIGHTS[1] if settings.uses("shift_weight") else 1.0

    def round(self, number: int, cooling_from: int, rounds: int) -> Parameters:
        """Take `ROUND` steps. Judge their average weights, which are steadier than the last."""
        rng = np.random.default_rng([*self._plan.seed, number])
        picks = rng.integers(len(self._training[0]), size=(ROUND, self._plan.batch))
        row_weights = torch.where(self._shifted, self._shift_weight, 1.0)
        cooling, weights = number >= cooling_from, list(self._weights.values())
        average = {name: torch.zeros_like(value) for name, value in self._p.items()}
        for step, rows in enumerate(torch.as_tensor(picks, device=self._settings.device)):
            count = number * ROUND + step + 1
            left = (rounds * ROUND - count + 1) / (max(rounds - cooling_from, 1) * ROUND)
            fit = self._objective(self._p, self._batch(*self._training, rows))
            sizes = fit.squares @ row_weights
            if cooling and self._settings.uses("unsquared"):
                sizes = (sizes + 1e-8).sqrt()
            gradients = torch.autograd.grad(sizes.mean() + fit.penalty, weights)
            self._optimiser.step(gradients, self._plan.rate * min(1, count / 50, left), count)
            if step % 10 == 9:
                self._follow_scale(fit, 0.0 if cooling else 0.05)
                for name, value in average.items():
                    value.lerp_(self._p[name].detach(), 10 / (step + 1))
        return self.snapshot(None if number == rounds - 1 else average)

    def snapshot(self, judged: Parameters | None = None) -> Parameters:
        """All that the next round needs, with the held-out loss of the parameters `judged`."""
        judged = judged or self._p
        with torch.no_grad():
            squares = self._objective(judged, self._batch(*self._held_out)).squares
        weighted = self._settings.uses("shift_weight")
        sizes = squares @ torch.where(self._shifted, JUDGED_SHIFT_WEIGHT if weighted else 1.0, 1.0)
        loss = float(sizes.mean()) / len(self._draft.layout.rows)
        if weighted and self._shifted.any():
            # As in weighted least squares: rows count by how exactly they can hold.
            ratio = squares[:, ~self._shifted].mean() / (squares[:, self._shifted].mean() + 1e-30)
            self._shift_weight = float(ratio.nan_to_num(1.0).clamp(*SHIFT_WEIGHTS))
        moving = [*self._weights, *self._p.keys() & {"centre", "spread", "reach"}]
        tensors = self._optimiser.state | {name: self._p[name] for name in moving}
        tensors |= {f"judged.{name}": judged[name] for name in moving}
        arrays = {name: value.detach().cpu().numpy().copy() for name, value in tensors.items()}
        return arrays | {"loss": np.nan_to_num(loss, nan=np.inf), "weight": self._shift_weight}

    def restore(self, state: Parameters) -> None:
        self._shift_weight = float(state["weight"])
        for name, value in (self._optimiser.state | self._p).items():
            if name in state:
                value.detach().copy_(self._tensor(state[name]))

    def finished(self, state: Parameters) -> Draft:
        def taken(old: Parameters) -> Parameters:
            return {n: np.asarray(state.get(f"judged.{n}", v), np.float64) for n, v in old.items()}

        draft = self._draft
        encoder = taken(draft.encoder) if self._objective.encoder_trains else draft.encoder
        return draft.but(encoder=encoder, dynamics=taken(draft.dynamics))

    def _follow_scale(self, fit: Fit, rate: float) -> None:
        """Keep the dynamics network's inputs standardised while the latents grow."""
        if "curve0" in self._weights and self._objective.encoder_trains and not self._draft.layout.lags:
            with torch.no_grad():
                seen = curve_inputs(self._p, fit.first, torch)
                self._p["centre"].lerp_(seen.mean(0, keepdim=True), rate)
                self._p["spread"].lerp_(1.25 * (seen - self._p["centre"]).abs().mean(0), rate)
                self._p["reach"].copy_(0.3 * self._p["spread"][:, self._draft.layout.rows])

    def _indexed(self, windows: Index) -> tuple[Tensor, Tensor]:
        weights = np.ones((len(windows), 1))
        if self._settings.uses("size_weight"):
            known = windows if self._objective.encoder_trains else windows[:, : -self._plan.horizon]
            weights = self._draft.weights(known)
        return torch.as_tensor(windows, device=self._settings.device), self._tensor(weights)

    def _batch(self, windows: Tensor, weights: Tensor, rows: Tensor | None = None) -> Batch:
        if rows is not None:
            windows, weights = windows.index_select(0, rows), weights.index_select(0, rows)
        frames, shape = windows.flatten(), (*windows.shape, -1)
        features, inputs = (
            each.index_select(0, frames).view(shape) for each in (self._features, self._inputs)
        )
        return Batch(features, inputs, weights)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._settings.device)
