"""Input signals for identifying a rig. Each is (rows, inputs), in [-1, 1]."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.signal import chirp, max_len_seq

from ccf_agents.data.arrays import Floats
from ccf_agents.limits import MAX_TRANSITIONS

Kind = Literal["multisine", "prbs", "chirp", "steps"]

_ROWS_A_CYCLE, _FEWEST_ROWS_A_CYCLE = 10, 4
_CLIPPINGS, _CLIPPED = 40, 0.8
_HALF_POWER = 0.44  # A binary sequence's power is halved at this share of its clock's rate.


@dataclass(frozen=True)
class Experiment:
    """The band is in Hz."""

    low: float
    high: float
    seconds: float
    dt: float
    inputs: int

    @classmethod
    def checked(
        cls, band: tuple[float, float], seconds: float, dt: float | None, inputs: int
    ) -> "Experiment":
        low, high = band
        if not 0 < low < high < math.inf:
            raise ValueError(f"the band must be two frequencies in Hz, rising from above 0: {band}")
        if not 1 / low <= seconds < math.inf:
            raise ValueError(f"one cycle of {low:g} Hz takes {1 / low:g} s, not {seconds:g} s")
        dt = _round_below(1 / (_ROWS_A_CYCLE * high)) if dt is None else dt
        if not 0 < dt <= (longest := 1 / (_FEWEST_ROWS_A_CYCLE * high)):
            raise ValueError(f"for {high:g} Hz, dt must be above 0 and at most {longest:g} s")
        if seconds / dt * inputs > MAX_TRANSITIONS:
            raise ValueError(f"that is over {MAX_TRANSITIONS:,} values; give fewer seconds")
        return cls(low, high, seconds, dt, inputs)

    @property
    def rows(self) -> int:
        return round(self.seconds / self.dt)


def _multisine(plan: Experiment, rng: np.random.Generator) -> Floats:
    """The inputs take the band's lines in turn, and so are uncorrelated."""
    frequencies = np.fft.rfftfreq(plan.rows, plan.dt)
    lines = np.flatnonzero((frequencies > 0.999 * plan.low) & (frequencies < 1.001 * plan.high))
    if len(lines) < 2 * plan.inputs:
        raise ValueError("the band holds under two sines for each input; widen it, or add seconds")
    sizes = np.zeros((len(frequencies), plan.inputs))
    sizes[lines, np.arange(len(lines)) % plan.inputs] = 1
    signal = rng.standard_normal((plan.rows, plan.inputs))
    for _ in range(_CLIPPINGS):  # The phases of a clipped signal have lower peaks.
        peak = _CLIPPED * np.abs(signal).max(0)
        phases = np.angle(np.fft.rfft(np.clip(signal, -peak, peak), axis=0))
        signal = np.fft.irfft(sizes * np.exp(1j * phases), plan.rows, axis=0)
    return np.asarray(signal / np.abs(signal).max(0))


def _prbs(plan: Experiment, rng: np.random.Generator) -> Floats:
    """Each input has its own stretch of one sequence, which does not repeat."""
    hold = max(int(_HALF_POWER / (plan.high * plan.dt)), 1)
    bits = -(-plan.rows // hold)
    order = max((bits * plan.inputs).bit_length(), 2)
    state = np.append(1, rng.integers(2, size=order - 1))
    sequence = max_len_seq(order, state, bits * plan.inputs)[0].reshape(plan.inputs, bits)
    return np.asarray(2.0 * sequence.T.repeat(hold, axis=0)[: plan.rows] - 1)


def _chirp(plan: Experiment, rng: np.random.Generator) -> Floats:
    if plan.inputs > 1:
        raise ValueError("chirps on several inputs cannot be told apart; use a multisine")
    times = plan.dt * np.arange(plan.rows)[:, None]
    return np.asarray(chirp(times, plan.low, plan.seconds, plan.high, "logarithmic", phi=-90))


def _steps(plan: Experiment, rng: np.random.Generator) -> Floats:
    count, columns = int(2 * plan.high * plan.seconds) + 1, []
    for _ in range(plan.inputs):
        holds = 0.5 / np.geomspace(plan.low, plan.high, 1000)[rng.integers(1000, size=count)]
        which = np.searchsorted(holds.cumsum(), plan.dt * np.arange(plan.rows))
        columns.append(rng.uniform(-1, 1, count + 1)[which])
    return np.column_stack(columns)


def _round_below(value: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = math.floor(math.log10(value) + 1e-9)
    return max(each for n in "125" if (each := float(f"{n}e{power}")) <= value * (1 + 1e-9))


WAVEFORMS: dict[Kind, Callable[[Experiment, np.random.Generator], Floats]] = {
    "multisine": _multisine,
    "prbs": _prbs,
    "chirp": _chirp,
    "steps": _steps,
}
