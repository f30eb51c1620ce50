"""Set points and references that a plant can hold within its input bounds.

In canonical form a chain is a sliding window over one signal. So any signals, one per chain,
are a trajectory of the plant, and the inputs that produce it follow by solving the input rows.
"""

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.systems import System

PERIOD = 40  # steps after which a reference repeats
INPUT_SHARE = 0.6  # of the input range that holding a goal may take; the rest is for feedback


def draw_goals(kind: str, system: System, spread: Array, rng: np.random.Generator) -> Array:
    """One period of goal states, (period, size). A set point's period is one step."""
    signals = _levels(system.inputs, rng) if kind == "setpoint" else _waves(system.inputs, rng)
    windows = [np.roll(signals[:, i], -k) for i, n in enumerate(system.orders) for k in range(n)]
    goals = np.stack(windows, axis=1) * np.repeat(spread[system.input_rows], system.orders)
    for _ in range(200):
        effort = np.abs(system.action_towards(goals, np.roll(goals, -1, axis=0))).max()
        if effort <= INPUT_SHARE + 1e-9:  # Scaling lands on it, and rounding must not decide.
            return goals
        goals = goals * np.clip(INPUT_SHARE / effort, 0.5, 0.95)
    raise ValueError(
        f"task={kind!r} needs a plant that inputs within ±{INPUT_SHARE} can hold near the zero "
        f"state; this one needs {effort:.3g}"
    )


def goal_period(kind: str) -> int:
    return PERIOD if kind == "reference" else 1


def _levels(chains: int, rng: np.random.Generator) -> Array:
    return np.asarray(rng.uniform(0.5, 1, (1, chains)) * rng.choice([-1, 1], chains))


def _waves(chains: int, rng: np.random.Generator) -> Array:
    angle = 2 * np.pi * np.arange(PERIOD)[:, None] / PERIOD
    first, second = rng.uniform(0, 2 * np.pi, (2, chains))
    return np.asarray(
        _levels(chains, rng) * (np.sin(angle + first) + np.sin(2 * angle + second) / 3)
    )
