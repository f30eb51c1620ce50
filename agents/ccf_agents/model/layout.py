"""Which number of the planning latent is which, and how one step moves them.

The latent is a memory followed by past inputs, newest first. The memory is either

- chains (`lags == 0`): the canonical state, chain after chain; a step shifts each chain up and
  computes its last entry, or
- lags: the encoder's last `lags` outputs, newest first; a step computes the next outputs.

The computed entries are the *free rows*. All else is fixed wiring.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array

Parameters = dict[str, Any]
"""Named matrices: numpy arrays, or torch tensors while they train."""


@dataclass(frozen=True)
class Layout:
    orders: tuple[int, ...]
    outputs: int
    lags: int = 0
    delay: int = 0
    coupled: bool = True
    periodic: bool = False

    @property
    def inputs(self) -> int:
        return len(self.orders)

    @property
    def memory(self) -> int:
        return self.lags * self.outputs if self.lags else sum(self.orders)

    @property
    def history(self) -> int:
        """How many past inputs the latent holds."""
        return self.delay + max(self.lags - 1, 0)

    @property
    def size(self) -> int:
        return self.memory + self.history * self.inputs

    @property
    def rows(self) -> NDArray[np.int64]:
        """Where the free rows are."""
        return np.arange(self.outputs) if self.lags else np.cumsum(self.orders) - 1

    @property
    def chain_of(self) -> NDArray[np.int64]:
        """The chain that each canonical coordinate belongs to."""
        return np.repeat(np.arange(self.inputs), self.orders)

    @property
    def angles(self) -> NDArray[np.bool_]:
        """Which entries of the latent are angles."""
        return (np.arange(self.size) < self.memory) & self.periodic

    @cached_property
    def wiring(self) -> Parameters:
        """Constant matrices that act on v = [latent, input] from the right.

        next latent = v shift + (free rows) place; the free rows see `v select` where `mask`
        allows, and are driven by the input `v applied`.
        """
        memory, inputs = self.memory, self.inputs
        v = np.eye(self.size + inputs)
        by_age = np.hstack([v[:, self.size :], v[:, memory : self.size]])
        applied = by_age[:, self.delay * inputs : (self.delay + 1) * inputs]
        taps = by_age[:, (self.delay + 1) * inputs :]
        seen, newest = v[:, :memory], v[:, : self.outputs]
        if self.periodic:  # Whole turns must not matter: see differences, add to the newest.
            seen = seen[:, : memory - self.outputs] - seen[:, self.outputs :]
        select = np.hstack([seen, taps])
        mask = np.ones((select.shape[1], len(self.rows)))
        if not (self.coupled or self.lags):
            mask = np.eye(inputs)[self.chain_of]
        return {
            "shift": np.hstack([self._shift(v), by_age[:, : self.history * inputs]]),
            "place": np.eye(self.size)[self.rows],
            "select": select,
            "applied": applied,
            "mask": mask,
            **({"angles": newest} if self.periodic else {}),
        }

    def _shift(self, v: Array) -> Array:
        if self.lags:
            carried = v[:, : self.outputs] * self.periodic
            return np.hstack([carried, v[:, : self.memory - self.outputs]])
        shift = v[:, 1 : self.memory + 1].copy()
        shift[:, self.rows] = 0
        return shift

    def latent(self, outputs: Any, inputs: Any, xp: Any = np) -> Any:
        """The latent at step `history` of windows (batch, time, ...) of outputs and inputs."""
        frames = [outputs[:, self.history - age] for age in range(max(self.lags, 1))]
        queue = [inputs[:, self.history - 1 - age] for age in range(self.history)]
        return xp.concatenate(frames + queue, -1)
