"""The arguments of `fit`, checked against each other and against the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ccf_agents.data.rollouts import Rollouts
from ccf_agents.limits import MAX_ORDER, MAX_SEED, check_count
from ccf_agents.model.journal import Journal
from ccf_agents.model.layout import Layout
from ccf_agents.model.settings import FitSettings, check_choice

FEWEST_TRANSITIONS = 40


@dataclass(frozen=True)
class Request:
    inputs: int
    orders: tuple[int, ...] | None
    """None if they are to be found."""
    coupled: bool
    nonlinear: bool
    positions: bool
    periodic: bool
    seed: int
    settings: FitSettings

    @classmethod
    def checked(
        cls,
        rollouts: Any,
        order: Any,
        dynamics: Any,
        view: Any,
        periodic: Any,
        seed: Any,
        settings: Any,
    ) -> "Request":
        if not isinstance(rollouts, Rollouts):
            raise TypeError(
                f"rollouts must be Rollouts, not {type(rollouts).__name__}; make them with "
                "collect, Rollouts.from_arrays or Rollouts.load"
            )
        if not isinstance(settings, FitSettings):
            raise TypeError(f"settings must be a FitSettings, not {settings!r:.60}")
        if not isinstance(periodic, bool | np.bool_):
            raise TypeError(f"periodic must be True or False, not {periodic!r}")
        check_choice("dynamics", dynamics, ("linear", "nonlinear"))
        check_choice("view", view, ("state", "position"))
        positions, inputs = view == "position", rollouts.actions.shape[1]
        if not positions and (periodic or settings.outputs):
            raise ValueError('periodic=True and `outputs` need view="position", not "state"')
        if settings.objective == "integrators" and (positions or dynamics != "linear"):
            raise ValueError('objective="integrators" needs view="state" and dynamics="linear"')
        orders, coupled = _orders(order, inputs)
        seed = check_count("seed", seed, MAX_SEED, minimum=0)
        _check_excitation(rollouts)
        nonlinear = dynamics == "nonlinear"
        return cls(inputs, orders, coupled, nonlinear, positions, bool(periodic), seed, settings)

    def layout(self, orders: tuple[int, ...], delay: int = 0) -> Layout:
        coupled = self.coupled and len(set(orders)) == 1
        if not self.positions:
            return Layout(orders, sum(orders), 0, delay, coupled)
        outputs = self.settings.outputs or self.inputs
        if outputs > sum(orders):
            raise ValueError(f"outputs={outputs} is more than the sum of the orders {orders}")
        lags = max(orders) if outputs == self.inputs else -(-sum(orders) // outputs)
        return Layout(orders, outputs, lags, delay, coupled, self.periodic)


@dataclass(frozen=True, eq=False)
class Job:
    """A request while it is worked on."""

    request: Request
    journal: Journal

    @property
    def settings(self) -> FitSettings:
        return self.request.settings


def _orders(order: Any, inputs: int) -> tuple[tuple[int, ...] | None, bool]:
    """The chains' orders, and whether they may be coupled."""
    if isinstance(order, str):
        if order != "auto":
            raise ValueError(
                f'order must be a whole number, one per input, or "auto", not {order!r}'
            )
        return None, True
    coupled = not (isinstance(order, Sequence) or np.ndim(order) == 1)
    orders = tuple(
        check_count("order", n, MAX_ORDER) for n in ([order] * inputs if coupled else order)
    )
    if len(orders) != inputs:
        raise ValueError(
            f"order={order} has {len(orders)} entries; it needs one per input: {inputs}"
        )
    check_count("the sum of the orders", sum(orders), MAX_ORDER)
    return orders, coupled


def _check_excitation(rollouts: Rollouts) -> None:
    if rollouts.transitions < FEWEST_TRANSITIONS:
        raise ValueError(
            f"{rollouts.transitions} transitions are too few to fit and to check a model; "
            f"at least {FEWEST_TRANSITIONS} are needed"
        )
    actions = rollouts.actions
    names = rollouts.input_names or range(actions.shape[1])
    for name, values in zip(names, actions.T, strict=True):
        if np.ptp(values) <= 1e-9 * np.abs(values).max():
            what = f"constant (always {values[0]:g})" if values[0] else "always zero"
            raise ValueError(
                f"input {name!r} is {what}, so its effect cannot be learned; "
                "vary it, or leave it out"
            )
    variances, directions = np.linalg.eigh(np.atleast_2d(np.corrcoef(actions.T)))
    if variances[0] < 1e-4:
        tied = [
            name for name, share in zip(names, directions[:, 0], strict=True) if abs(share) > 0.05
        ]
        raise ValueError(
            f"inputs {tied} are copies or combinations of each other, so their effects cannot be "
            "told apart; vary them independently, or leave one out"
        )
