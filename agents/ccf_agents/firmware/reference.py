"""What the exported C does, step for step."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ccf_agents.control.linear import LinearController
from ccf_agents.core.arrays import Array

SWEEPS = 50
FARTHEST = 1e9  # In spreads. A reading beyond it counts as not finite.
SETTLED = 1e-6  # Of a half range: a sweep that moves no limited quantity by more is the last.


@dataclass(eq=False)
class ExportedController:
    """The Python twin of an exported C file. Its methods are that file's functions."""

    matrices: LinearController
    sensing: Array
    """[readings, 1] to the outputs, in the controller's units."""
    takes_signals: bool
    """Whether readings are the model's observations themselves, or else their `encode` values."""
    bounds: tuple[Array, Array]
    rate: Array
    safe_action: Array
    patience: int

    def __post_init__(self) -> None:
        self._s = np.zeros(self.matrices.plan.shape[1])
        self._s[-1] = 1
        self.reset()

    def reset(self) -> None:
        """Start a run, from the safe inputs. The goal stays."""
        self._restart(self.safe_action)
        self._missing = 0

    def set_goal(self, readings: ArrayLike) -> None:
        if not len(self.matrices.goal):
            raise ValueError("this controller minimises a cost; export an agent that has a goal")
        if not (np.abs(goal := self._sensed(readings)) < FARTHEST).all():
            raise ValueError(f"the goal must be finite, not {readings!r}")
        self._s[self.matrices.past.stop : -1] = goal

    def step(self, readings: ArrayLike) -> Array:
        """The inputs to apply now."""
        m, s, outputs = self.matrices, self._s, self._sensed(readings)
        estimate, (origin, unit) = slice(m.past.start), m.inputs
        if self._frames:
            s[estimate] = m.predict @ s
        self._missing = 0 if (np.abs(outputs) < FARTHEST).all() else self._missing + 1
        if self._missing > self.patience or (self._missing and not self._frames):
            self._restart(self.safe_action)
            return self.safe_action.copy()
        if not self._missing:
            s[estimate] += m.gains[min(self._frames, len(m.gains) - 1)] @ (outputs - m.expect @ s)
        doubts = m.doubts[self._frames] if self._frames < len(m.doubts) else np.zeros((1, 0))
        wanted = np.mean([self._plan(s + np.pad(d, (0, len(s) - len(d)))) for d in doubts], axis=0)
        last = origin + unit * s[m.past][: len(unit)]
        action = np.clip(origin + unit * wanted, *self.bounds)
        action = np.clip(action, last - self.rate, last + self.rate)
        s[m.past] = np.append((action - origin) / unit, s[m.past][: -len(unit)])
        self._frames += 1
        return np.asarray(action)

    def _restart(self, last: Array) -> None:
        m = self.matrices
        self._s[: m.past.start] = m.prior
        self._s[m.past] = np.tile((last - m.inputs[0]) / m.inputs[1], m.depth)
        self._frames = 0

    def _sensed(self, readings: ArrayLike) -> Array:
        values = np.ravel(np.asarray(readings, dtype=np.float64))
        if len(values) != self.sensing.shape[1] - 1:
            raise ValueError(f"it takes {self.sensing.shape[1] - 1} readings, not {len(values)}")
        with np.errstate(all="ignore"):
            return np.asarray(self.sensing @ np.append(values, 1))

    def _plan(self, s: Array) -> Array:
        """Hildreth's method: each limit in turn is given the force that just meets it."""
        m, inputs = self.matrices, len(self.rate)
        values, forces, (low, high) = m.plan @ s, np.zeros(len(m.plan)), m.limits
        for _ in range(SWEEPS):
            largest = 0.0
            for i, row in enumerate(m.coupling):
                free = values[i] - row[i] * forces[i]
                if change := min(max(free, low[i]), high[i]) - values[i]:
                    forces[i] += change / row[i]
                    values += row * (change / row[i])
                    largest = max(largest, abs(change))
            if largest < SETTLED:
                break
        return np.asarray(np.clip(values, low, high)[:inputs])
